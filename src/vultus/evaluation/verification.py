"""One-to-one measures, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Floats
from vultus.evaluation.bootstrap import Bootstrap, Rate
from vultus.evaluation.rates import ErrorCurve

# A rate is shown by the data only if it stands for this many errors: the rule of three.
FEWEST_ERRORS = 3


@dataclass(frozen=True)
class OperatingPoint:
    """The errors at the lowest threshold that keeps FMR at or below `target`.

    `supported` is false where there are too few non-mated scores to show so low a rate.
    """

    target: float
    threshold: float
    fmr: float
    fnmr: Rate
    supported: bool


def operating_points(
    curve: ErrorCurve, targets: Sequence[float], bootstrap: Bootstrap, *, sign: int = 1
) -> tuple[Rate, tuple[OperatingPoint, ...]]:
    """Return the EER and the errors at each target FMR. Every bootstrap sample sets its own thresholds."""
    exact = np.array([curve.eer_threshold(), *(curve.threshold_at_fmr(target) for target in targets)])
    fmr, fnmr = bootstrap.error_rates(curve, _grid(curve, exact))
    usable = ~np.isnan(fmr[0] + fnmr[0])
    fmr, fnmr, samples = fmr[:, usable], fnmr[:, usable], np.arange(usable.sum())

    def misses(threshold: float, resampled: Floats, value: float | None = None) -> Rate:
        return Rate.of(int(curve.false_non_matches(threshold)), len(curve.mated), resampled, value=value)

    closest = np.abs(fmr - fnmr).argmin(axis=0)
    eer = misses(exact[0], (fmr[closest, samples] + fnmr[closest, samples]) / 2, curve.eer())
    points = (
        OperatingPoint(
            target,
            sign * curve.quotable(threshold),
            curve.fmr(threshold),
            misses(threshold, fnmr[(fmr <= target).argmax(axis=0), samples]),
            supported=target * len(curve.non_mated) >= FEWEST_ERRORS - 1e-9,
        )
        for target, threshold in zip(targets, exact[1:], strict=True)
    )
    return eer, tuple(points)


def _grid(curve: ErrorCurve, centres: Floats) -> Floats:
    """Return the thresholds that a sample may choose: a fine outline, finer still where it is likely to."""
    steps = np.linspace(-5, 5, 61)[:, None]
    false_matches, false_non_matches = (
        (errors + steps * np.sqrt(errors)).ravel()
        for errors in (curve.false_matches(centres), curve.false_non_matches(centres))
    )
    near = curve.thresholds_at(false_matches=false_matches, false_non_matches=false_non_matches)
    return np.unique(np.concatenate([curve.outline(600), near, centres]))
