"""Eigenfaces (Turk and Pentland, 1991) and Fisherfaces (Belhumeur et al., 1997), as baseline matchers."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vultus.arrays import Floats, Integers, Pixels
from vultus.errors import InputError
from vultus.matching.people import number_people
from vultus.matching.templates import Templates

BASELINES = ("pca", "lda")
LEAST_PEOPLE = 3
_COMPONENTS = 150
# Width and height.
_SIZE = (36, 40)
_TOP, _BOTTOM, _LEFT, _RIGHT = 14, 108, 13, 99
_SHIFTS = ((2, 0), (-2, 0), (0, 2), (0, -2))
# The share of the mean within-person variance that is added in every direction.
_SHRINKAGE = 0.3


@dataclass(frozen=True, slots=True, eq=False)
class Baseline:
    """A matcher whose score is the cosine of two faces in a subspace. It has no calibration."""

    name: str
    mean: Floats
    projection: Floats

    def templates(self, aligned: Sequence[Pixels] | Pixels) -> Templates:
        """Return the templates of aligned 112 × 112 RGB faces."""
        vectors = (_vectors(aligned) - self.mean) @ self.projection
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return Templates(vectors, np.zeros(len(vectors), np.float32))


def fit_baseline(name: str, aligned: Sequence[Pixels] | Pixels, subjects: Sequence[str | None]) -> Baseline:
    """Fit `pca` or `lda` to the references' aligned faces. A face without a subject counts as one person."""
    from sklearn.utils.extmath import randomized_svd

    if name not in BASELINES:
        raise InputError(f"--baseline must be {' or '.join(BASELINES)}, not {name!r}")
    people = number_people(subjects)
    count = len(np.unique(people))
    if count < LEAST_PEOPLE:
        raise InputError(f"{name} is fitted on the references: it needs {LEAST_PEOPLE} people, not {count}")
    vectors = _vectors(aligned)
    mean = vectors.mean(axis=0)
    centred = vectors - mean
    projection = randomized_svd(centred, min(_COMPONENTS, len(vectors) - 1), random_state=0)[2].T
    if name == "lda":
        projection = projection @ _discriminants(aligned, mean, projection, people)
    return Baseline(name, mean, projection.astype(np.float32))


def _discriminants(aligned: Sequence[Pixels] | Pixels, mean: Floats, axes: Floats, people: Integers) -> Floats:
    # A gallery often has one photo a person, so mirrored and shifted copies show how a person varies.
    views = [
        ([face[:, ::-1] for face in aligned], (0, 0)),
        *((aligned, shift) for shift in ((0, 0), *_SHIFTS)),
    ]
    copies = np.array([(_vectors(faces, shift) - mean) @ axes for faces, shift in views], float)
    centres = np.zeros((people.max() + 1, axes.shape[1]))
    np.add.at(centres, people, copies.mean(axis=0))
    centres /= np.bincount(people)[:, None]
    within = (copies - centres[people]).reshape(-1, axes.shape[1])
    spreads, directions = np.linalg.eigh(within.T @ within / len(within))
    whitening = directions / np.sqrt(spreads + _SHRINKAGE * spreads.mean() + 1e-12)
    between = np.linalg.svd((centres - centres.mean(axis=0)) @ whitening, full_matrices=False)[2]
    return np.asarray(whitening @ between[: len(centres) - 1].T)


def _vectors(aligned: Sequence[Pixels] | Pixels, shift: tuple[int, int] = (0, 0)) -> Floats:
    down, across = shift
    vectors = np.empty((len(aligned), _SIZE[0] * _SIZE[1]), np.float32)
    for vector, face in zip(vectors, aligned, strict=True):
        grey = cv2.cvtColor(face[_TOP + down : _BOTTOM + down, _LEFT + across : _RIGHT + across], cv2.COLOR_RGB2GRAY)
        vector[:] = cv2.equalizeHist(cv2.resize(grey, _SIZE, interpolation=cv2.INTER_AREA)).ravel() / 255
    return vectors
