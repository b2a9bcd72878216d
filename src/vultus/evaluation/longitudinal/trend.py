"""Model BT as a population of straight lines, and when a share of them falls below a threshold."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from vultus.arrays import Floats
from vultus.evaluation.longitudinal.mixed import Estimates


@dataclass(frozen=True)
class Band:
    """The lower edge of a band: the mean less `width` standard deviations, with or without the residual."""

    width: float
    residual: bool

    @classmethod
    def of_comparisons(cls, share: float) -> "Band":
        """Above it lie `share` of people's next comparisons: what an issuer meets."""
        return cls(NormalDist().inv_cdf(share), residual=True)

    @classmethod
    def of_trends(cls, share: float) -> "Band":
        """Above it lie `share` of people's trends at any one time."""
        return cls(NormalDist().inv_cdf(share), residual=False)

    @classmethod
    def of_paper(cls, share: float) -> "Band":
        """The dissertation's: the envelope of the ellipse that holds `share` of the intercepts and slopes."""
        return cls(float(np.sqrt(-2 * np.log1p(-share))), residual=False)


def mean_and_spread(trend: Estimates, elapsed: Floats, *, residual: bool = True) -> tuple[Floats, Floats]:
    """Return the first sample's mean score and standard deviation at each elapsed time."""
    terms = np.column_stack([np.ones(len(elapsed)), elapsed])
    variance = np.vecdot(terms @ trend.random_covariance[0], terms) + residual * trend.residual_variance[0]
    return terms @ trend.fixed[0], np.sqrt(np.maximum(variance, 0))


def years_to_threshold(trend: Estimates, threshold: float, band: Band) -> Floats:
    """Return when each sample's band first meets the threshold: 0 if at once, infinity if never."""
    margin, slope = trend.fixed[:, 0] - threshold, trend.fixed[:, 1]
    covariance = band.width**2 * trend.random_covariance
    # (margin + slope·t)² = width²·variance(t) is at² + 2bt + c = 0, and its first positive root is wanted.
    a = slope**2 - covariance[:, 1, 1]
    b = margin * slope - covariance[:, 0, 1]
    c = margin**2 - covariance[:, 0, 0] - band.residual * band.width**2 * trend.residual_variance
    divisor = np.sqrt(np.maximum(b**2 - a * c, 0)) - b
    years = np.divide(c, divisor, out=np.full(len(c), np.inf), where=divisor > 0)
    return np.where((margin <= 0) | (c <= 0), 0, years)
