"""Making one subject of two, inside the caller's transaction."""

from sqlalchemy import Column, Connection, UniqueConstraint, exists

from vultus.gallery import erasure, schema
from vultus.gallery.enrolment import enrolled_files


def merge(connection: Connection, keep: int, absorb: int) -> list[int]:
    """Give everything of `absorb` to `keep`, each file once. Return the faces that were `absorb`'s."""
    files = enrolled_files(connection, [keep, absorb])
    theirs = {sha256: file for (owner, sha256), file in files.items() if owner == absorb}
    for table in schema.metadata.sorted_tables:
        for column in table.columns:
            if column.references(schema.subjects.c.id):
                _repoint(connection, column, keep, absorb)
    repeated = [face for sha256, file in theirs.items() if (keep, sha256) in files for face in file.face_ids]
    erasure.remove_faces(connection, repeated)
    erasure.remove_subjects(connection, [absorb])
    return [face_id for file in theirs.values() for face_id in file.face_ids]


def _repoint(connection: Connection, column: Column[int], keep: int, absorb: int) -> None:
    """Rows that would then repeat a unique key stay with `absorb`, and go when it does."""
    table = column.table
    update = table.update().where(column == absorb).values({column: keep})
    for key in (table.primary_key, *(c for c in table.constraints if isinstance(c, UniqueConstraint))):
        if key.columns.contains_column(column):
            other = table.alias()
            same = (other.c[part.name] == (keep if part is column else part) for part in key.columns)
            update = update.where(~exists().where(*same))
    connection.execute(update)
