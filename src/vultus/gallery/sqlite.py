"""A gallery in one SQLite file."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine

from vultus.errors import GalleryError
from vultus.gallery import migrate
from vultus.gallery.array_files import ArrayFiles
from vultus.gallery.database import PATIENCE_SECONDS, Database, Fill
from vultus.gallery.folder import locked
from vultus.output import atomic_path

APPLICATION_ID = int.from_bytes(b"vult")
_SETTINGS = """
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA synchronous = FULL;
PRAGMA temp_store = MEMORY;
PRAGMA trusted_schema = OFF;
PRAGMA cache_size = -16000;
PRAGMA journal_size_limit = 67108864;
"""
_CAUSES = {
    sqlite3.SQLITE_NOTADB: "not a vultus gallery",
    sqlite3.SQLITE_CORRUPT: "the file is damaged; restore it from a backup",
    sqlite3.SQLITE_FULL: "the disk is full; nothing that was reported as done is lost",
    sqlite3.SQLITE_IOERR: "the disk cannot be read or written (is it full?); nothing reported as done is lost",
    sqlite3.SQLITE_BUSY: f"another program has kept it locked for {PATIENCE_SECONDS} s",
    sqlite3.SQLITE_READONLY: "the file and its folder must be writable, since every use is audited",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: the file and its folder must be readable and writable",
}


class SQLiteDatabase(Database):
    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=QueuePool, max_overflow=-1, hide_parameters=True
        )
        super().__init__(engine, name, derived_folder(path))

    def _connect(self) -> sqlite3.Connection:
        # mode=rw never creates a file.
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw",
            uri=True,
            timeout=PATIENCE_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            connection.executescript(_SETTINGS)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def _begin_writing(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def explain(self, error: BaseException) -> str:
        return _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, str(error))

    def purge(self, patience: float) -> None:
        """Overwrite the file's old pages with the log's new ones, and empty the log."""
        deadline = time.monotonic() + patience
        with self.connected() as connection:
            # A checkpoint that waits holds up every writer, so wait in short turns.
            connection.exec_driver_sql("PRAGMA busy_timeout = 250")
            try:
                while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                    if time.monotonic() > deadline:
                        raise GalleryError(f"{self.name}: another program is still reading an older state")
                    time.sleep(0.1)
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {PATIENCE_SECONDS * 1000}")

    def damage(self) -> list[str]:
        with self.reading() as connection:
            found = [line for (line,) in connection.exec_driver_sql("PRAGMA integrity_check") if line != "ok"]
            orphans = {(row.table, row.parent) for row in connection.exec_driver_sql("PRAGMA foreign_key_check")}
        return found + [f"rows of {table} refer to missing {parent}" for table, parent in sorted(orphans)]

    def is_gallery(self) -> bool:
        with self.connected() as connection:
            return bool(connection.exec_driver_sql("PRAGMA application_id").scalar() == APPLICATION_ID)

    def use_log(self) -> None:
        """Switch a new file to write-ahead logging, under which readers and a writer do not block each other."""
        with self.connected() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def derived_folder(path: Path) -> Path:
    return path.with_name(f"{path.name}-index")


def open_file(name: str, fill_if_new: Fill | None) -> SQLiteDatabase:
    path = Path(name).resolve()
    if fill_if_new and not path.exists():
        _create(path, name, fill_if_new)
    if not path.is_file():
        raise GalleryError(f"{name}: {'not a vultus gallery' if path.exists() else 'no such gallery'}")
    database = SQLiteDatabase(path, name)
    try:
        if not database.is_gallery():
            raise GalleryError(f"{name}: not a vultus gallery")
    except GalleryError:
        database.close()
        raise
    return database


@contextmanager
def new_file(path: Path, name: str) -> Iterator[SQLiteDatabase | None]:
    """Yield an empty database that takes the place of `path` when the block ends, or None if `path` exists.

    Nobody can open half a gallery, and of two processes that create one at once, one does.
    """
    if not path.parent.is_dir():
        raise GalleryError(f"{name}: cannot be created: its folder does not exist")
    with locked(derived_folder(path)):
        if path.exists():
            yield None
            return
        # SQLite would replay the log that a deleted gallery left behind into the new file.
        for suffix in ("-wal", "-shm"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        for files in ArrayFiles.all_in(derived_folder(path)):
            files.remove()
        try:
            with atomic_path(path) as scratch, closing(SQLiteDatabase(scratch, name)) as database:
                yield database
                database.use_log()
        except BaseException:
            shutil.rmtree(derived_folder(path), ignore_errors=True)
            raise
    if os.name == "posix":
        # The new name is durable only once its folder is.
        handle = os.open(path.parent, os.O_RDONLY)
        os.fsync(handle)
        os.close(handle)


def _create(path: Path, name: str, fill: Fill) -> None:
    with new_file(path, name) as database:
        if database:
            with database.writing() as connection:
                connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
                migrate.create_tables(connection)
                fill(connection)
