"""Everything that one matcher's comparisons can show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.evaluation.bootstrap import Bootstrap, Rate
from vultus.evaluation.comparisons import Comparisons
from vultus.evaluation.covariates import FEWEST_PAIRS, Breakdown, break_down
from vultus.evaluation.discard import (
    DiscardCurve,
    error_against_discard,
    linear_correlation,
    rank_correlation,
)
from vultus.evaluation.folds import fold_accuracies
from vultus.evaluation.identification import Identification, identify
from vultus.evaluation.rates import ErrorCurve, require_polarity
from vultus.evaluation.searches import NoSearches
from vultus.evaluation.verification import FEWEST_ERRORS, OperatingPoint, operating_points
from vultus.output import NOT_IN_JSON
from vultus.tables.columns import pieces

_USUAL_FMRS = (0.1, 0.01, 0.001)
_LOW_FMRS = (1e-4, 1e-5, 1e-6, 1e-7)
_WORST_SHOWN = 8
_WORST_SOUGHT = 500
_MOST_FOLDS = 100


@dataclass(frozen=True)
class Plan:
    """What to measure; `vultus.evaluate` describes each field."""

    fmr: Sequence[float] = ()
    threshold: float | None = None
    cmc: bool = False
    leave_one_out: bool = False
    bootstrap: int = 1000
    seed: int = 0


@dataclass(frozen=True)
class Errors:
    """The errors of one rule. FAR and FRR count a failure to acquire as a rejection."""

    threshold: float | None
    fmr: Rate
    fnmr: Rate
    far: float
    frr: float


@dataclass(frozen=True)
class Folds:
    accuracy: float
    standard_error: float
    accuracies: tuple[float, ...]


@dataclass(frozen=True)
class QualityEffect:
    """How a measure, turned so that higher is better, goes with the scores of `pairs` mated pairs."""

    column: str
    pairs: int
    spearman: float
    pearson: float
    discard: DiscardCurve


@dataclass(frozen=True)
class Pair:
    reference: str
    probe: str
    reference_subject: str
    probe_subject: str
    score: float


@dataclass(frozen=True, eq=False)
class Curve:
    """Points of the DET curve; the ROC is `1 - fnmr` against `fmr`."""

    thresholds: Floats
    fmr: Floats
    fnmr: Floats


@dataclass(frozen=True, eq=False)
class Histogram:
    edges: Floats
    mated: Integers
    non_mated: Integers


@dataclass(frozen=True, eq=False)
class Assessment:
    """One matcher's results. Rates are fractions, and thresholds are on the scale of the table's scores.

    `mated` and `non_mated` count the pairs that have a score. `at_threshold` holds the threshold that the
    levels in `by` share, and `decisions` the errors of the table's own `match` column. `no_cmc` says why
    `cmc` and `identification` are None.
    """

    matcher: str
    mated: int
    non_mated: int
    subjects: int | None
    failures_to_acquire: int
    fta: float
    distances: bool
    eer: float
    eer_interval: tuple[float, float]
    eer_threshold: float
    auc: float
    d_prime: float
    cllr: float | None
    fnmr_at_fmr: dict[str, float]
    operating_points: tuple[OperatingPoint, ...] = field(repr=False)
    at_threshold: Errors = field(repr=False)
    decisions: Errors | None = field(repr=False)
    folds: Folds | None = field(repr=False)
    cmc: tuple[float, ...] | None = field(repr=False)
    no_cmc: str | None = field(repr=False)
    identification: Identification | None = field(repr=False)
    by: dict[str, Breakdown] = field(repr=False)
    quality: dict[str, QualityEffect] = field(repr=False)
    highest_non_mated: tuple[Pair, ...] = field(repr=False)
    lowest_mated: tuple[Pair, ...] = field(repr=False)
    curve: Curve = field(repr=False)
    histogram: Histogram = field(repr=False, metadata=NOT_IN_JSON)
    bootstrap: int = field(repr=False)
    seed: int = field(repr=False)


def assess(pairs: Comparisons, plan: Plan) -> Assessment:
    """Measure one matcher. The errors raised do not name the table, which the caller knows."""
    _require_both_kinds(pairs)
    # First, since its matrix and the sorted scores are each as large as the table.
    identification, no_cmc = _identification(pairs, plan)
    curve, sign = pairs.curve(), pairs.sign
    require_polarity(curve, distances=sign < 0)
    bootstrap = Bootstrap(pairs, samples=plan.bootstrap, seed=plan.seed)
    supported = [fmr for fmr in _LOW_FMRS if fmr * len(curve.non_mated) >= FEWEST_ERRORS]
    targets = sorted({*_USUAL_FMRS, *supported, *plan.fmr}, reverse=True)
    eer, points = operating_points(curve, targets, bootstrap, sign=sign)
    threshold = _shared_threshold(curve, plan, sign)
    failures = len(pairs.scores) - len(curve.mated) - len(curve.non_mated)
    fta = failures / len(pairs.scores)

    def errors(accepted: Integers, threshold: float | None) -> Errors:
        """`accepted` is 1, 0, or -1 where there is no decision."""
        fnmr, fmr = (
            bootstrap.rate(accepted != truth, pairs.scored(mated=truth) & (accepted >= 0)) for truth in (True, False)
        )
        return Errors(threshold, fmr, fnmr, far=fmr.value * (1 - fta), frr=fta + fnmr.value * (1 - fta))

    outline = curve.outline(100)
    return Assessment(
        matcher=pairs.name,
        mated=len(curve.mated),
        non_mated=len(curve.non_mated),
        subjects=len(pairs.subjects.labels) - 1 if pairs.subjects.sides else None,
        failures_to_acquire=failures,
        fta=fta,
        distances=sign < 0,
        eer=eer.value,
        eer_interval=(eer.low, eer.high),
        eer_threshold=sign * curve.quotable(curve.eer_threshold()),
        auc=curve.auc(),
        d_prime=curve.d_prime(),
        cllr=pairs.cllr,
        fnmr_at_fmr={str(point.target): point.fnmr.value for point in points},
        operating_points=points,
        at_threshold=errors((pairs.scores >= threshold).view(np.int8), sign * threshold),
        decisions=None if pairs.decisions is None else errors(pairs.decisions, None),
        folds=_folds(pairs),
        cmc=identification.cmc if identification else None,
        no_cmc=no_cmc,
        identification=identification,
        by={column: break_down(pairs, column, threshold, bootstrap) for column in pairs.levels},
        quality={effect.column: effect for effect in _quality_effects(pairs)},
        highest_non_mated=_worst(pairs, curve, mated=False),
        lowest_mated=_worst(pairs, curve, mated=True),
        curve=Curve(
            sign * outline,
            curve.false_matches(outline) / len(curve.non_mated),
            curve.false_non_matches(outline) / len(curve.mated),
        ),
        histogram=_histogram(curve, sign),
        bootstrap=plan.bootstrap,
        seed=plan.seed,
    )


def _require_both_kinds(pairs: Comparisons) -> None:
    for truth, kind in (True, "mated"), (False, "non-mated"):
        if not pairs.scored(mated=truth).any():
            if (pairs.mated == truth).any():
                raise InputError(f"has no {kind} scores: column score is empty in every {kind} row")
            raise InputError(
                f"has no {kind} scores: column mated (or, without it, whether reference_subject equals "
                f"probe_subject) is never {str(truth).lower()}"
            )


def _identification(pairs: Comparisons, plan: Plan) -> tuple[Identification | None, str | None]:
    try:
        return identify(pairs, leave_one_out=plan.leave_one_out, samples=plan.bootstrap, seed=plan.seed), None
    except NoSearches as reason:
        if plan.cmc or plan.leave_one_out:
            raise InputError(f"gives no CMC: {reason}") from reason
        return None, str(reason)


def _shared_threshold(curve: ErrorCurve, plan: Plan, sign: int) -> float:
    if plan.threshold is not None:
        return sign * plan.threshold
    # Levels can be compared only where there are enough false matches to share out.
    telling = [fmr for fmr in _USUAL_FMRS if fmr * len(curve.non_mated) >= FEWEST_PAIRS]
    fmr = plan.fmr[0] if plan.fmr else min(telling, default=_USUAL_FMRS[0])
    return curve.quotable(curve.threshold_at_fmr(fmr))


def _folds(pairs: Comparisons) -> Folds | None:
    if pairs.folds is None or pairs.folds.max() < 2:
        return None
    if pairs.folds.max() > _MOST_FOLDS:
        raise InputError(f"column fold names more than {_MOST_FOLDS} folds")
    accuracies = fold_accuracies(pairs.scores, pairs.mated, pairs.folds)
    standard_error = accuracies.std(ddof=1) / math.sqrt(len(accuracies))
    return Folds(float(accuracies.mean()), float(standard_error), tuple(accuracies.tolist()))


def _quality_effects(pairs: Comparisons) -> list[QualityEffect]:
    effects = []
    for column, values in pairs.qualities.items():
        scores = pairs.scores[pairs.mated]
        known = ~np.isnan(scores + values)
        scores, quality = scores[known], values[known]
        if len(scores) > 1:
            correlations = rank_correlation(quality, scores), linear_correlation(quality, scores)
            effects.append(QualityEffect(column, len(scores), *correlations, error_against_discard(scores, quality)))
    return effects


def _worst(pairs: Comparisons, curve: ErrorCurve, *, mated: bool) -> tuple[Pair, ...]:
    """Return the worst pairs of one kind, if the table names them, with no two of the same people."""
    if not pairs.samples.sides and not pairs.subjects.sides:
        return ()
    badness, worst_first = (-1, curve.mated) if mated else (1, curve.non_mated[::-1])
    bar = worst_first[:_WORST_SOUGHT][-1]
    rows: list[int] = []
    for piece in pieces(len(pairs.scores)):
        scores = pairs.scores[piece]
        found = np.flatnonzero((scores <= bar if mated else scores >= bar) & (pairs.mated[piece] == mated))
        order = np.argsort(-badness * scores[found], kind="stable")
        rows += (piece.start + found[order[:_WORST_SOUGHT]]).tolist()
    worst: dict[frozenset[str], Pair] = {}
    for row in sorted(rows, key=lambda row: -badness * pairs.scores[row])[:_WORST_SOUGHT]:
        photos, people = pairs.samples.of(row), pairs.subjects.of(row)
        pair = Pair(*photos, *people, pairs.sign * float(pairs.scores[row]))
        worst.setdefault(frozenset(people if all(people) else photos), pair)
    return tuple(worst.values())[:_WORST_SHOWN]


def _histogram(curve: ErrorCurve, sign: int) -> Histogram:
    both = curve.mated, curve.non_mated
    edges = np.linspace(min(scores[0] for scores in both), max(scores[-1] for scores in both), 61)
    mated, non_mated = (np.diff(np.r_[np.searchsorted(scores, edges[:-1]), len(scores)]) for scores in both)
    return Histogram((sign * edges)[::sign], mated[::sign], non_mated[::sign])
