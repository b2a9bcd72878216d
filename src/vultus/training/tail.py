"""Held-out scores to a table of false-match rates and likelihood ratios."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import log_ndtr, ndtri
from sklearn.isotonic import isotonic_regression

from vultus.arrays import Floats
from vultus.matching.tail import Tail

# A rate is measured while this many pairs of people stand behind it.
_LEAST_PAIRS = 30
# Any large set of photos has one person under two names about this often, which hides lower rates.
_LEAST_CLEAN_RATE = 1e-5
# At the default rate, no population's false matches may be more than this many times the stated ones.
_DEFAULT_RATE = 1e-4
_LEEWAY = 4
_DEVIATES = np.linspace(-4, 12, 321)
_BANDWIDTH = 0.35


def fit_tail(
    mated: Floats,
    weights: Floats,
    non_mated: Floats,
    populations: Iterable[Floats],
    *,
    people: int,
    pairs: int,
) -> Tail:
    """Return the table for `mated` scores, with their `weights`, and `non_mated` scores of `pairs` pairs of people.

    `populations` holds two rows for each kind of people: their non-mated scores, and weights that add up to 1 for
    each pair of people. `people` counts those with mated scores.
    Below the measured rates, the curve goes on as a normal distribution's: straight, on a probit scale.
    """
    least = _least_measured(pairs, _LEAST_CLEAN_RATE)
    edge = -ndtri(least)
    measured = np.linspace(_DEVIATES[0], edge, 64)
    quantiles = np.quantile(non_mated, np.exp(log_ndtr(measured)))
    # The fewer the pairs, the less sure the slope; so it is steepened by about its standard error.
    deviation = _line(non_mated, least)[1] * (1 + 1 / math.sqrt(math.sqrt(2 * pairs)) / 2)
    scores = np.interp(_DEVIATES, measured, quantiles) + deviation * np.maximum(_DEVIATES - edge, 0)
    # Ties must not make the table flat.
    scores += 1e-6 * _DEVIATES
    allowed = -ndtri(_LEEWAY * _DEFAULT_RATE)
    lines = (
        _line(within, _least_measured(shares.sum(), 3e-3), shares)
        for within, shares in populations
        if len(within) >= 3000
    )
    highest = max((centre + slope * allowed for centre, slope in lines), default=-math.inf)
    scores += max(highest - np.interp(-ndtri(_DEFAULT_RATE), _DEVIATES, scores), 0)
    log10_fmr = log_ndtr(-_DEVIATES) / math.log(10)
    ratios = _log10_ratios(np.interp(mated, scores, _DEVIATES), weights)
    # A ratio cannot exceed the inverse of its score's false-match rate, nor what so many people can show.
    ratios = np.clip(np.minimum(ratios, -log10_fmr), -math.log10(people), -math.log10(least))
    return Tail(scores, log10_fmr, ratios, float(least), float(deviation))


def beyond_impostors(non_mated: Floats) -> float:
    """Return the score that the bulk of these scores says none of them should reach."""
    centre, slope = _line(non_mated, _least_measured(len(non_mated), 1e-3))
    return float(centre - slope * ndtri(0.01 / len(non_mated)))


def _least_measured(pairs: float, floor: float) -> float:
    """Return the lowest rate, not under `floor`, that so many pairs can show."""
    return min(max(_LEAST_PAIRS / pairs, floor), 0.05)


def _line(non_mated: Floats, least: float, weights: Floats | None = None) -> tuple[float, float]:
    """Return the mean and deviation of the normal distribution that best fits the rates just above `least`."""
    rates = np.geomspace(least, min(100 * least, 0.4), 16)
    quantiles = np.quantile(non_mated, 1 - rates, weights=weights, method="inverted_cdf")
    slope, centre = np.polyfit(-ndtri(rates), quantiles, 1)
    return float(centre), max(float(slope), 1e-6)


def _log10_ratios(mated_deviates: Floats, weights: Floats) -> Floats:
    """On the scale where non-mated scores are standard normal, divide the mated scores' density by theirs."""
    step = _DEVIATES[1] - _DEVIATES[0]
    counts = np.histogram(mated_deviates, np.r_[_DEVIATES, 99] - step / 2, weights=weights)[0]
    same = gaussian_filter1d(counts / counts.sum(), _BANDWIDTH / step, mode="constant") + 1e-12
    different = np.exp(-(_DEVIATES**2) / 2)
    different /= different.sum()
    # Pooling adjacent violators, so that a higher score is never weaker evidence.
    share = isotonic_regression(same / (same + different), sample_weight=same + different).clip(1e-12, 1 - 1e-12)
    return np.asarray(np.log10(share / (1 - share)))
