"""Adding a batch of files' faces, so that adding it again changes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table, select

from vultus.errors import InputError
from vultus.gallery import audit, erasure, queries, rows, schema
from vultus.gallery.database import among, insert_rows, last_id
from vultus.gallery.records import Added, Enrolment, Event, Outcome, Source, State
from vultus.gallery.schema import faces

_FILES = (
    select(faces.c.id, faces.c.subject_id, faces.c.source_id, *queries.SOURCE_COLUMNS)
    .select_from(queries.FACES_WITH_SOURCES)
    .where(among(faces.c.subject_id))
    .order_by(faces.c.id)
)
_ACTIONS = {"added": "enroll", "replaced": "replace", "relabelled": "relabel"}


@dataclass(slots=True)
class EnrolledFile:
    source_id: int
    source: Source
    face_ids: list[int]


def enrolled_files(connection: Connection, subject_ids: Iterable[int]) -> dict[tuple[int, str], EnrolledFile]:
    """Return these subjects' files, by subject id and SHA-256."""
    found: dict[tuple[int, str], EnrolledFile] = {}
    for row in connection.execute(_FILES, {"ids": subject_ids}):
        key = row.subject_id, row.sha256.hex()
        if key not in found:
            found[key] = EnrolledFile(row.source_id, rows.source_from(row), [])
        found[key].face_ids.append(row.id)
    return found


def add(
    connection: Connection,
    state: State,
    enrolments: Sequence[Enrolment],
    *,
    actor: str | None,
    case: str | None,
    as_import: bool,
) -> list[Added]:
    """Store a batch. An import is one audit record; otherwise each file that changed something has its own."""
    _validate(enrolments, state.pack.dimension)
    batch = _Batch(connection, state, enrolments)
    results = [batch.take(enrolment) for enrolment in enrolments]
    if batch.write() or any(result.outcome in _ACTIONS for result in results):
        events = [
            Event(_ACTIONS[result.outcome], [result.subject_id], {"faces": result.face_ids})
            for result in results
            if result.subject_id and result.outcome in _ACTIONS and not (as_import and result.outcome == "added")
        ]
        if as_import and (added := [result for result in results if result.outcome == "added"]):
            subject_ids = sorted({result.subject_id for result in added if result.subject_id})
            events.append(Event("import", subject_ids, {"count": sum(len(one.face_ids) for one in added)}))
        events = events or [Event("relocate", details={"count": len(batch.changed)})]
        audit.append_revision(connection, events, actor=actor, case=case, changed=batch.changed)
    return results


def _validate(enrolments: Sequence[Enrolment], dimension: int) -> None:
    owners, vectors = [], []
    for enrolment in enrolments:
        if not enrolment.subject.strip():
            raise InputError(f"{enrolment.source.name}: the subject's name is empty")
        for face in enrolment.faces:
            if face.embedding.shape != (dimension,):
                raise InputError(
                    f"{enrolment.source.name}: its embedding has {face.embedding.size} values, not {dimension}"
                )
            owners.append(enrolment.source)
            vectors.append(face.embedding)
    if vectors and not (usable := usable_embeddings(np.array(vectors, np.float32))).all():
        raise InputError(f"{owners[usable.argmin()].name}: its embedding is zero or not finite")


def usable_embeddings(embeddings: Any) -> Any:
    """Say which rows have a direction. Any other would score NaN against everyone."""
    lengths = np.einsum("ij,ij->i", embeddings, embeddings)
    return np.isfinite(lengths) & (lengths > 0)


