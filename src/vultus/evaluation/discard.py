"""How well a quality measure predicts false non-matches: error against discard (Grother and Tabassi, 2007)."""

from dataclasses import dataclass, field

import numpy as np

from vultus.arrays import Floats
from vultus.output import NOT_IN_JSON

STARTING_FNMR = 0.05
MOST_DISCARDED = 0.2


@dataclass(frozen=True, eq=False)
class DiscardCurve:
    """A step function: `fnmr[i]` holds from `discarded[i]` (a share of the mated pairs) until the next step.

    `partial_area` lies under it up to 20% discarded. `relative_area` is the mean FNMR over that stretch as a
    share of `starting_fnmr`: 1 for a measure that predicts nothing, and about 0.13 for a perfect one.
    """

    threshold: float
    starting_fnmr: float
    partial_area: float
    relative_area: float
    discarded: Floats = field(metadata=NOT_IN_JSON, repr=False)
    fnmr: Floats = field(metadata=NOT_IN_JSON, repr=False)


def error_against_discard(mated: Floats, quality: Floats) -> DiscardCurve:
    """Discard mated pairs from the lowest `quality` up, at the threshold that starts with an FNMR of 5%.

    Both arrays are (n,), without NaN. A pair's quality is that of its worse photo. Equal qualities go together.
    """
    position = int(STARTING_FNMR * len(mated))
    threshold = np.partition(mated, position)[position]
    order = np.argsort(quality, kind="stable")
    errors_left = np.cumsum((mated < threshold)[order][::-1])[::-1]
    steps = np.unique(quality[order], return_index=True)[1]
    discarded, fnmr = steps / len(mated), errors_left[steps] / (len(mated) - steps)
    area = float(fnmr @ np.diff(np.minimum(np.r_[discarded, 1], MOST_DISCARDED)))
    relative = area / MOST_DISCARDED / fnmr[0] if fnmr[0] else np.nan
    return DiscardCurve(float(threshold), float(fnmr[0]), area, float(relative), discarded, fnmr)


def rank_correlation(first: Floats, second: Floats) -> float:
    """Return Spearman's correlation, with ties at their mean rank; NaN if either side is constant."""
    return linear_correlation(_mean_ranks(first), _mean_ranks(second))


def linear_correlation(first: Floats, second: Floats) -> float:
    """Return Pearson's correlation; NaN if either side is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else np.nan


def _mean_ranks(values: Floats) -> Floats:
    _, tie, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[tie]
