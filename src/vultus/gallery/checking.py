"""Whether a gallery is whole: its file, its rows, its audit log and its index."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, exists, func, or_, select

from vultus.errors import GalleryError
from vultus.gallery import audit, purging, queries, rows, schema
from vultus.gallery.array_files import ArrayFiles
from vultus.gallery.database import PATIENCE_SECONDS, Database
from vultus.gallery.enrolment import usable_embeddings
from vultus.gallery.index import faces_at_once
from vultus.gallery.mirror import sweep_files
from vultus.gallery.schema import embeddings, faces, gallery, names, sources, subjects
from vultus.progress import Progress

_MOST_LISTED = 20


@dataclass(frozen=True, slots=True)
class Check:
    """`audit_hash` seals the log up to record `audit_records`: keep it elsewhere to prove the log's past."""

    ok: bool
    subjects: int
    faces: int
    audit_records: int
    audit_hash: str
    problems: tuple[str, ...]
    repaired: tuple[str, ...]


def check(database: Database, progress: Progress) -> Check:
    """Look for damage. Only derived files and unfinished erasures are put right."""
    with database.connected() as connection:
        head = connection.execute(select(gallery)).one()
    problems: list[str] = []
    repaired: list[str] = []

    def tidy(database: Database) -> Iterator[str]:
        if head.unpurged:
            purging.finish(database, patience=PATIENCE_SECONDS)
            repaired.append("finished an erasure that had been cut short")
        if sweep_files(database, ArrayFiles.add_up):
            repaired.append("removed a stale or damaged index; the next search builds it again")
        yield from ()

    steps: list[Callable[[Database], Any]] = [
        type(database).damage,
        _loose_ends,
        _bad_values,
        audit.breaks,
        tidy,
    ]
    for done, step in enumerate(steps):
        progress("Checking", done, len(steps))
        try:
            problems += islice(step(database), _MOST_LISTED)
        except GalleryError as error:
            problems.append(str(error).removeprefix(f"{database.name}: "))
    found = tuple(dict.fromkeys(problems))
    return Check(not found, head.subjects, head.faces, head.audit_sequence, head.audit_hash, found, tuple(repaired))


def _filled(table: Table) -> ColumnElement[bool]:
    return or_(*(column.is_not(None) for column in table.columns if not column.primary_key))


def _without(table: Table, *conditions: ColumnElement[bool]) -> Select[Any]:
    return select(func.count()).select_from(table).where(~exists().where(*conditions))


def _loose_ends(database: Database) -> Iterator[str]:
    with database.reading() as connection:
        state = queries.state(connection)
        for table, recorded in ((subjects, state.subjects), (faces, state.faces)):
            if (counted := _count(connection, select(func.count()).select_from(table))) != recorded:
                yield f"{recorded} {table.name} are recorded, but there are {counted}"
        whole = func.length(embeddings.c.embedding) == 4 * state.pack.dimension
        faults = {
            "subjects without a name": _without(subjects, names.c.id == subjects.c.id, names.c.name.is_not(None)),
            "subjects without a face": _without(subjects, faces.c.subject_id == subjects.c.id),
            "faces without an embedding": _without(faces, embeddings.c.id == faces.c.id, whole),
            "faces without a source": _without(faces, sources.c.id == faces.c.source_id, sources.c.sha256.is_not(None)),
        }
        owners = {names: subjects.c.id, sources: faces.c.source_id, schema.assessments: faces.c.assessment_id}
        for table in schema.PERSONAL:
            owner = owners.get(table, faces.c.id)
            # EXCEPT sorts once; NOT IN can take PostgreSQL a pass for each row.
            unowned = select(table.c.id).where(_filled(table)).except_(select(owner)).subquery()
            faults[f"{table.name} that belong to nobody"] = select(func.count()).select_from(unowned)
        for fault, query in faults.items():
            if number := _count(connection, query):
                yield f"{fault}: {number}"


def _count(connection: Connection, query: Select[Any]) -> int:
    return int(connection.execute(query).scalar_one())


def _bad_values(database: Database) -> Iterator[str]:
    """Find embeddings that would score NaN, and names that could not be looked up."""
    with database.connected() as connection:
        state = queries.state(connection)
    dimension = state.pack.dimension
    step = faces_at_once(dimension)
    vectors = select(embeddings.c.id, embeddings.c.embedding).where(
        func.length(embeddings.c.embedding) == 4 * dimension
    )
    named = select(subjects, names.c.name).join(names, names.c.id == subjects.c.id).where(names.c.name.is_not(None))
    # No subject's id is above the last face's.
    for start in range(1, state.last_face + 1, step):
        with database.reading() as connection:
            found = connection.execute(vectors.where(embeddings.c.id.between(start, start + step - 1))).all()
            people = connection.execute(named.where(subjects.c.id.between(start, start + step - 1))).all()
        for place in (~usable_embeddings(rows.matrix_from([row[1] for row in found], dimension))).nonzero()[0]:
            yield f"the embedding of face {found[place][0]} is zero or not finite"
        for subject_id, key, name in people:
            if rows.name_key(name) != key:
                yield f"the name of subject {subject_id} was altered"
