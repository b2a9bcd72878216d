"""When to re-enrol: a longitudinal study of a scores table, or of a manifest's photos."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from vultus.errors import InputError
from vultus.evaluation.longitudinal.answers import Question, Threshold
from vultus.evaluation.longitudinal.formula import variables
from vultus.evaluation.longitudinal.histories import Histories, read_histories, stem
from vultus.evaluation.longitudinal.resampling import Resampling
from vultus.evaluation.longitudinal.study import Plan, Scale, Study, study
from vultus.evaluation.rates import ErrorCurve, require_polarity, threshold_at_fmr
from vultus.progress import Progress, silent
from vultus.tables.reader import TableFile, TableSource, column_name, open_table
from vultus.tables.scores import open_scores

if TYPE_CHECKING:
    from vultus.matching.calibration import Calibration, CalibrationChoice
    from vultus.models.pack import PackChoice
    from vultus.workflows.probes import Piece

RATES = (1e-4, 1e-3)
SHARES = (0.99, 0.95)
MAX_BOOTSTRAP = 100_000

_Item = TypeVar("_Item", str, float)


@dataclass(frozen=True)
class Aging(Study):
    """A study, and the photos of its manifest that gave no face."""

    refused: tuple["Piece", ...] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the study as one self-contained HTML page."""
        from vultus.reports.aging import aging_page
        from vultus.reports.page import save_page

        save_page(aging_page(self), path)


def aging(
    source: TableSource,
    *,
    models: str | Sequence[str] = (),
    formula: str | Sequence[str] = (),
    quality: str | Sequence[str] = (),
    knots: float | Sequence[float] = (),
    by: str | Sequence[str] = (),
    min_age: float = 0,
    fmr: float | Sequence[float] = RATES,
    share: float | Sequence[float] = SHARES,
    threshold: float | Sequence[float] = (),
    threshold_from: Literal["table", "calibration"] | None = None,
    bootstrap: int = 1000,
    seed: int = 0,
    raw: bool = False,
    distances: bool = False,
    matcher: str | None = None,
    pack: "PackChoice" = None,
    calibration: "CalibrationChoice" = None,
    face: str | int | None = None,
    progress: Progress = silent,
) -> Aging:
    """Model how genuine scores fall with time, and say how long each `share` of people still verify.

    `source` is a scores table, a table of genuine scores (`subject`, `score`, `elapsed`), the result of
    `compare`, or a manifest with subjects and ages or dates. Without `models`, every model that the columns
    allow is fitted. `formula` adds models written as for lme4; its terms are evaluated as Python, so never
    pass on a stranger's.

    With `min_age`, each subject's reference is the youngest photo from that age on.

    `threshold`, in the table's units, replaces `fmr`. Otherwise thresholds come from the table's non-mated
    scores where those can show the rate, and else from the calibration of the pack that made the scores.

    The method is that of Best-Rowden, "Face Recognition: Role of Aging and Quality Covariates" (2016),
    chapter 4.
    """
    plan = Plan(
        models=_each(models),
        formulas=_each(formula),
        quality=tuple(dict.fromkeys(stem(column_name(name)) for name in _each(quality))),
        knots=_each(knots),
        by=tuple(map(column_name, _each(by))),
    )
    rates, shares, given = _each(fmr), _each(share), _each(threshold)
    _check(rates, shares, [*given, *plan.knots, min_age], bootstrap, seed)
    if threshold_from not in (None, "table", "calibration"):
        raise InputError(f"thresholds come from 'table' or 'calibration', not {threshold_from!r}")

    refused: tuple[Piece, ...] = ()
    table = _open(source)
    if "score" not in table.columns:
        from vultus.workflows.aging_photos import compare_over_time

        table, refused = compare_over_time(
            source,
            table.name,
            min_age=min_age,
            pack=pack,
            calibration=calibration,
            face=face,
            progress=progress,
        )
    columns = [*plan.quality, *plan.by, *(name.lower() for text in plan.formulas for name in variables(text))]
    histories = read_histories(table, columns=columns, matcher=matcher, min_age=min_age)
    _check_direction(histories, distances)
    scale = Scale.of(histories, raw=raw, distances=distances)

    found = [scale.threshold(None, score, "given") for score in given]
    notes: list[str] = []
    if not given:
        shown = (
            [] if threshold_from == "calibration" else [rate for rate in rates if rate * len(histories.non_mated) >= 3]
        )
        fitted = None
        if len(shown) < len(rates) and threshold_from != "table" and (histories.matcher or pack or calibration):
            from vultus.workflows.aging_photos import calibration_of

            fitted = calibration_of(histories, pack, calibration)
        if threshold_from == "calibration" and fitted is None:
            raise InputError(f"{histories.name}: no calibration is known for its scores: give --pack or --calibration")
        found, notes = _thresholds(histories, scale, rates, shown, fitted)
    result = study(histories, scale, Question(found, shares), plan, Resampling(bootstrap, seed, progress))
    return Aging(**vars(replace(result, notes=(*notes, *result.notes))), refused=refused)


