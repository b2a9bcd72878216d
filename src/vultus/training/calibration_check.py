"""What a calibration changes, on people whom it never saw."""

import math
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags
from vultus.evaluation.rates import ErrorCurve, cllr, threshold_at_fmr
from vultus.matching.calibration import Calibration
from vultus.training.calibration import AllPairs
from vultus.training.labelled import LabelledFaces

_LEAST_PEOPLE = 5


@dataclass(frozen=True, slots=True)
class Errors:
    """Rates at one threshold, and the two that need none. NaN where there are no mated pairs or no ratios."""

    fmr: float
    fnmr: float
    eer: float
    cllr: float


@dataclass(frozen=True, slots=True)
class Check:
    """One population of held-out people, with its counts of pairs."""

    population: str
    people: int
    mated: int
    non_mated: int
    before: Errors
    after: Errors


def check_calibration(
    tested: LabelledFaces, before: Calibration, after: Calibration, *, fmr: float, cosine_from: LabelledFaces
) -> tuple[Check, ...]:
    """Compare two calibrations at their thresholds for `fmr`. Plain cosine's is measured on `cosine_from`."""
    threshold = before.threshold(fmr)
    if not before.calibrated:
        known = _all_pairs(cosine_from, before)
        threshold = threshold_at_fmr(known.within(cosine_from.photo, known.non_mated), fmr=fmr)
    old, new = _all_pairs(tested, before), _all_pairs(tested, after)
    populations = {"all photos": tested.photo} | tested.populations(least_people=_LEAST_PEOPLE)
    checks = []
    for name, rows in populations.items():
        if name != "all photos" and np.array_equal(rows, tested.photo):
            continue
        chosen = rows & rows[:, None]
        if name == "sketches":
            # A sketch is searched against photos, never against other sketches.
            chosen = (rows & tested.photo[:, None]) | (tested.photo & rows[:, None])
        counts = (int(np.count_nonzero(chosen & kind)) for kind in (new.mated, new.non_mated))
        errors = _errors(old, chosen, before, threshold), _errors(new, chosen, after, after.threshold(fmr))
        checks.append(Check(name, tested.count_people(rows), next(counts), next(counts), *errors))
    return tuple(checks)


def _all_pairs(faces: LabelledFaces, calibration: Calibration) -> AllPairs:
    return AllPairs.of(faces, calibration.templates(faces.embeddings, sketch=faces.sketch))


def _errors(pairs: AllPairs, chosen: Flags, calibration: Calibration, threshold: float) -> Errors:
    curve = ErrorCurve.of(pairs.scores[chosen & pairs.mated], pairs.scores[chosen & pairs.non_mated])
    if not len(curve.mated):
        return Errors(curve.fmr(threshold), math.nan, math.nan, math.nan)
    cost = math.nan
    if calibration.calibrated:
        cost = cllr(calibration.log10_lr(curve.mated), calibration.log10_lr(curve.non_mated))
    return Errors(curve.fmr(threshold), curve.fnmr(threshold), curve.eer(), cost)
