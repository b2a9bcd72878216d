"""One-to-many measures of a table in which every probe met the same gallery.

A subject holds one rank, by its best score. A tie counts against the mate, and a search without a score
finds nobody.
"""

from dataclasses import dataclass, field

import numpy as np

from vultus.arrays import Floats
from vultus.evaluation.bootstrap import Bootstrap, Rate
from vultus.evaluation.comparisons import Coded, Comparisons
from vultus.evaluation.searches import Searches, arrange
from vultus.evaluation.verification import operating_points
from vultus.output import NOT_IN_JSON
from vultus.tables.columns import pieces

_LONGEST_CMC = 10_000
_RANKS = (1, 5, 10, 20, 50, 100)
_FPIRS = (0.1, 0.01, 0.001)


@dataclass(frozen=True)
class OpenSetPoint:
    """The share of searches with a mate that return it first and at or above the threshold, at a target FPIR."""

    target: float
    threshold: float
    fpir: float
    dir: Rate
    supported: bool


@dataclass(frozen=True, eq=False)
class Identification:
    """`gallery` counts subjects. Without `non_mated_searches`, FPIR is that of the searches less their mates."""

    gallery: int
    mated_searches: int
    non_mated_searches: int
    leave_one_out: bool
    cmc: tuple[float, ...] = field(repr=False, metadata=NOT_IN_JSON)
    ranks: dict[int, Rate]
    mean_average_precision: float
    open_set: tuple[OpenSetPoint, ...]
    fpir: Floats = field(repr=False)
    dir: Floats = field(repr=False)


def identify(pairs: Comparisons, *, leave_one_out: bool, samples: int, seed: int) -> Identification:
    """Rank each probe's gallery. With `leave_one_out`, every photo searches all the others."""
    searches = arrange(pairs, leave_one_out=leave_one_out)
    probes, gallery = len(searches.rivals), len(searches.subject_starts)
    has_mate = np.bincount(searches.mate_probes, minlength=probes) > 0
    mate = np.full(probes, -np.inf)
    np.maximum.at(mate, searches.mate_probes, searches.mate_scores)
    rank, best_rival = np.empty(probes, np.int64), np.empty(probes)
    for piece in pieces(probes, max(1, (1 << 20) // searches.rivals.shape[1])):
        by_subject = np.maximum.reduceat(searches.rivals[piece], searches.subject_starts, axis=1)
        rank[piece] = 1 + (by_subject >= mate[piece, None]).sum(axis=1)
        best_rival[piece] = by_subject.max(axis=1)
    # Every subject ties with a mate that has no score, its own included, which puts it past the last rank.
    cmc = np.bincount(rank[has_mate], minlength=gallery + 1).cumsum()[1 : gallery + 1] / has_mate.sum()

    # Searches with a mate and searches for strangers are the mated and non-mated trials of one threshold.
    strangers = has_mate if has_mate.all() else ~has_mate
    trials = np.r_[np.flatnonzero(has_mate), np.flatnonzero(strangers)]
    scores = np.r_[np.where(rank == 1, mate, -np.inf)[has_mate], best_rival[strangers]]
    subjects = None if searches.probe_subjects is None else searches.probe_subjects[trials]
    outcomes = Comparisons(
        scores, np.arange(len(trials)) < has_mate.sum(), subjects=Coded(pairs.subjects.labels, subjects)
    )
    bootstrap, curve = Bootstrap(outcomes, samples=samples, seed=seed), outcomes.curve()
    points = operating_points(curve, _FPIRS, bootstrap, sign=pairs.sign)[1]
    outline = np.maximum(curve.outline(100), np.finfo(np.float64).min)
    return Identification(
        gallery=gallery,
        mated_searches=int(has_mate.sum()),
        non_mated_searches=int((~has_mate).sum()),
        leave_one_out=leave_one_out,
        cmc=tuple(cmc[:_LONGEST_CMC].tolist()),
        ranks={k: bootstrap.rate(rank[trials] <= k, outcomes.mated) for k in _RANKS if k < gallery},
        mean_average_precision=_mean_average_precision(searches),
        open_set=tuple(OpenSetPoint(p.target, p.threshold, p.fmr, _opposite(p.fnmr), p.supported) for p in points),
        fpir=curve.false_matches(outline) / len(curve.non_mated),
        dir=1 - curve.false_non_matches(outline) / len(curve.mated),
    )


def _opposite(rate: Rate) -> Rate:
    hits = rate.total - rate.count
    return Rate(hits / rate.total, 1 - rate.high, 1 - rate.low, hits, rate.total)


def _mean_average_precision(searches: Searches) -> float:
    """Rank photos, not subjects: the precision at each mated photo, averaged by search and then over searches."""
    order = np.lexsort((-searches.mate_scores, searches.mate_probes))
    probes, starts = np.unique(searches.mate_probes[order], return_index=True)
    total = 0.0
    for probe, mates in zip(probes, np.split(searches.mate_scores[order], starts[1:]), strict=True):
        found = mates[mates > -np.inf]
        if len(found):
            row = searches.rivals[probe]
            ahead = np.sort(row[row >= found[-1]])
            hits = np.arange(1, len(found) + 1)
            total += (hits / (hits + len(ahead) - np.searchsorted(ahead, found))).sum() / len(mates)
    return float(total / len(probes))