class _Batch:
    """Works out a batch's rows in memory, so that each table is written with one statement."""

    def __init__(self, connection: Connection, state: State, enrolments: Sequence[Enrolment]) -> None:
        self.changed: list[int] = []
        self._connection = connection
        self._last_face = state.last_face
        self._last_subject = last_id(connection, schema.names)
        self._last_source = last_id(connection, schema.sources)
        self._subjects = queries.subject_ids(connection, {rows.stored_name(e.subject) for e in enrolments})
        self._files = enrolled_files(connection, self._subjects.values())
        self._at_path = {(subject_id, file.source.key): sha256 for (subject_id, sha256), file in self._files.items()}
        self._offered = {
            (self._subjects.get(rows.stored_name(enrolment.subject)), enrolment.source.sha256)
            for enrolment in (enrolments if self._files else ())
        }
        self._taken: set[tuple[int, str]] = set()
        self._new: dict[Table, list[tuple[Any, ...]]] = defaultdict(list)
        self._columns: set[str] = set()
        self._removed: list[int] = []
        self._relabelled: list[tuple[int, EnrolledFile]] = []

    def take(self, enrolment: Enrolment) -> Added:
        name, source = rows.stored_name(enrolment.subject), enrolment.source
        subject_id = self._subjects.get(name, 0)
        key = subject_id, source.sha256
        file = self._files.get(key)
        if file is None and not enrolment.faces:
            return Added("absent", subject_id or None, ())
        if file and key in self._taken:
            # A second copy in one batch; its name must not displace the first's on every run.
            replaced = self._remove_earlier_version(subject_id, source)
            return Added("replaced" if replaced else "unchanged", subject_id, tuple(file.face_ids))
        subject_id = subject_id or self._new_subject(name)
        outcome: Outcome
        if file is None:
            file, outcome = self._new_file(subject_id, source, enrolment), "added"
        elif enrolment.replace and enrolment.faces:
            self._removed += file.face_ids
            file, outcome = self._new_file(subject_id, _merged(file.source, source), enrolment), "replaced"
        else:
            outcome = self._relabel(file, _merged(file.source, source))
        if self._remove_earlier_version(subject_id, source):
            outcome = "replaced"
        self._taken.add((subject_id, source.sha256))
        return Added(outcome, subject_id, tuple(file.face_ids))

    def _remove_earlier_version(self, subject_id: int, source: Source) -> bool:
        """Drop what this path held before, unless the batch shows that it has only been renamed."""
        earlier = source.key and self._at_path.pop((subject_id, rows.storable(source.key)), None)
        if not earlier or (subject_id, earlier) in self._offered:
            return False
        self._removed += self._files.pop((subject_id, earlier)).face_ids
        return True

    def _new_subject(self, name: str) -> int:
        self._last_subject += 1
        self._subjects[name] = self._last_subject
        self._new[schema.subjects].append((self._last_subject, rows.name_key(name)))
        self._new[schema.names].append((self._last_subject, name, rows.folded(name)))
        return self._last_subject

    def _new_source(self, source: Source) -> int:
        self._last_source += 1
        self._new[schema.sources].append(rows.source_row(self._last_source, source))
        self._columns.update(source.covariates)
        return self._last_source

    def _new_file(self, subject_id: int, source: Source, enrolment: Enrolment) -> EnrolledFile:
        file = self._files[subject_id, source.sha256] = EnrolledFile(self._new_source(source), source, [])
        for face in enrolment.faces:
            self._last_face += 1
            file.face_ids.append(self._last_face)
            self._new[faces].append((self._last_face, subject_id, file.source_id, None))
            self._new[schema.embeddings].append(rows.embedding_row(self._last_face, face))
            if face.crop:
                self._new[schema.crops].append(rows.crop_row(self._last_face, face.crop))
        return file

    def _relabel(self, file: EnrolledFile, source: Source) -> Outcome:
        earlier = file.source
        if source != earlier:
            earlier_id, file.source_id, file.source = file.source_id, self._new_source(source), source
            self._relabelled.append((earlier_id, file))
        return "unchanged" if replace(source, name=earlier.name, key=earlier.key) == earlier else "relabelled"

    def write(self) -> bool:
        """Write the rows, and say whether there were any."""
        connection = self._connection
        if not (self._new or self._removed):
            return False
        for table in schema.CORE:
            insert_rows(connection, table, self._new.get(table, ()))
        for _, file in self._relabelled:
            connection.execute(faces.update().where(among(faces.c.id, file.face_ids)), {"source_id": file.source_id})
            self.changed += file.face_ids
        erasure.blank(connection, schema.sources, [earlier_id for earlier_id, _ in self._relabelled])
        erasure.adjust_counts(connection, subjects=len(self._new[schema.subjects]), faces=len(self._new[faces]))
        erasure.remove_faces(connection, self._removed)
        self.changed += self._removed
        if self._columns:
            fresh = set(map(rows.storable, self._columns)) - set(connection.scalars(select(schema.label_columns)))
            insert_rows(connection, schema.label_columns, [(column,) for column in sorted(fresh)])
        return True


def _merged(earlier: Source, later: Source) -> Source:
    """Stated labels win and unstated ones stay, so enrolling the bare folder does not undo its manifest."""
    moved = later.key is not None and rows.storable(later.key) != earlier.key
    return Source(
        name=rows.storable(later.name) if moved else earlier.name,
        sha256=earlier.sha256,
        key=rows.storable(later.key) if later.key else earlier.key,
        age=earlier.age if later.age is None else later.age,
        taken=later.taken or earlier.taken,
        covariates={**earlier.covariates, **later.covariates},
    )
