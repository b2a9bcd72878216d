"""After an erasure commits: removing what the files still hold of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, select

from vultus.errors import GalleryError
from vultus.gallery.database import PATIENCE_SECONDS, Database
from vultus.gallery.mirror import purge_files
from vultus.gallery.schema import gallery


@contextmanager
def erasing(database: Database) -> Iterator[Connection]:
    """Like `Database.writing`, but what the block removes has left the gallery's files when it ends."""
    with database.writing() as connection:
        yield connection
        # Committed with the erasure, so that the next process to open the gallery finishes one that was killed.
        connection.execute(gallery.update().values(unpurged=gallery.c.audit_sequence))
    try:
        finish(database, patience=PATIENCE_SECONDS)
    except GalleryError as error:
        raise GalleryError(
            f"{error}. The erasure is recorded, but its bytes are still in the files; `vultus gallery check` "
            "finishes it"
        ) from None


def finish(database: Database, *, patience: float) -> None:
    """Complete any pending erasure, waiting at most `patience` seconds for readers of an older state."""
    with database.connected() as connection:
        pending = connection.scalar(select(gallery.c.unpurged))
    if pending:
        purge_files(database)
        database.purge(patience)
        with database.writing() as connection:
            connection.execute(gallery.update().where(gallery.c.unpurged == pending).values(unpurged=0))
