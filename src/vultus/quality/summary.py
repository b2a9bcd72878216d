"""What a batch of probes measured against their references comes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vultus.errors import Status
from vultus.evaluation.discard import linear_correlation
from vultus.quality.assessment import Assessment
from vultus.quality.reference import CLASSES, MEASURES

_FEWEST_TO_CORRELATE = 3


@dataclass(frozen=True, slots=True)
class ReferenceSummary:
    """`accepted` and `rejected` are the pack's decisions; `undecided` probes had no reference or no calibration.

    `classes` counts the probes of each class. `correlations[measure][matcher]` is Pearson's r with the scores.
    """

    failures_to_acquire: int
    accepted: int
    rejected: int
    undecided: int
    classes: Mapping[str, int]
    correlations: Mapping[str, Mapping[str, float]]


def summarise(photos: Sequence[Assessment], pack_name: str) -> ReferenceSummary:
    compared = [photo for photo in photos if photo.reference]
    decisions = [photo.scores[pack_name].match for photo in compared]
    failures = sum(photo.status is not Status.OK for photo in photos)
    accepted, rejected = decisions.count(True), decisions.count(False)
    labels = [photo.reference.label for photo in photos if photo.reference]
    correlations = {}
    if len(compared) >= _FEWEST_TO_CORRELATE:
        scores = {name: np.array([photo.scores[name].score for photo in compared]) for name in compared[0].scores}
        for measure in (*MEASURES, "overall"):
            values = np.array([getattr(photo.reference, measure) for photo in compared])
            correlations[measure] = {name: linear_correlation(values, scores[name]) for name in scores}
    undecided = len(photos) - failures - accepted - rejected
    classes = {label: labels.count(label) for label in reversed(CLASSES)}
    return ReferenceSummary(failures, accepted, rejected, undecided, classes, correlations)
