"""Looking after a gallery: showing a subject, checking and backing up."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from vultus.errors import InputError
from vultus.face.record import Box, View
from vultus.gallery import checking, locating
from vultus.gallery.checking import Check
from vultus.gallery.copying import copy_gallery
from vultus.gallery.locating import Location
from vultus.gallery.records import Event, State, StoredFace
from vultus.gallery.store import Store
from vultus.progress import Progress, silent
from vultus.tables.entry import Kind


@dataclass(frozen=True, slots=True)
class ShownFace:
    id: int
    file: str
    sha256: str
    kind: Kind
    view: View
    box: Box
    yaw: float
    eye_distance: float
    quality: float | None
    time: float | None
    age: float | None
    taken: date | None
    covariates: Mapping[str, str]
    assessment: Any


@dataclass(frozen=True, slots=True)
class ShownSubject:
    subject: str
    id: int
    faces: tuple[ShownFace, ...]


def show_subject(store: Store, name: str) -> ShownSubject:
    """Return what the gallery records of a subject, but for embeddings and crops."""
    subject = store.subject(name)
    faces = store.faces_of([subject.id]).get(subject.id, [])
    return ShownSubject(subject.name, subject.id, tuple(map(_shown, faces)))


def _shown(stored: StoredFace) -> ShownFace:
    face, source = stored.face, stored.source
    return ShownFace(
        id=stored.id,
        file=source.name,
        sha256=source.sha256,
        kind=face.kind,
        view=face.view,
        box=face.box,
        yaw=face.yaw,
        eye_distance=face.eye_distance,
        quality=face.quality,
        time=face.time,
        age=source.age,
        taken=source.taken,
        covariates=source.covariates,
        assessment=stored.assessment,
    )


def check_gallery(store: Store, *, progress: Progress = silent) -> Check:
    """Check the file, every row and the audit log's chain; finish any erasure that was cut short."""
    return checking.check(store.database, progress)


def back_up(store: Store, target: Location, *, actor: str | None = None, progress: Progress = silent) -> State:
    """Copy the gallery, as it is at one moment, to a new file or an empty PostgreSQL database.

    The copy is itself a gallery, and is returned as its state.
    """
    if not locating.exists(target):
        store.record([Event("backup")], actor)
        if copy_gallery(store.database, target, progress):
            with Store.open(target) as copy:
                return copy.state()
    shown = "the target database" if locating.url_of(target) else target
    raise InputError(f"{shown}: there is something there already, and a backup never overwrites")