def _each(given: _Item | Sequence[_Item]) -> tuple[_Item, ...]:
    return (given,) if isinstance(given, str | int | float) else tuple(dict.fromkeys(given))


def _check(rates: Sequence[float], shares: Sequence[float], others: Sequence[float], bootstrap: int, seed: int) -> None:
    if not all(0 < rate < 1 for rate in rates):
        raise InputError("an FMR is a fraction between 0 and 1, such as 0.0001 for 0.01%")
    if not shares or not all(0.5 <= share < 1 for share in shares):
        raise InputError("a share of people is a fraction from 0.5 to below 1, such as 0.99")
    if not all(map(math.isfinite, others)):
        raise InputError("thresholds, knots and ages must be finite numbers")
    if not 0 <= bootstrap <= MAX_BOOTSTRAP or seed < 0:
        raise InputError(f"the bootstrap takes from 0 to {MAX_BOOTSTRAP:,} samples, and a seed that is not negative")


def _open(source: TableSource) -> TableFile:
    """Open a table of scores, or a manifest."""
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        raise InputError(f"{source}: a folder gives no ages or dates: list its photos in a manifest")
    try:
        return open_scores(source)
    except InputError:
        table = open_table(source, known=("path", "score", "subject"))
        if "path" in table.columns:
            return table
        raise


def _check_direction(histories: Histories, distances: bool) -> None:
    if len(histories.non_mated):
        sign = -1 if distances else 1
        curve = ErrorCurve.of(sign * histories.genuine["score"].to_numpy(), sign * histories.non_mated)
        try:
            require_polarity(curve, distances=distances)
        except InputError as error:
            raise InputError(f"{histories.name}: {error}") from error


def _thresholds(
    histories: Histories,
    scale: Scale,
    rates: Sequence[float],
    shown: Sequence[float],
    calibration: "Calibration | None",
) -> tuple[list[Threshold], list[str]]:
    """Return a threshold for each rate that has one, and a note on the others."""
    sign = math.copysign(1, scale.deviation)
    found, lacking = [], []
    for rate in rates:
        if rate in shown:
            found.append(scale.threshold(rate, sign * threshold_at_fmr(sign * histories.non_mated, fmr=rate), "table"))
        elif calibration:
            found.append(
                scale.threshold(rate, calibration.threshold(rate), "calibration", calibration.extrapolated(rate))
            )
        else:
            lacking.append(rate)
    if not lacking:
        return found, []
    return found, [
        f"No years are given at FMR {' or '.join(f'{100 * rate:g}%' for rate in lacking)}: that takes "
        f"{math.ceil(round(3 / max(lacking), 6)):,} non-mated scores or more, and the table has "
        f"{len(histories.non_mated):,}. Give the threshold in use with --threshold."
    ]
