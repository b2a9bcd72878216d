"""Raising the bar where a gallery's own people look more alike than the calibration expects.

People of one age and sex, photographed by one camera, score higher against each other than strangers at large,
and the whole curve moves with them. So the commonplace scores of a sample say how far to move the rare ones.
"""

import math
from dataclasses import replace

import numpy as np

from vultus.arrays import Integers
from vultus.matching.calibration import Calibration
from vultus.matching.templates import Templates

LEAST_SUBJECTS = 10
_COMMON_FMR = 0.1
# Pairs this alike are taken for one person under two names, and say nothing of strangers.
_DUPLICATE_FMR = 1e-7


def margin_for(sample: Templates, subject_ids: Integers, calibration: Calibration) -> float:
    """Return how much higher the sample's different subjects score than the calibration says; never below 0."""
    people = len(np.unique(subject_ids))
    if people < LEAST_SUBJECTS or not calibration.calibrated:
        return 0.0
    scores = sample.against(sample)[subject_ids[:, None] < subject_ids]
    scores = scores[scores < calibration.threshold(_DUPLICATE_FMR)]
    if not len(scores):
        return 0.0
    # A few people can look alike by chance, so a small sample must stand out by more.
    allowed = _COMMON_FMR * (1 + 1 / math.sqrt(people))
    return max(0.0, float(np.quantile(scores, 1 - allowed)) - calibration.threshold(_COMMON_FMR))


def with_margin(calibration: Calibration, margin: float) -> Calibration:
    """Return the calibration that asks `margin` more of every score."""
    fitted = calibration.fitted
    if not (margin and fitted):
        return calibration
    return replace(calibration, fitted=replace(fitted, tail=replace(fitted.tail, scores=fitted.tail.scores + margin)))
