"""A gallery together with the pack and calibration that go with it."""

import threading
from dataclasses import dataclass, field, replace

import numpy as np

from vultus.errors import GalleryError, InputError
from vultus.face.choosing import parse_face_choice
from vultus.gallery import queries
from vultus.gallery.records import State
from vultus.gallery.store import Location, Store
from vultus.matching.calibration import Calibration, CalibrationChoice, load_calibration
from vultus.matching.margin import margin_for, with_margin
from vultus.matching.pooling import Sightings
from vultus.models.pack import Pack, PackChoice, load_pack
from vultus.quality.utility import Predictor, load_utility
from vultus.workflows.acquire import Reader
from vultus.workflows.narrowing import Exclusions

_FACES_SAMPLED = 300


@dataclass(frozen=True, slots=True)
class Bound:
    """What one operation works with. `state` is the gallery when the operation began."""

    store: Store
    state: State
    pack: Pack
    calibration: Calibration
    predictor: Predictor | None = None
    exclusions: Exclusions = field(default_factory=Exclusions)
    _scales: dict[str, tuple[float, Calibration]] = field(default_factory=dict)

    @property
    def margin(self) -> float:
        """How much higher this gallery's different subjects score than the calibration expects."""
        return self._measured()[0]

    @property
    def scale(self) -> Calibration:
        """What a score means in this gallery: the calibration's rates, moved by the margin."""
        return self._measured()[1]

    def _measured(self) -> tuple[float, Calibration]:
        found = self._scales.get(self.state.revision_hash)
        if found is None:
            ids = np.unique(np.linspace(1, max(self.state.last_face, 1), _FACES_SAMPLED).round().astype(int))
            stored = list(self.store.faces(ids.tolist()).values())
            margin = 0.0
            if stored:
                sample = Sightings.of([one.face for one in stored]).templates(self.calibration)
                margin = margin_for(sample, np.array([one.subject_id for one in stored]), self.calibration)
            found = margin, with_margin(self.calibration, margin)
            self._scales.clear()
            self._scales[self.state.revision_hash] = found
        return found

    def reader(self, face: str | int | None = None, min_quality: float | None = None, *, crop: bool = False) -> Reader:
        return Reader(self.pack, parse_face_choice(face), min_quality, crop=crop, predictor=self.predictor)


class Session:
    """Opens the gallery on first use, and follows another process's change of its pack or calibration."""

    def __init__(self, location: Location, pack: PackChoice = None, calibration: CalibrationChoice = None) -> None:
        self.location = location
        self.asked_pack = None if pack is None else load_pack(pack)
        self._asked_calibration = calibration
        self._store: Store | None = None
        self._bound: Bound | None = None
        self._lock = threading.RLock()

    def store(self, *, create: bool = False) -> Store:
        with self._lock:
            if self._store is None:
                pack = self.asked_pack
                if create and not Store.exists(self.location):
                    pack = self.asked_pack = pack or load_pack()
                    # A missing model or a wrong calibration must not leave an empty gallery behind.
                    pack.detector.load()
                    pack.recogniser.load()
                    load_calibration(pack, self._asked_calibration)
                    self._store = Store.open_or_create(self.location, pack.identity)
                else:
                    self._store = Store.open(self.location, pack=pack.identity if pack else None)
            return self._store

    def bound(self, *, create: bool = False) -> Bound:
        store = self.store(create=create)
        state = store.state()
        with self._lock:
            last = self._bound
            if last and (last.state.pack, last.state.calibration_id) == (state.pack, state.calibration_id):
                return replace(last, state=state)
            pack = self._pack_of(store, state)
            chosen = self._asked_calibration
            if chosen is None and (own := store.calibration()):
                chosen = Calibration.from_bytes(own)
            self._bound = Bound(store, state, pack, load_calibration(pack, chosen), load_utility(pack))
            return self._bound

    def close(self) -> None:
        with self._lock:
            if self._store:
                self._store.close()
            self._store = self._bound = None

    def _pack_of(self, store: Store, state: State) -> Pack:
        if self.asked_pack and self.asked_pack.fingerprint == state.pack.fingerprint:
            return self.asked_pack
        try:
            pack = load_pack(state.pack.location)
        except InputError as error:
            raise GalleryError(f"{store.name}: its pack has moved; give its folder with --pack ({error})") from error
        queries.require_pack(store.name, state, pack.fingerprint)
        return pack
