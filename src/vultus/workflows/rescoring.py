"""`search --rescore`: the papers' 3D methods on a shortlist. They rank, and have no known error rate."""

from collections.abc import Sequence

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.face.record import Face
from vultus.matching.parts import EnrolledParts
from vultus.workflows.modelling import Modeller
from vultus.workflows.session import Bound

# Each face is modelled in 3D, so only so many of a subject's are used, the best first.
_FACES_A_SUBJECT = 5
_SUBJECTS_KEPT = 400


class Rescorer:
    """Serves one call's probes, and keeps what it has modelled of the subjects between them."""

    def __init__(self, gallery: Bound, *, by_parts: bool) -> None:
        self._gallery = gallery
        self._score = self._by_parts if by_parts else self._by_corrected_views
        self._modeller = Modeller(gallery.pack)
        self._parts: dict[int, EnrolledParts | None] = {}

    def scores(self, probe: Sequence[Face], subject_ids: Integers) -> Floats:
        """Return each subject's score; NaN where there is nothing to compare, as for a face without a crop."""
        return self._score(_best(probe), subject_ids.tolist())

    def _by_parts(self, probe: list[Face], subject_ids: list[int]) -> Floats:
        if len(self._parts) > _SUBJECTS_KEPT:
            self._parts.clear()
        for subject_id, faces in self._enrolled([one for one in subject_ids if one not in self._parts]).items():
            self._parts[subject_id] = self._modeller.enrol_parts(faces)
        enrolled = [self._parts.get(subject_id) for subject_id in subject_ids]
        return np.asarray(np.fmax.reduce([self._modeller.rank_by_parts(face, enrolled).scores for face in probe]))

    def _by_corrected_views(self, probe: list[Face], subject_ids: list[int]) -> Floats:
        enrolled = self._enrolled(subject_ids)
        owners = np.array([subject_id for subject_id, faces in enrolled.items() for _ in faces])
        faces = [face for some in enrolled.values() for face in some]
        # The mean of a pair's up-to-four scores, and then the subject's best pair.
        by_face = np.nanmean(self._modeller.pair_scores(probe, faces, self._gallery.calibration), axis=(0, 1)).max(0)
        return np.array([np.fmax.reduce(by_face[owners == one], initial=np.nan) for one in subject_ids])

    def _enrolled(self, subject_ids: list[int]) -> dict[int, list[Face]]:
        stored = self._gallery.store.faces_of(subject_ids, crops=True)
        return {subject_id: _best([one.face for one in faces]) for subject_id, faces in stored.items()}


def _best(faces: Sequence[Face]) -> list[Face]:
    return sorted(faces, key=lambda face: -(face.quality or 0))[:_FACES_A_SUBJECT]
