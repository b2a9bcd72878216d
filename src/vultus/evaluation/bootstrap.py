"""95% intervals from a bootstrap of subjects, since the comparisons of one person are not independent.

Each sample gives each subject a Poisson(1) weight. A mated pair counts by its subject's weight, and a
non-mated pair by the product of its two subjects' weights.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vultus.arrays import Flags, Floats, Integers
from vultus.evaluation.comparisons import Comparisons
from vultus.evaluation.rates import ErrorCurve
from vultus.tables.columns import pieces

# This many pairs of a kind are resampled one by one. Past that a random few stand for the rest, which
# bounds the time and can only widen an interval.
_EXACT_PAIRS = 20_000
_MOST_WEIGHTS = 1 << 21
_Z = 1.959964


@dataclass(frozen=True)
class Rate:
    """`count` of `total`, with a 95% interval, which is NaN if the bootstrap is off."""

    value: float
    low: float
    high: float
    count: int
    total: int

    @classmethod
    def of(cls, count: int, total: int, resampled: Floats, *, value: float | None = None) -> "Rate":
        """The interval is no narrower than Wilson's: resampling no errors, or very few, shows no spread."""
        if not total:
            return cls(math.nan, math.nan, math.nan, 0, 0)
        value = count / total if value is None else value
        resampled = resampled[np.isfinite(resampled)]
        if not len(resampled):
            return cls(value, math.nan, math.nan, count, total)
        low, high = np.quantile(resampled, [0.025, 0.975])
        trials = total + _Z**2
        centre = (value * total + _Z**2 / 2) / trials
        reach = _Z * math.sqrt(total * value * (1 - value) + _Z**2 / 4) / trials
        low, high = min(low, centre - reach), max(high, centre + reach)
        return cls(value, float(max(low, 0)), float(min(high, 1)), count, total)


class Bootstrap:
    """Resamples the subjects of some comparisons; where they have none, each pair stands alone."""

    def __init__(self, pairs: Comparisons, *, samples: int, seed: int) -> None:
        self.samples = samples
        self._pairs = pairs
        self._random = np.random.default_rng(seed)
        known = pairs.subjects.sides
        self._sides = (known[0], known[-1]) if known and samples else None
        if self._sides:
            # Each subject's weights are a window on one long draw, so a million subjects need no more memory
            # than a few. Windows may overlap, but the weights of any one sample are all separate draws.
            subjects = len(pairs.subjects.labels)
            stride = min(samples, max(1, _MOST_WEIGHTS // subjects))
            draws = self._random.poisson(size=subjects * stride + samples).clip(max=15).astype(np.uint8)
            self._windows = sliding_window_view(draws, samples)
            self._starts = self._random.permutation(subjects) * stride

    def rate(self, hits: Flags, among: Flags) -> Rate:
        """Return the share of the rows `among` that are `hits`."""
        groups = [among & hits, among & ~hits]
        counts = [int(np.count_nonzero(group)) for group in groups]
        counted, others = (self._resampled_count(*group) for group in zip(groups, counts, strict=True))
        return Rate.of(counts[0], sum(counts), shares(counted, counted + others))

    def error_rates(self, curve: ErrorCurve, thresholds: Floats) -> tuple[Floats, Floats]:
        """Return FMR and FNMR, each (thresholds, samples). `thresholds` rise."""
        fmr = self._errors(curve.non_mated[::-1], thresholds, curve.false_matches(thresholds)[::-1], mated=False)
        fnmr = self._errors(curve.mated, thresholds, curve.false_non_matches(thresholds), mated=True)
        return fmr[::-1], fnmr

    def _errors(self, worst_first: Floats, thresholds: Floats, errors: Integers, *, mated: bool) -> Floats:
        """Resample `errors`, the rising numbers of errors of one kind as the threshold moves against it."""
        exact = np.r_[errors, len(worst_first)]
        if self._sides is None:
            counts = self._random.poisson(np.diff(exact, prepend=0)[:, None], (len(exact), self.samples)).cumsum(0)
            return shares(counts[:-1], counts[-1])
        rows, weights = self._worst_rows(worst_first, mated=mated)
        passed = np.searchsorted(thresholds, self._pairs.scores[rows], "right")
        cells = passed if mated else len(thresholds) - passed
        order = np.argsort(cells, kind="stable")
        bounds = np.searchsorted(cells[order], np.arange(len(exact) + 1))
        members = (order[start:stop] for start, stop in itertools.pairwise(bounds))
        totals = np.cumsum([self._tally(rows[cell], weights[cell]) for cell in members], axis=0)
        # Where a few rows stand for many, their total is put right.
        totals *= (exact / np.maximum(np.bincount(cells, weights, len(exact)).cumsum(), 1))[:, None]
        return shares(totals[:-1], totals[-1])

    def _worst_rows(self, worst_first: Floats, *, mated: bool) -> tuple[Integers, Floats]:
        """Keep the r-th worst row with a chance of _EXACT_PAIRS / r, and weigh it by the inverse."""
        chosen, scores, worse = (
            self._pairs.scored(mated=mated),
            self._pairs.scores,
            np.less if mated else np.greater,
        )
        kept = []
        for piece in pieces(len(scores)):
            rows = np.flatnonzero(chosen[piece])
            reach = (_EXACT_PAIRS / (1 - self._random.random(len(rows)))).astype(np.int64)
            bar = worst_first[np.minimum(reach, len(worst_first) - 1)]
            kept.append(piece.start + rows[worse(scores[piece][rows], bar) | (reach >= len(worst_first))])
        rows = np.concatenate(kept)
        if mated:
            rank = np.searchsorted(worst_first, scores[rows], "right")
        else:
            rank = len(worst_first) - np.searchsorted(worst_first[::-1], scores[rows])
        return rows, np.maximum(1, rank / _EXACT_PAIRS)

    def _resampled_count(self, group: Flags, count: int) -> Floats:
        if self._sides is None or not count:
            return self._random.poisson(count, self.samples).astype(np.float64)
        kept = []
        for piece in pieces(len(group)):
            rows = piece.start + np.flatnonzero(group[piece])
            wanted = self._random.binomial(len(rows), min(1, _EXACT_PAIRS / count))
            kept.append(self._random.choice(rows, wanted, replace=False, shuffle=False))
        rows = np.sort(np.concatenate(kept))
        return self._tally(rows, np.full(len(rows), count / len(rows)))

    def _tally(self, rows: Integers, weights: Floats) -> Floats:
        """Return what the rows count for in each sample."""
        assert self._sides is not None
        total = np.zeros(self.samples)
        for piece in pieces(len(rows), max(1, 200_000 // self.samples)):
            first, second = (self._starts[side[rows[piece]]] for side in self._sides)
            product = self._windows[second]
            product[(first == second) | self._pairs.mated[rows[piece]]] = 1
            product *= self._windows[first]
            total += weights[piece].astype(np.float32) @ product.astype(np.float32)
        return total


def shares(part: Floats | Integers, whole: Floats | Integers) -> Floats:
    """Divide, with NaN where the whole is zero."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
