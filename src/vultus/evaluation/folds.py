"""LFW's measure: the accuracy on each fold, at the threshold that is best on all the others."""

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.evaluation.rates import ErrorCurve


def fold_accuracies(scores: Floats, mated: Flags, folds: Integers) -> Floats:
    """Return one accuracy for each distinct fold. Every pair is decided: one without a score is rejected."""
    scored = ~np.isnan(scores)
    accuracies = []
    for fold in np.unique(folds):
        tested = folds == fold
        threshold = _best_threshold(ErrorCurve.of(scores[~tested & scored & mated], scores[~tested & scored & ~mated]))
        accuracies.append(np.mean((scores[tested] >= threshold) == mated[tested]))
    return np.array(accuracies)


def _best_threshold(curve: ErrorCurve) -> float:
    """Return the middle of the lowest gap between scores in which the fewest errors are made."""
    candidates = np.r_[curve.mated, np.inf]
    best = candidates[np.argmin(curve.false_matches(candidates) + curve.false_non_matches(candidates))]
    below = curve.non_mated[: np.searchsorted(curve.non_mated, best)]
    return float((best + below[-1]) / 2 if len(below) else best)
