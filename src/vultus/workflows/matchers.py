"""The ways in which `compare` can score a pair of entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import polars as pl

from vultus.arrays import Floats, Integers, Pixels
from vultus.matching.calibration import Calibration
from vultus.matching.collections import Collection, pool_each
from vultus.matching.pair_classifier import PairClassifier
from vultus.matching.templates import Templates
from vultus.workflows.acquire import Acquired
from vultus.workflows.verify import classifier_scores

# Listed pairs are scored in pieces of about this many values.
_VALUES_AT_ONCE = 2**22


class Scale(Protocol):
    """What a matcher's scores mean; NaN where that is not known."""

    def threshold(self, fmr: float) -> float: ...
    def fmr(self, scores: Floats) -> Floats: ...
    def log10_lr(self, scores: Floats) -> Floats: ...


@dataclass(frozen=True, slots=True, eq=False)
class Matcher:
    """`scores` takes two arrays of entries' positions, and gives NaN where a face was not acquired."""

    MEASURES: ClassVar = ("quality", "yaw", "eye_distance")

    name: str
    scale: Scale
    scores: Callable[[Integers, Integers], Floats]
    measures: Sequence[pl.Series]


def measures_of(read: Sequence[Acquired]) -> list[pl.Series]:
    """Return what was measured of each entry's best face."""
    best = [max(one.faces, key=lambda face: face.quality or 0, default=None) for one in read]
    return [
        pl.Series(name, [face and getattr(face, name) for face in best], pl.Float32).round(1)
        for name in Matcher.MEASURES
    ]


def pack_matcher(pack_name: str, calibration: Calibration, read: Sequence[Acquired]) -> Matcher:
    each = [Collection.of([one.faces]) for one in read if one.faces]
    templates = pool_each(each, calibration) if each else Templates(np.zeros((0, 1)), np.zeros(0))
    return template_matcher(f"{pack_name}/{calibration.name}", calibration, templates, read)


def template_matcher(name: str, scale: Scale, acquired: Templates, read: Sequence[Acquired]) -> Matcher:
    """Return the matcher of templates that belong, in order, to those of `read` that have faces."""
    present = np.array([bool(one.faces) for one in read])
    width = acquired.vectors.shape[1]
    templates = Templates(np.zeros((len(read), width), np.float32), np.full(len(read), np.nan, np.float32))
    templates.vectors[present], templates.terms[present] = acquired.vectors, acquired.terms

    def scores(first: Integers, second: Integers) -> Floats:
        rows, columns = slice(first.min(), first.max() + 1), slice(second.min(), second.max() + 1)
        # A block of all pairs nearly fills its rectangle, for which one matrix product is far quicker.
        if (rows.stop - rows.start) * (columns.stop - columns.start) <= 4 * len(first):
            return np.asarray(templates[rows].against(templates[columns])[first - rows.start, second - columns.start])
        step = _VALUES_AT_ONCE // width
        pieces = (slice(start, start + step) for start in range(0, len(first), step))
        return np.concatenate([templates[first[piece]].paired_with(templates[second[piece]]) for piece in pieces])

    return Matcher(name, scale, scores, measures_of(read))


def baseline_matcher(name: str, read: Sequence[Acquired], references: int) -> Matcher:
    """Return PCA or LDA, fitted on the first `references` entries."""
    from vultus.matching.baselines import fit_baseline

    gallery = [one for one in read[:references] if one.faces]
    baseline = fit_baseline(name, _aligned(gallery), [one.entry.subject for one in gallery])
    return template_matcher(baseline.name, Calibration.cosine(""), baseline.templates(_aligned(read)), read)


def classifier_matcher(classifier: PairClassifier, read: Sequence[Acquired]) -> Matcher:
    return Matcher(classifier.name, classifier, classifier_scores(classifier, read), measures_of(read))


def _aligned(read: Sequence[Acquired]) -> list[Pixels]:
    return [face.aligned for one in read for face in one.faces[:1] if face.aligned is not None]
