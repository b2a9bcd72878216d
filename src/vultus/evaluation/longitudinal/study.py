"""A whole longitudinal study of one table of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from vultus.errors import InputError
from vultus.evaluation.longitudinal.answers import (
    UNSCALED,
    Answer,
    Origin,
    Period,
    Question,
    Stratum,
    Threshold,
    can_split,
    strata,
    years_observed,
)
from vultus.evaluation.longitudinal.comparison import Fits, ModelFit
from vultus.evaluation.longitudinal.formula import parse
from vultus.evaluation.longitudinal.histories import Histories
from vultus.evaluation.longitudinal.impostors import ImpostorAging, impostor_aging
from vultus.evaluation.longitudinal.mixed import Estimates
from vultus.evaluation.longitudinal.models import Model, catalogue
from vultus.evaluation.longitudinal.outliers import Outlier, outliers, subject_lines
from vultus.evaluation.longitudinal.resampling import Interval, Resampling
from vultus.output import NOT_IN_JSON

_FEW_SUBJECTS = 100
_QUALITY = ("quality", "frontalness", "eye_distance")


@dataclass(frozen=True)
class Scale:
    """The models see (score − `mean`) / `deviation`. A distance has a negative `deviation`."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, histories: Histories, *, raw: bool, distances: bool) -> "Scale":
        scores = histories.genuine["score"].to_numpy()
        if np.ptp(scores) == 0:
            raise InputError(f"{histories.name}: every genuine score is {scores[0]:g}")
        mean, deviation = (0.0, 1.0) if raw else (float(scores.mean()), float(scores.std(ddof=1)))
        return cls(mean, -deviation if distances else deviation)

    def threshold(self, fmr: float | None, score: float, source: Origin, extrapolated: bool = False) -> Threshold:
        return Threshold(fmr, score, (score - self.mean) / self.deviation, source, extrapolated, self.deviation < 0)

    def apply(self, scores: pl.DataFrame) -> pl.DataFrame:
        return scores.with_columns(
            pl.col("score").alias(UNSCALED), score=(pl.col("score") - self.mean) / self.deviation
        )


@dataclass(frozen=True)
class Plan:
    """Which models to fit (all that the columns allow, if none is named), and for whom to answer."""

    models: Sequence[str] = ()
    formulas: Sequence[str] = ()
    quality: Sequence[str] = ()
    knots: Sequence[float] = ()
    by: Sequence[str] = ()

    def __post_init__(self) -> None:
        # A slip of the pen is found before any photo is read.
        self.choose(pl.DataFrame({"elapsed": [0.0]}))

    def choose(self, genuine: pl.DataFrame) -> tuple[dict[str, Model], list[str]]:
        """Return every model, and the names of those asked for, by name or by giving their options."""
        available = catalogue(genuine, quality=self.quality, knots=self.knots)
        implied = [name for name, option in (("Q", self.quality), ("PW", self.knots)) if option]
        for number, formula in enumerate(self.formulas, 1):
            implied.append("formula" if len(self.formulas) == 1 else f"formula{number}")
            available[implied[-1]] = parse(implied[-1], formula)
        spellings = {name.upper(): name for name in available}
        for name in self.models:
            if name.upper() not in spellings:
                raise InputError(f"there is no model {name}: choose from {', '.join(available)}")
        return available, list(dict.fromkeys([*(spellings[name.upper()] for name in self.models), *implied]))


@dataclass(frozen=True)
class Study:
    """The findings for one table. Thresholds are in its units, and all else on the scale that `scale` gives.

    `answers`, `periods` and `outliers` rest on model BT. `skipped` says why a model was not fitted, and
    `left_out` counts the mated rows that were not used, by cause. `genuine` holds the rows used, and `lines`
    each subject's trend.
    """

    source: str
    matcher: str | None
    answers: tuple[Answer, ...]
    strata: tuple[Stratum, ...]
    periods: tuple[Period, ...]
    thresholds: tuple[Threshold, ...]
    models: Mapping[str, ModelFit]
    skipped: Mapping[str, str]
    outliers: tuple[Outlier, ...]
    impostors: ImpostorAging | None
    scores: int
    subjects: int
    non_mated: int
    years_observed: Interval
    left_out: Mapping[str, int]
    scale: Scale
    bootstrap: int
    seed: int
    notes: tuple[str, ...]
    trend: Estimates = field(repr=False, compare=False, metadata=NOT_IN_JSON)
    genuine: pl.DataFrame = field(repr=False, compare=False, metadata=NOT_IN_JSON)
    lines: pl.DataFrame = field(repr=False, compare=False, metadata=NOT_IN_JSON)


