"""What a 3D shape adds to matching: pose-corrected faces, and semantic parts. Both need only faces' crops."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.average import load_average_face
from vultus.face.describing import describe
from vultus.face.record import Face
from vultus.face.rendering import render, ssim_quality
from vultus.face.shape import Shot, build_shape, shot_of
from vultus.matching.calibration import Calibration
from vultus.matching.parts import CONFIDENT_GAP, EnrolledParts, PartsMatcher, PartsRanking
from vultus.media.photo import Photo
from vultus.models.mesh import MeshModel
from vultus.models.pack import PackChoice, load_pack
from vultus.models.roles import Detection
from vultus.output import NOT_IN_JSON


@dataclass(frozen=True, slots=True, eq=False)
class Corrected:
    """A face turned to the front.

    `ssim` is its similarity to the average face, which falls as the correction distorts it. `mirrored` is the
    share that was copied from its other side. `face` is the picture embedded, to be scored like any other.
    """

    pixels: Pixels = field(repr=False, metadata=NOT_IN_JSON)
    ssim: float
    mirrored: float
    face: Face = field(repr=False, metadata=NOT_IN_JSON)


class Modeller:
    """Works on faces read with `crop=True`, or taken from a gallery with their crops. Threads may share it."""

    def __init__(self, pack: PackChoice = None) -> None:
        self._pack = load_pack(pack)
        self._mesh = MeshModel()
        self.average = load_average_face()
        self._parts = PartsMatcher(self.average)

    def shot(self, face: Face) -> Shot:
        return shot_of(face, self._mesh, self.average)

    def corrected(self, face: Face) -> Corrected | None:
        """Return a face turned to the front; None for a profile, a sketch, or a face without a crop."""
        if face.crop is None or face.kind == "sketch" or (shot := self.shot(face)).mesh is None:
            return None
        view = render(build_shape([shot], self.average), [shot], self.average)
        found = Detection(np.array([0.0, 0.0, *view.pixels.shape[1::-1]]), view.landmarks, face.confidence)
        embedded = describe(Photo(view.pixels), found, self._pack.recogniser, kind=face.kind, time=face.time)
        ssim = ssim_quality(view, self.average)
        return Corrected(view.pixels, ssim, view.mirrored, replace(embedded, quality=face.quality))

    def pair_scores(self, probes: Sequence[Face], enrolled: Sequence[Face], calibration: Calibration) -> Floats:
        """Return (2, 2, probes, enrolled) scores: the probe original or corrected, then the enrolled face so.

        A score is NaN where a face has no corrected view.
        """
        sides = []
        for faces in (probes, enrolled):
            views = [self.corrected(face) for face in faces]
            both = [*faces, *(view.face if view else face for view, face in zip(views, faces, strict=True))]
            sketch = np.array([face.kind == "sketch" for face in both])
            templates = calibration.templates(np.array([face.embedding for face in both]), sketch=sketch)
            templates.terms[len(faces) :][[view is None for view in views]] = np.nan
            sides.append(templates)
        return sides[0].against(sides[1]).reshape(2, len(probes), 2, len(enrolled)).transpose(0, 2, 1, 3)

    def enrol_parts(self, faces: Sequence[Face]) -> EnrolledParts | None:
        """Return one subject's parts, which serve any number of probes; None if no face of theirs has a crop."""
        shots = [self.shot(face) for face in faces if face.crop]
        return self._parts.enrol(shots) if shots else None

    def rank_by_parts(
        self, probe: Face, subjects: Sequence[EnrolledParts | None], *, gap: float = CONFIDENT_GAP
    ) -> PartsRanking:
        """Compare a probe with each subject by semantic parts. The scores rank; they carry no error rate."""
        return self._parts.rank(self.shot(probe), subjects, gap=gap)
