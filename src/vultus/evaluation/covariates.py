"""Error rates for each level of a covariate, at one threshold for all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.evaluation.bootstrap import Bootstrap, Rate, shares
from vultus.evaluation.comparisons import Coded, Comparisons
from vultus.evaluation.verification import FEWEST_ERRORS
from vultus.tables.columns import pieces

FEWEST_PAIRS = 30
FEWEST_PEOPLE = 10
_TELLING_ERRORS = 10


@dataclass(frozen=True)
class Level:
    """The pairs with both photos in one level. A rate that is not `judged` rests on too little."""

    name: str
    fnmr: Rate
    fmr: Rate
    fnmr_judged: bool
    fmr_judged: bool
    failures_to_acquire: int


@dataclass(frozen=True)
class Disparity:
    """The ratio of the worst judged level's rate to the best's. `clear` if their intervals do not overlap.

    Where the best level has no errors, `at_least` is set and the ratio is to the top of its interval.
    """

    worst: str
    best: str
    ratio: float
    at_least: bool
    clear: bool


@dataclass(frozen=True, eq=False)
class Matrix:
    """A row for each of the references' levels and a column for each of the probes'."""

    rates: Floats
    errors: Integers
    pairs: Integers


@dataclass(frozen=True, eq=False)
class Breakdown:
    """`unlabelled` counts the pairs left out for want of a value. A property of whole pairs has no matrices."""

    column: str
    levels: tuple[Level, ...]
    fnmr_disparity: Disparity | None
    fmr_disparity: Disparity | None
    fnmr_matrix: Matrix | None
    fmr_matrix: Matrix | None
    unlabelled: int


def break_down(pairs: Comparisons, column: str, threshold: float, bootstrap: Bootstrap) -> Breakdown:
    coded = pairs.levels[column]
    assert coded.probe is not None
    reference = coded.probe if coded.reference is None else coded.reference
    counts = _counts(pairs, reference, coded.probe, len(coded.labels), threshold)
    met = counts.sum(axis=(2, 3))
    present = 1 + np.flatnonzero(met[1:, 1:].sum(axis=0) + met[1:, 1:].sum(axis=1))
    overall_fmr = counts[:, :, 0, 1].sum() / counts[:, :, 0, :2].sum()
    wrong = (pairs.scores >= threshold) != pairs.mated

    levels = []
    for code in present.tolist():
        within = (reference == code) & (coded.probe == code)
        mated, non_mated = (within & pairs.scored(mated=truth) for truth in (True, False))
        fnmr, fmr = bootstrap.rate(wrong, mated), bootstrap.rate(wrong, non_mated)
        shown = fmr.total * overall_fmr >= FEWEST_ERRORS or fmr.count >= _TELLING_ERRORS
        judged = _enough(pairs.subjects, mated, fnmr), bool(shown) and _enough(pairs.subjects, non_mated, fmr)
        levels.append(Level(coded.labels[code], fnmr, fmr, *judged, int(counts[code, code, :, 2].sum())))

    labelled = counts[np.ix_(present, present)]
    fmr_matrix, fnmr_matrix = (None if coded.reference is None else _matrix(labelled[:, :, truth]) for truth in (0, 1))
    return Breakdown(
        column,
        tuple(levels),
        _disparity([(level.name, level.fnmr) for level in levels if level.fnmr_judged]),
        _disparity([(level.name, level.fmr) for level in levels if level.fmr_judged]),
        fnmr_matrix,
        fmr_matrix,
        unlabelled=int(met.sum() - labelled.sum()),
    )


def _counts(pairs: Comparisons, reference: Integers, probe: Integers, levels: int, threshold: float) -> Integers:
    """Count pairs by reference's level, probe's level, whether mated, and outcome: right, wrong or no score."""
    counts = np.zeros(levels * levels * 6, np.int64)
    for piece in pieces(len(probe)):
        scores, mated = pairs.scores[piece], pairs.mated[piece]
        outcome = np.where(np.isnan(scores), 2, (scores >= threshold) != mated)
        cells = ((reference[piece].astype(np.int64) * levels + probe[piece]) * 2 + mated) * 3 + outcome
        counts += np.bincount(cells, minlength=len(counts))
    return counts.reshape(levels, levels, 2, 3)


def _matrix(counts: Integers) -> Matrix:
    errors, scored = counts[..., 1], counts[..., :2].sum(axis=-1)
    return Matrix(shares(errors, scored), errors, scored)


def _enough(subjects: Coded, rows: Flags, rate: Rate) -> bool:
    if rate.total < FEWEST_PAIRS or not subjects.sides:
        return rate.total >= FEWEST_PAIRS
    seen = np.zeros(len(subjects.labels), bool)
    for piece in pieces(len(rows)):
        for side in subjects.sides:
            seen[side[piece][rows[piece]]] = True
        if seen.sum() >= FEWEST_PEOPLE:
            return True
    return False


def _disparity(rates: Sequence[tuple[str, Rate]]) -> Disparity | None:
    if len(rates) < 2:
        return None
    ordered = sorted(rates, key=lambda named: (named[1].value, -named[1].total))
    (best_name, best), (worst_name, worst) = ordered[0], ordered[-1]
    floor = best.value or (best.high if best.high > 0 else FEWEST_ERRORS / best.total)
    return Disparity(worst_name, best_name, max(1.0, worst.value / floor), not best.count, worst.low > best.high)
