"""The years for which a share of people still verify, overall and for each kind of person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
import polars as pl
from scipy.special import ndtr

from vultus.arrays import Floats
from vultus.errors import InputError
from vultus.evaluation.longitudinal.mixed import Estimates, MixedFit
from vultus.evaluation.longitudinal.models import TREND
from vultus.evaluation.longitudinal.resampling import Interval, Resampling, interval
from vultus.evaluation.longitudinal.trend import Band, mean_and_spread, years_to_threshold

AGE_BANDS = (0, 3, 6, 13, 18, 30, 45, 60)
ELAPSED_BANDS = (0, 2, 5, 10, 15, 20, 30)
FEWEST_SUBJECTS = 10
UNSCALED = "UNSCALED"
_MOST_LEVELS = 50

Origin: TypeAlias = Literal["table", "calibration", "given"]
Status: TypeAlias = Literal["observed", "beyond_observed", "before_observed", "not_reached", "never"]


@dataclass(frozen=True)
class Threshold:
    """A threshold as the table writes scores, and on the models' scale. `fmr` is None for one that was given.

    `extrapolated` marks an FMR below what the calibration's own data can show.
    """

    fmr: float | None
    score: float
    scaled: float
    source: Origin
    extrapolated: bool = False
    distances: bool = False

    def passes(self, rows: pl.DataFrame) -> int:
        """Count on unscaled scores: scaling can round a score and a threshold just beyond it together."""
        return int((rows[UNSCALED] <= self.score if self.distances else rows[UNSCALED] >= self.score).sum())


@dataclass(frozen=True)
class Answer:
    """After `years`, `share` of people's comparisons still pass the threshold.

    `years` is 0 when `status` is `not_reached` (fewer pass from the start) and infinite when it is `never`;
    it is an extrapolation when `beyond_observed` or `before_observed`. `trend_years` ignores the scatter
    about each person's trend, and `paper_years` does so with the dissertation's wider band.
    `share_at_start` is the model's share that passes when no time has gone by.
    """

    fmr: float | None
    threshold: float
    share: float
    years: float
    interval: Interval | None
    status: Status
    trend_years: float
    paper_years: float
    share_at_start: float


@dataclass(frozen=True)
class Period:
    """The share of some years' genuine scores that pass each threshold: counted, and by model BT."""

    years: str
    scores: int
    subjects: int
    observed: tuple[float, ...]
    modelled: tuple[float, ...]


@dataclass(frozen=True)
class Stratum:
    """Model BT fitted to one kind of person alone; `problem` says why there are no `answers`.

    `passing` is the counted share of all its scores that pass each threshold.
    """

    column: str
    level: str
    subjects: int
    scores: int
    years_observed: Interval
    passing: tuple[float, ...]
    slope: float | None = None
    singular: bool = False
    answers: tuple[Answer, ...] = ()
    problem: str | None = None


@dataclass(frozen=True)
class Question:
    """For which thresholds and shares of people the years are wanted."""

    thresholds: Sequence[Threshold]
    shares: Sequence[float]

    def answers(self, rows: pl.DataFrame, fit: MixedFit, draws: Estimates | None) -> tuple[Answer, ...]:
        if not fit.converged:
            return ()
        return tuple(
            _answer(fit.estimates, draws, threshold, share, years_observed(rows))
            for threshold in self.thresholds
            for share in self.shares
        )

    def periods(self, genuine: pl.DataFrame, trend: Estimates) -> tuple[Period, ...]:
        periods = []
        for years, rows in bands(genuine, pl.col("elapsed"), ELAPSED_BANDS):
            elapsed = rows["elapsed"].to_numpy()
            modelled = tuple(float(_share_passing(trend, each, elapsed).mean()) for each in self.thresholds)
            periods.append(Period(years, len(rows), rows["subject"].n_unique(), self._passing(rows), modelled))
        return tuple(periods)

    def stratum(self, column: str, level: str, rows: pl.DataFrame, resampling: Resampling) -> Stratum:
        subjects = rows["subject"].n_unique()
        counts = (column, level, subjects, len(rows), years_observed(rows), self._passing(rows))
        if subjects < FEWEST_SUBJECTS:
            return Stratum(*counts, problem=f"fewer than {FEWEST_SUBJECTS} people")
        try:
            fit = MixedFit(TREND.design(rows))
        except InputError as error:
            return Stratum(*counts, problem=str(error))
        if not fit.converged:
            return Stratum(*counts, problem="the fit did not converge")
        draws = resampling.run(fit, f"Bootstrap, {column} {level}") if self.thresholds else None
        return Stratum(*counts, float(fit.estimates.fixed[0, 1]), fit.singular, self.answers(rows, fit, draws))

    def _passing(self, rows: pl.DataFrame) -> tuple[float, ...]:
        return tuple(each.passes(rows) / len(rows) for each in self.thresholds)