def study(histories: Histories, scale: Scale, question: Question, plan: Plan, resampling: Resampling) -> Study:
    # The bootstrap's threads fill the cores already; BLAS's own would fight them over its small products.
    with threadpool_limits(1, user_api="blas"):
        return _study(histories, scale, question, plan, resampling)


def _study(histories: Histories, scale: Scale, question: Question, plan: Plan, resampling: Resampling) -> Study:
    genuine = scale.apply(histories.genuine)
    available, required = plan.choose(genuine)
    fits = Fits(genuine, available)
    try:
        trend = fits.fit("BT")
        groups = [(column, *stratum) for column in _stratifiers(genuine, plan) for stratum in strata(genuine, column)]
    except InputError as error:
        raise InputError(f"{histories.name}: {error}") from error
    trend_draws = resampling.run(trend, "Bootstrap, model BT")

    models, skipped = {}, {}
    for name in required if plan.models else available:
        try:
            fit = fits.fit(name)
            draws = trend_draws if name == "BT" else resampling.run(fit, f"Bootstrap, model {name}")
            models[name] = fits.describe(name, fit, draws)
        except InputError as error:
            if name in required:
                raise InputError(f"{histories.name}: model {name} cannot be fitted: {error}") from error
            skipped[name] = str(error)

    notes = []
    if not trend.converged:
        notes.append("Model BT did not converge, so no years are given: do each subject's scores lie on a line?")
    elif trend.singular:
        notes.append("Model BT is singular: the data cannot tell how people's slopes differ apart from their levels.")
    if trend_draws and question.thresholds and trend.subjects < _FEW_SUBJECTS:
        notes.append(f"With fewer than {_FEW_SUBJECTS} people, the years and their intervals tend to be too hopeful.")
    if trend_draws and (lost := resampling.samples - len(trend_draws.fixed)):
        notes.append(f"{lost:,} of model BT's bootstrap samples could not be fitted and are not in the intervals.")
    lines = subject_lines(genuine, trend)
    return Study(
        source=histories.name,
        matcher=histories.matcher,
        answers=question.answers(genuine, trend, trend_draws),
        strata=tuple(question.stratum(*group, resampling) for group in groups),
        periods=question.periods(genuine, trend.estimates),
        thresholds=tuple(question.thresholds),
        models=models,
        skipped=skipped,
        outliers=outliers(genuine, trend, lines) if trend.converged else (),
        impostors=impostor_aging(scale.apply(histories.impostors), question.thresholds),
        scores=trend.scores,
        subjects=trend.subjects,
        non_mated=len(histories.non_mated),
        years_observed=years_observed(genuine),
        left_out=histories.left_out,
        scale=scale,
        bootstrap=resampling.samples,
        seed=resampling.seed,
        notes=tuple(notes),
        trend=trend.estimates,
        genuine=genuine,
        lines=lines,
    )


def _stratifiers(genuine: pl.DataFrame, plan: Plan) -> list[str]:
    """Return the columns to answer by. Quality is the reference photo's: what an issuer can insist on."""
    measures = plan.quality or [name for name in _QUALITY if f"reference_{name}" in genuine.columns][:1]
    usual = ["reference_age", "sex", "group", *(f"reference_{measure}" for measure in measures)]
    columns = [column for column in usual if column in genuine.columns and can_split(genuine[column])]
    for column in plan.by:
        found = [name for name in (column, f"reference_{column}") if name in genuine.columns]
        if not found:
            raise InputError(f"has no column {column} to answer by, or it is empty")
        columns.append(found[0])
    return list(dict.fromkeys(columns))
