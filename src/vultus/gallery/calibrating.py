"""A gallery's own calibration, and the indexes that depend on it."""

import hashlib

from sqlalchemy import Connection

from vultus.gallery.database import Database
from vultus.gallery.index import PREFIX, Index, Scoring
from vultus.gallery.mirror import sweep_files
from vultus.gallery.records import Event
from vultus.gallery.scan_index import ScanIndex
from vultus.gallery.schema import calibrations, gallery


def keep_calibration(connection: Connection, content: bytes | None) -> Event:
    """Store a calibration, or with None go back to the pack's own. Return the event to record."""
    identifier = None if content is None else hashlib.sha256(content).hexdigest()
    connection.execute(calibrations.delete())
    if content is not None:
        connection.execute(calibrations.insert().values(id=1, content=content))
    connection.execute(gallery.update().values(calibration_id=identifier))
    return Event("calibrate", details={"calibration": identifier})


def new_index(database: Database, calibration: Scoring) -> Index:
    if database.folder:
        return ScanIndex(database, calibration)
    from vultus.gallery.vector_index import VectorIndex

    return VectorIndex(database, calibration)


def drop_indexes(database: Database) -> None:
    """Free the room that earlier calibrations' indexes take. Any that is still wanted is built again."""
    if database.folder:
        sweep_files(database, lambda files, _: not files.name.startswith(PREFIX))
        return
    from vultus.gallery.vector_index import drop_all

    with database.connected() as connection:
        drop_all(connection)
