"""Giving a gallery another calibration, or another pack."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vultus.errors import GalleryError, Refused
from vultus.face.describing import describe
from vultus.face.finding import close_up, find_faces
from vultus.face.geometry import inverse, moved
from vultus.face.record import Face
from vultus.gallery.records import StoredFace
from vultus.gallery.store import Store
from vultus.gallery.upgrading import Staging, uncropped
from vultus.matching.calibration import CalibrationChoice, load_calibration
from vultus.media.photo import read_photo
from vultus.models.pack import PackChoice, load_pack
from vultus.models.roles import Detection
from vultus.progress import Progress, silent
from vultus.workflows.acquire import Reader
from vultus.workflows.parallel import map_in_order
from vultus.workflows.session import Bound

_FACES_AT_ONCE = 256


@dataclass(frozen=True, slots=True)
class Upgraded:
    """`embedded` counts this run's faces: an earlier, interrupted run may have done the rest."""

    pack: str
    calibration: str
    faces: int
    embedded: int = 0
    erased: int = 0


def recalibrate(
    bound: Bound, calibration: CalibrationChoice, *, actor: str | None = None, progress: Progress = silent
) -> Upgraded:
    """Make a calibration the gallery's own, or with None go back to its pack's. No face is embedded again."""
    chosen = load_calibration(bound.pack, calibration)
    content = None if calibration is None else chosen.to_bytes()
    bound.store.set_calibration(content, pack_fingerprint=bound.pack.fingerprint, actor=actor)
    bound.store.index(chosen).refresh(progress)
    return Upgraded(bound.pack.name, chosen.name, bound.state.faces)


def upgrade(
    store: Store,
    pack: PackChoice,
    *,
    calibration: CalibrationChoice = None,
    erase_uncropped: bool = False,
    actor: str | None = None,
    progress: Progress = silent,
) -> Upgraded:
    """Embed every stored crop with another pack. The gallery works meanwhile, and a stopped upgrade resumes."""
    pack, before = load_pack(pack), store.state()
    chosen = load_calibration(pack, calibration)
    if pack.fingerprint == before.pack.fingerprint:
        store.note_pack_location(pack.identity, actor=actor)
        if calibration is not None:
            return recalibrate(Bound(store, before, pack, chosen), chosen, actor=actor, progress=progress)
        return Upgraded(pack.name, "unchanged", before.faces)
    with store.database.connected() as connection:
        uncropped(store.name, connection, allowed=erase_uncropped)
    pack.recogniser.load()
    # Every pack but `classic` has the same detector, whose landmarks need no second look.
    renew = partial(_renewed, Reader(pack), store.name, "classic" in (pack.location, before.pack.location))
    content = None if calibration is None else chosen.to_bytes()
    staging, embedded, erased = Staging(store.database, pack.identity), 0, None
    while erased is None:
        total = embedded + staging.remaining()
        while batch := staging.next_faces(_FACES_AT_ONCE):
            staging.stage(dict(zip((stored.id for stored in batch), map_in_order(renew, batch), strict=True)))
            embedded += len(batch)
            progress("Embedding", embedded, max(total, embedded))
        erased = staging.finish(content, erase_uncropped=erase_uncropped, actor=actor)
    store.index(chosen).refresh(progress)
    return Upgraded(pack.name, chosen.name, store.state().faces, embedded, erased)


def _renewed(reader: Reader, gallery_name: str, detect_again: bool, stored: StoredFace) -> Face:
    old, crop = stored.face, stored.face.crop
    assert crop
    try:
        photo = read_photo(crop.jpeg, f"face {stored.id}")
    except Refused as refusal:
        raise GalleryError(f"{gallery_name}: the crop of {refusal}; erase that face and go on") from None
    landmarks = moved(old.landmarks, crop.transform)
    low, extent = landmarks.min(axis=0), np.ptp(landmarks, axis=0).max()
    found = Detection(np.array([*(low - extent / 2), 2 * extent, 2 * extent]), landmarks, old.confidence)
    if detect_again:
        # Where the new detector sees no face in that place, the stored landmarks serve.
        seen = [face for face in find_faces(photo.pixels, reader.pack.detector) if face.covers(landmarks.mean(axis=0))]
        if seen:
            best = max(seen, key=lambda face: face.confidence)
            found = close_up(photo.pixels, best, reader.pack.detector) or best
    new = describe(photo, found, reader.pack.recogniser, kind=old.kind)
    quality = reader.predictor.predict(new) if reader.predictor else None
    landmarks = moved(found.landmarks, inverse(crop.transform))
    yaw = new.yaw if detect_again else old.yaw
    return replace(old, embedding=new.embedding, quality=quality, landmarks=landmarks, yaw=yaw, crop=None)
