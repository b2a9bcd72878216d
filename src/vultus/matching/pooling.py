"""Several faces of one person to one template."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.face.record import Face
from vultus.matching.calibration import Calibration
from vultus.matching.projection import unit
from vultus.matching.templates import Templates

UNKNOWN_QUALITY = 50.0
# A face's weight doubles with every so many points of utility.
_DOUBLING = 20.0
_SKETCH_WEIGHT = 0.25


@dataclass(frozen=True, slots=True, eq=False)
class Sightings:
    """Faces as columns: raw `embeddings` (n, d), `quality` (NaN if unknown), `yaw`, and which are sketches."""

    embeddings: Floats
    quality: Floats
    yaw: Floats
    sketch: Flags

    @classmethod
    def of(cls, faces: Sequence[Face]) -> Self:
        return cls(
            np.array([face.embedding for face in faces], np.float32),
            np.array([face.quality for face in faces], float),
            np.array([face.yaw for face in faces], float),
            np.array([face.kind == "sketch" for face in faces], bool),
        )

    @classmethod
    def joined(cls, parts: Sequence["Sightings"]) -> Self:
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __len__(self) -> int:
        return len(self.yaw)

    def __getitem__(self, rows: slice | Integers | Flags | list[int]) -> "Sightings":
        return Sightings(self.embeddings[rows], self.quality[rows], self.yaw[rows], self.sketch[rows])

    @property
    def weights(self) -> Floats:
        """How much each face counts in a pool."""
        quality = np.where(np.isnan(self.quality), UNKNOWN_QUALITY, self.quality)
        return np.asarray(np.exp2((quality - 100) / _DOUBLING) * np.where(self.sketch, _SKETCH_WEIGHT, 1))

    def templates(self, calibration: Calibration) -> Templates:
        """Return a template for each face by itself."""
        return calibration.templates(self.embeddings, sketch=self.sketch)


def pool(
    faces: Sightings,
    calibration: Calibration,
    *,
    starts: Integers | None = None,
    weights: Floats | None = None,
) -> Templates:
    """Return one template for each run of faces that begins at one of `starts`; by default, one for them all."""
    starts = np.zeros(1, int) if starts is None else starts
    if len(starts) == len(faces):
        return faces.templates(calibration)
    weights = faces.weights if weights is None else weights
    if faces.sketch.all() or not faces.sketch.any():
        return _pool_alike(faces, calibration, starts, weights, sketch=bool(faces.sketch[0]))
    # Drawings and photos meet only once each has been adapted.
    shares = [np.where(faces.sketch == sketch, weights, 0) for sketch in (False, True)]
    totals = np.array([np.add.reduceat(share, starts) for share in shares])
    totals /= totals.sum(axis=0)
    # The trace of the other kind keeps a run that lacks this kind from being a zero vector.
    photos, sketches = (
        _pool_alike(faces, calibration, starts, share + 1e-9 * weights, sketch=sketch)
        for share, sketch in zip(shares, (False, True), strict=True)
    )
    vectors = unit(totals[0, :, None] * photos.vectors + totals[1, :, None] * sketches.vectors)
    return Templates(vectors, (totals[0] * photos.terms + totals[1] * sketches.terms).astype(np.float32))


def _pool_alike(
    faces: Sightings, calibration: Calibration, starts: Integers, weights: Floats, *, sketch: bool
) -> Templates:
    sums = np.add.reduceat(unit(faces.embeddings) * weights[:, None], starts)
    photos = np.add.reduceat(weights, starts) ** 2 / np.add.reduceat(weights**2, starts)
    return calibration.templates(sums, sketch=sketch, pooled=photos)