def years_observed(rows: pl.DataFrame) -> Interval:
    elapsed = rows["elapsed"].to_numpy()
    return float(elapsed.min()), float(elapsed.max())


def _answer(trend: Estimates, draws: Estimates | None, threshold: Threshold, share: float, seen: Interval) -> Answer:
    met = Band.of_comparisons(share)
    years, trend_years, paper_years = (
        float(years_to_threshold(trend, threshold.scaled, band)[0])
        for band in (met, Band.of_trends(share), Band.of_paper(share))
    )
    return Answer(
        fmr=threshold.fmr,
        threshold=threshold.score,
        share=share,
        years=years,
        interval=interval(years_to_threshold(draws, threshold.scaled, met)) if draws else None,
        status=_status(years, seen),
        trend_years=trend_years,
        paper_years=paper_years,
        share_at_start=float(_share_passing(trend, threshold, np.zeros(1))[0]),
    )


def _share_passing(trend: Estimates, threshold: Threshold, elapsed: Floats) -> Floats:
    mean, spread = mean_and_spread(trend, elapsed)
    return np.asarray(ndtr((mean - threshold.scaled) / spread))


def _status(years: float, seen: Interval) -> Status:
    if years == 0:
        return "not_reached"
    if years > seen[1]:
        return "never" if years == np.inf else "beyond_observed"
    return "before_observed" if years < seen[0] else "observed"


def bands(rows: pl.DataFrame, years: pl.Expr, starts: Sequence[int]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield the rows of each band of whole years that has any: `3–5` runs up to the sixth birthday."""
    for start, stop in pairwise([*starts, np.inf]):
        inside = rows.filter(years.is_between(start, stop, closed="left"))
        if len(inside):
            yield f"{start}+" if stop == np.inf else f"{start}–{stop - 1}", inside


def can_split(cells: pl.Series) -> bool:
    count = cells.drop_nulls().n_unique()
    return count > 1 and (cells.dtype != pl.String or count <= _MOST_LEVELS)


def strata(genuine: pl.DataFrame, column: str) -> Iterator[tuple[str, pl.DataFrame]]:
    """Split by age band, by the levels of a label or of a number with few values, or else into thirds."""
    known = genuine.drop_nulls(column)
    values = known[column].unique().sort()
    if column == "reference_age":
        yield from bands(known, pl.col(column), AGE_BANDS)
    elif values.dtype == pl.String or len(values) <= 3:
        if len(values) > _MOST_LEVELS:
            raise InputError(f"{column} has {len(values):,} levels, and answers are given for at most {_MOST_LEVELS}")
        for value in values:
            yield value if isinstance(value, str) else f"{value:g}", known.filter(pl.col(column) == value)
    else:
        # Thirds of the people, however many scores each has.
        low, high = np.quantile(known.select("subject", column).unique()[column].to_numpy(), [1 / 3, 2 / 3])
        value = pl.col(column)
        for level, inside in (
            (f"low (under {low:.3g})", value < low),
            ("middle", value.is_between(low, high)),
            (f"high (over {high:.3g})", value > high),
        ):
            if len(rows := known.filter(inside)):
                yield level, rows
