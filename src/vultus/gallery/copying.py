"""A whole gallery, as it is at one moment, copied to a new file or database."""

import shutil
from pathlib import Path

from sqlalchemy import Connection, func, select, tuple_

from vultus.gallery import locating, schema
from vultus.gallery.database import Database
from vultus.gallery.locating import Location
from vultus.gallery.sqlite import SQLiteDatabase, derived_folder, new_file
from vultus.progress import Progress

_ROWS_AT_ONCE = 2000


def copy_gallery(source: Database, target: Location, progress: Progress) -> bool:
    """Copy every table while others go on using `source`. Return False if `target` is taken."""
    if isinstance(source, SQLiteDatabase) and not locating.url_of(target):
        with new_file(Path(target).resolve(), str(target)) as made:
            if made:
                progress("Copying", 0, 1)
                with source.connected() as connection:
                    connection.exec_driver_sql("VACUUM INTO ?", (made.path.as_uri(),))
        if made:
            shutil.rmtree(derived_folder(Path(target).resolve()))
        return made is not None
    copied = False

    def fill(into: Connection) -> None:
        nonlocal copied
        with source.reading() as connection:
            _copy_tables(connection, into, progress)
        copied = True

    locating.connect(target, fill).close()
    return copied


def _copy_tables(source: Connection, target: Connection, progress: Progress) -> None:
    tables = schema.metadata.sorted_tables
    for done, table in enumerate(tables):
        progress("Copying", done, len(tables))
        key = tuple_(*table.primary_key)
        # In order of key, since personal rows must be appended; in pages, to bound memory.
        page = select(table).order_by(*table.primary_key).limit(_ROWS_AT_ONCE)
        found = source.execute(page).mappings().all()
        while found:
            target.execute(table.insert(), [dict(row) for row in found])
            last = tuple(found[-1][column] for column in table.primary_key)
            found = source.execute(page.where(key > last)).mappings().all()
        counter = table.autoincrement_column
        if counter is not None and target.dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, counter.name)
            target.execute(select(func.setval(sequence, func.max(counter))))
