"""What all requests share."""

from dataclasses import replace

from vultus.face.choosing import parse_face_choice
from vultus.server.limits import Limits
from vultus.server.workload import Workload
from vultus.workflows.gallery import Gallery
from vultus.workflows.modelling import Modeller
from vultus.workflows.quality import Assessor


class Service:
    """Keeps the models loaded, and follows an upgrade of the gallery to another pack."""

    def __init__(self, gallery: Gallery, limits: Limits, profile: str) -> None:
        self.gallery = gallery
        self.limits = limits
        self.workload = Workload(limits)
        bound = gallery.session.bound()
        self._loaded = Assessor.create(bound.pack, profile=profile), Modeller(bound.pack)
        # A missing model stops the start, and the first search is as quick as the rest.
        bound.pack.detector.load()
        bound.pack.recogniser.load()
        bound.store.index(bound.calibration).refresh()

    def assessor(self, face: str | None) -> Assessor:
        assessor, _ = self._current()
        return replace(assessor, reader=replace(assessor.reader, face=parse_face_choice(face)))

    def modeller(self) -> Modeller:
        return self._current()[1]

    def _current(self) -> tuple[Assessor, Modeller]:
        (assessor, _), pack = self._loaded, self.gallery.pack
        if assessor.reader.pack.fingerprint != pack.fingerprint:
            self._loaded = Assessor.create(pack, profile=assessor.profile), Modeller(pack)
        return self._loaded
