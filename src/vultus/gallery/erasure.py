"""Taking faces and subjects out of the tables, inside the caller's transaction."""

from collections.abc import Collection

from sqlalchemy import Connection, Table, select

from vultus.gallery import case_traces, schema
from vultus.gallery.database import among
from vultus.gallery.schema import gallery
from vultus.gallery.schema_casework import exhibits


def blank(connection: Connection, table: Table, ids: Collection[int]) -> None:
    """Overwrite rows of a personal table where they lie (see `schema`)."""
    if ids:
        nothing = {column.name: None for column in table.columns if not column.primary_key}
        connection.execute(table.update().where(among(table.c.id, ids)).values(nothing))


def adjust_counts(connection: Connection, *, subjects: int = 0, faces: int = 0) -> None:
    connection.execute(gallery.update().values(subjects=gallery.c.subjects + subjects, faces=gallery.c.faces + faces))


def face_ids_of(connection: Connection, subject_id: int) -> list[int]:
    return list(connection.scalars(select(schema.faces.c.id).where(schema.faces.c.subject_id == subject_id)))


def remove_faces(connection: Connection, face_ids: Collection[int]) -> list[int]:
    """Remove faces, and the files and subjects that they leave empty. Return those subjects."""
    if not face_ids:
        return []
    faces = schema.faces
    gone = connection.execute(select(faces).where(among(faces.c.id, face_ids))).all()
    connection.execute(faces.delete().where(among(faces.c.id, face_ids)))
    owners = {face.subject_id for face in gone}
    left = connection.execute(select(faces).where(among(faces.c.subject_id, owners))).all()
    emptied = owners - {face.subject_id for face in left}
    last_files = {face.source_id for face in gone if face.subject_id in emptied}
    blank(connection, exhibits, case_traces.exhibits_of_files(connection, last_files))
    for table in (schema.embeddings, schema.staged_embeddings, schema.crops):
        blank(connection, table, face_ids)
    blank(connection, schema.assessments, [face.assessment_id for face in gone if face.assessment_id])
    blank(connection, schema.sources, {face.source_id for face in gone} - {face.source_id for face in left})
    adjust_counts(connection, faces=-len(gone))
    remove_subjects(connection, emptied)
    return sorted(emptied)


def remove_subjects(connection: Connection, subject_ids: Collection[int]) -> None:
    """Remove subjects that have no faces."""
    if subject_ids:
        blank(connection, exhibits, case_traces.exhibits_of(connection, subject_ids))
        connection.execute(schema.subjects.delete().where(among(schema.subjects.c.id, subject_ids)))
        blank(connection, schema.names, subject_ids)
        adjust_counts(connection, subjects=-len(subject_ids))
