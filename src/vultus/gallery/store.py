"""An open gallery: its subjects, their faces and its audit log."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

from sqlalchemy import Connection, select

from vultus.errors import GalleryError, InputError
from vultus.gallery import (
    audit,
    enrolment,
    erasure,
    locating,
    merging,
    migrate,
    purging,
    queries,
    rows,
    schema,
)
from vultus.gallery.calibrating import drop_indexes, keep_calibration, new_index
from vultus.gallery.database import among, insert_rows, last_id
from vultus.gallery.index import Index, Scoring, index_name
from vultus.gallery.labels import LabelIndex
from vultus.gallery.locating import Location
from vultus.gallery.records import (
    Added,
    Ages,
    AuditRecord,
    Enrolment,
    Erased,
    Event,
    FaceArrays,
    Labels,
    State,
    StoredFace,
    Subject,
    SubjectPage,
)
from vultus.models.identity import PackIdentity
from vultus.output import plain

__all__ = ["Location", "Store"]


class Store:
    """Safe to share between threads, and to open from many processes. Every change is durable and audited.

    `location` opens the same gallery from another process; it may hold a password, which `name` does not.
    `actor` is who the audit log names, by default the system's user.
    """

    def __init__(self, location: Location, *, pack: PackIdentity | None, create: bool) -> None:
        self.location = locating.absolute(location)
        self.database = locating.connect(location, partial(migrate.start_gallery, pack) if pack and create else None)
        self.name = self.database.name
        self._labels = LabelIndex(self.database)
        self._indexes: dict[str, Index] = {}
        self._lock = threading.Lock()
        try:
            if not migrate.is_current(self.database):
                with self.database.writing() as connection:
                    migrate.run_scripts(connection)
            if pack:
                queries.require_pack(self.name, self.state(), pack.fingerprint)
            # An erasure that was cut short. If it still cannot finish, `check` says so.
            with suppress(GalleryError):
                purging.finish(self.database, patience=0)
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, location: Location, *, pack: PackIdentity | None = None) -> Self:
        """Open a gallery that exists; with `pack`, only one of that pack."""
        return cls(location, pack=pack, create=False)

    @classmethod
    def open_or_create(cls, location: Location, pack: PackIdentity) -> Self:
        return cls(location, pack=pack, create=True)

    @staticmethod
    def exists(location: Location) -> bool:
        """Say whether there is something to open, be it a gallery or not."""
        return locating.exists(location)

    def close(self) -> None:
        with self._lock:
            while self._indexes:
                self._indexes.popitem()[1].close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self.name!r})"

    def state(self) -> State:
        with self.database.connected() as connection:
            return queries.state(connection)

    def calibration(self) -> bytes | None:
        """Return the gallery's own calibration, if it does not use its pack's."""
        with self.database.connected() as connection:
            content: bytes | None = connection.scalar(select(schema.calibrations.c.content))
        return content

    def set_calibration(self, content: bytes | None, *, pack_fingerprint: str, actor: str | None = None) -> None:
        with self.database.writing() as connection:
            self._state_for(connection, pack_fingerprint)
            audit.append_revision(connection, [keep_calibration(connection, content)], actor=actor)
        drop_indexes(self.database)

    def note_pack_location(self, pack: PackIdentity, *, actor: str | None = None) -> None:
        """Remember where the gallery's pack is now."""
        with self.database.writing() as connection:
            if self._state_for(connection, pack.fingerprint).pack != pack:
                connection.execute(schema.gallery.update().values(rows.pack_columns(pack)))
                audit.append(connection, [Event("move_pack", details={"pack": pack.name})], actor=actor)

    def enrolled(self, files: Sequence[tuple[str, str]]) -> list[bool]:
        """Say, for each subject's name and file's SHA-256, whether it is there already."""
        with self.database.reading() as connection:
            ids = queries.subject_ids(connection, {name for name, _ in files})
            known = enrolment.enrolled_files(connection, ids.values())
        return [(ids.get(name), sha256) in known for name, sha256 in files]

    def add(
        self,
        enrolments: Sequence[Enrolment],
        *,
        pack_fingerprint: str,
        actor: str | None = None,
        case: str | None = None,
        as_import: bool = False,
    ) -> list[Added]:
        """Store a batch in one transaction. A file that is there already needs no faces: its labels are updated."""
        with self.database.writing() as connection:
            state = self._state_for(connection, pack_fingerprint)
            return enrolment.add(connection, state, enrolments, actor=actor, case=case, as_import=as_import)

    def attach_assessment(self, face_id: int, assessment: Any) -> None:
        """Keep quality results, as JSON, with a face."""
        with self.database.writing() as connection:
            earlier = self._face_row(connection, face_id).assessment_id
            erasure.blank(connection, schema.assessments, [earlier] if earlier else [])
            new = last_id(connection, schema.assessments) + 1
            insert_rows(connection, schema.assessments, [(new, rows.json_text(plain(assessment)))])
            connection.execute(schema.faces.update().where(schema.faces.c.id == face_id), {"assessment_id": new})

    def subject(self, name: str) -> Subject:
        with self.database.reading() as connection:
            return queries.subject(connection, self.name, name)

    def subject_ids(self, names: Iterable[str]) -> dict[str, int]:
        with self.database.connected() as connection:
            return queries.subject_ids(connection, names)

    def names(self, subject_ids: Iterable[int]) -> dict[int, str]:
        with self.database.connected() as connection:
            return queries.subject_names(connection, subject_ids)

    def subjects(self, search: str = "", offset: int = 0, limit: int | None = None) -> SubjectPage:
        """Return, in order of name, the subjects whose name contains `search`, whatever its case and accents."""
        with self.database.reading() as connection:
            return queries.subject_page(connection, search=search, offset=offset, limit=limit)

    def faces_of(self, subject_ids: Iterable[int], *, crops: bool = False) -> dict[int, list[StoredFace]]:
        with self.database.connected() as connection:
            found = queries.stored_faces(connection, among(schema.faces.c.subject_id, subject_ids), with_crops=crops)
        grouped: dict[int, list[StoredFace]] = {}
        for stored in found:
            grouped.setdefault(stored.subject_id, []).append(stored)
        return grouped

    def faces(self, face_ids: Iterable[int], *, crops: bool = False) -> dict[int, StoredFace]:
        with self.database.connected() as connection:
            found = queries.stored_faces(connection, among(schema.faces.c.id, face_ids), with_crops=crops)
        return {stored.id: stored for stored in found}

    def arrays_of(self, subject_ids: Iterable[int]) -> FaceArrays:
        """Return these subjects' faces as columns, by subject and then by face."""
        with self.database.connected() as connection:
            return queries.face_arrays(connection, subject_ids)

    def index(self, calibration: Scoring) -> Index:
        name = index_name(calibration)
        with self._lock:
            if name not in self._indexes:
                # An index that is no longer used must not keep its deleted files mapped for good.
                self._indexes = dict(list(self._indexes.items())[-1:])
                self._indexes[name] = new_index(self.database, calibration)
            return self._indexes[name]

    def label_columns(self) -> list[str]:
        with self.database.connected() as connection:
            return sorted(connection.scalars(select(schema.label_columns.c.name)))

    def labels(self, column: str) -> Labels:
        return self._labels.labels(column)

    def ages(self) -> Ages:
        return self._labels.ages()

    def record(self, events: Iterable[Event], actor: str | None = None, case: str | None = None) -> None:
        """Add searches, verifications and the like to the audit log."""
        with self.database.writing() as connection:
            audit.append(connection, events, actor=actor, case=case)

    def audit(
        self,
        subject_id: int | None = None,
        case: str | None = None,
        action: str | None = None,
        offset: int = 0,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[AuditRecord]:
        with self.database.connected() as connection:
            return audit.read(
                connection,
                subject_id=subject_id,
                case=case,
                action=action,
                offset=offset,
                limit=limit,
                newest_first=newest_first,
            )

    def erase_subject(self, name: str, actor: str | None = None, case: str | None = None) -> Erased:
        with purging.erasing(self.database) as connection:
            subject_id = queries.subject(connection, self.name, name).id
            return _erase(connection, subject_id, erasure.face_ids_of(connection, subject_id), actor, case)

    def erase_face(self, face_id: int, actor: str | None = None, case: str | None = None) -> Erased:
        """Erase one face, and its subject too if it was their last."""
        with purging.erasing(self.database) as connection:
            return _erase(connection, self._face_row(connection, face_id).subject_id, [face_id], actor, case)

    def merge(self, keep: str, absorb: str, actor: str | None = None, case: str | None = None) -> Subject:
        """Give the faces of `absorb` to `keep`, and erase the name `absorb`."""
        with purging.erasing(self.database) as connection:
            ids = [queries.subject(connection, self.name, name).id for name in (keep, absorb)]
            if ids[0] == ids[1]:
                raise InputError(f"{self.name}: {keep!r} cannot be merged with itself")
            moved = merging.merge(connection, *ids)
            event = Event("merge", ids, {"faces": moved})
            audit.append_revision(connection, [event], actor=actor, case=case, changed=moved)
            return queries.subject(connection, self.name, keep)

    def _state_for(self, connection: Connection, pack_fingerprint: str) -> State:
        state = queries.state(connection)
        queries.require_pack(self.name, state, pack_fingerprint)
        return state

    def _face_row(self, connection: Connection, face_id: int) -> Any:
        found = connection.execute(select(schema.faces).where(among(schema.faces.c.id, [face_id]))).first()
        if found is None:
            raise InputError(f"{self.name}: there is no face {face_id}")
        return found


def _erase(connection: Connection, subject_id: int, face_ids: list[int], actor: str | None, case: str | None) -> Erased:
    gone = bool(erasure.remove_faces(connection, face_ids))
    event = Event("erase", [subject_id], {"faces": face_ids, "subject_gone": gone})
    audit.append_revision(connection, [event], actor=actor, case=case, changed=face_ids)
    return Erased(subject_id, len(face_ids), gone)
