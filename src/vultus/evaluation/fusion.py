"""Put several matchers' scores on one scale, and fuse them. NaN is a missing score, and is passed over.

The normalisations are those of Jain, Nandakumar and Ross (2005); the rank rules, of Ho, Hull and Srihari (1994).
"""

from typing import Literal, TypeAlias

import numpy as np

from vultus.arrays import Floats, Integers

Normalisation: TypeAlias = Literal["z-norm", "min-max", "tanh", "none"]
ScoreRule: TypeAlias = Literal["sum", "max", "weighted"]
RankRule: TypeAlias = Literal["highest-rank", "borda"]

_TANH_SLOPE = 0.01


def normalise(scores: Floats, method: Normalisation = "z-norm") -> Floats:
    """Normalise along the last axis. Scores that are all equal go to the middle of the new scale."""
    if method == "none":
        return scores
    # Measured from the lowest, equal scores are exactly zero, which their mean might not be.
    above = scores - np.fmin.reduce(scores, axis=-1, keepdims=True)
    if method == "min-max":
        spread = np.fmax.reduce(above, axis=-1, keepdims=True)
        return np.where(spread == 0, above + 0.5, above / np.where(spread > 0, spread, 1))
    centred = above - _mean(above, axis=-1)[..., None]
    spread = np.sqrt(_mean(centred**2, axis=-1))[..., None]
    standard = centred / np.where(spread > 0, spread, 1)
    return standard if method == "z-norm" else (np.tanh(_TANH_SLOPE * standard) + 1) / 2


def fuse_scores(scores: Floats, rule: ScoreRule = "sum", *, weights: Floats | None = None) -> Floats:
    """Fuse (matchers, n) normalised scores into (n,), which is NaN only where no matcher has a score.

    A sum is scaled up for the matchers that are missing. `weighted` is the mean under `weights`, of shape
    (matchers,) or (matchers, n); where every weight is zero it is the plain mean.
    """
    if rule == "max":
        highest: Floats = np.fmax.reduce(scores, axis=0)
        return highest
    mean = _mean(scores, axis=0)
    if rule == "sum":
        return mean * len(scores)
    if weights is None:
        raise ValueError("the weighted rule needs weights")
    counted = np.where(np.isnan(scores), 0, weights.reshape(len(scores), -1))
    total = counted.sum(axis=0)
    return np.where(total > 0, np.nansum(counted * scores, axis=0) / np.where(total > 0, total, 1), mean)


def ranks(scores: Floats, *, searches: Integers | None = None) -> Floats:
    """Return each of (n,) scores' rank in its search, 1 for the best. Ties share their worst rank; NaN stays."""
    searches = np.zeros(len(scores), np.int8) if searches is None else searches
    order = np.lexsort((-scores, searches))
    search, score = searches[order], scores[order]
    tie_ends = np.flatnonzero(np.r_[(search[1:] != search[:-1]) | (score[1:] != score[:-1]), True])
    last_of_tie = tie_ends[np.searchsorted(tie_ends, np.arange(len(scores)))]
    ranked = np.empty(len(scores))
    ranked[order] = last_of_tie - np.searchsorted(search, search) + 1
    return np.where(np.isnan(scores), np.nan, ranked)


def fuse_ranks(ranked: Floats, rule: RankRule) -> Floats:
    """Fuse (matchers, n) ranks into (n,) scores, which are negated ranks so that higher is more alike.

    Borda adds the ranks. Highest rank takes the best one, and breaks its many ties by the mean rank.
    """
    if rule == "borda":
        return fuse_scores(-ranked, "sum")
    return fuse_scores(-ranked, "max") - (1 - 1 / _mean(ranked, axis=0))


def _mean(values: Floats, *, axis: int) -> Floats:
    """numpy.nanmean, but for its warning where nothing is present."""
    present = (~np.isnan(values)).sum(axis=axis).astype(values.dtype)
    return np.asarray(np.nansum(values, axis=axis) / np.where(present > 0, present, np.nan))
