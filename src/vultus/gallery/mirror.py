"""Arrays derived from the store, a row for each face id, that follow every process's changes.

Row `i` belongs to face `i + 1`, and is all zeros if that face is gone. Beside a gallery file the arrays are
files too, mapped into memory and shared between processes.
"""

import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, select

from vultus.arrays import Integers
from vultus.gallery import queries
from vultus.gallery.array_files import ArrayFiles, Columns, Header
from vultus.gallery.database import Database, among
from vultus.gallery.folder import locked
from vultus.gallery.records import State
from vultus.gallery.schema import audit_log, changes, faces
from vultus.progress import Progress, silent

# Given a condition on `faces`, returns the ids of the faces that have a row, and those rows.
Derive: TypeAlias = Callable[[Connection, ColumnElement[bool]], tuple[Integers, Columns]]


@dataclass(frozen=True, slots=True, eq=False)
class Snapshot:
    revision_hash: str
    columns: Columns


class Mirror:
    """The arrays in this process's memory. `layout` gives the type of one row of each column."""

    def __init__(
        self,
        database: Database,
        name: str,
        layout: Mapping[str, np.dtype[Any]],
        derive: Derive,
        *,
        chunk: int,
    ) -> None:
        self._database, self._name, self._layout = database, name, layout
        self._derive, self._chunk = derive, chunk
        self._lock = threading.Lock()
        self._snapshot: Snapshot | None = None
        self._header = self._new_header()

    def at(self, state: State, progress: Progress = silent) -> Snapshot:
        """Return the arrays as of `state` or later."""
        with self._lock:
            if not (self._snapshot and self._snapshot.revision_hash == state.revision_hash and self._intact()):
                self._snapshot = self._catch_up(progress)
            return self._snapshot

    def _intact(self) -> bool:
        return True

    def _new_header(self) -> Header:
        return Header(secrets.token_hex(8), {column: kind.itemsize for column, kind in self._layout.items()})

    def _catch_up(self, progress: Progress) -> Snapshot:
        earlier, self._snapshot = self._snapshot, None
        if not (earlier and _same_history(self._database, self._header)):
            earlier, self._header = None, self._new_header()
        state, changed = _changes_since(self._database, self._header)
        columns = self._zeros(state.last_face)
        for column, values in earlier.columns.items() if earlier else ():
            columns[column][: len(values)] = values
        for ids, block in self._blocks(self._header.rows, state, changed, progress):
            for column, values in block.items():
                columns[column][ids - 1] = values
        _advance(self._header, state)
        return Snapshot(state.revision_hash, columns)

    def _zeros(self, count: int) -> dict[str, NDArray[Any]]:
        return {column: np.zeros(count, kind) for column, kind in self._layout.items()}

    def _blocks(
        self, known: int, state: State, changed: Integers, progress: Progress
    ) -> Iterator[tuple[Integers, Columns]]:
        """Yield the changed rows and then the new ones, each block from a short transaction of its own."""
        for start in range(0, len(changed), self._chunk):
            ids = changed[start : start + self._chunk]
            yield ids, self._block(ids, among(faces.c.id, ids))
        for start in range(known, state.last_face, self._chunk):
            stop = min(start + self._chunk, state.last_face)
            ids = np.arange(start + 1, stop + 1)
            yield ids, self._block(ids, faces.c.id.between(start + 1, stop))
            progress("Indexing", stop - known, state.last_face - known)

    def _block(self, ids: Integers, which: ColumnElement[bool]) -> Columns:
        with self._database.reading() as connection:
            found, derived = self._derive(connection, which)
        block = self._zeros(len(ids))
        for column, values in derived.items():
            block[column][np.searchsorted(ids, found)] = values
        return block


class FileMirror(Mirror):
    """The arrays as files in the gallery's folder."""

    @property
    def _files(self) -> ArrayFiles:
        assert self._database.folder
        return ArrayFiles(self._database.folder, self._name)

    def _intact(self) -> bool:
        # Reading a mapped file that something has cut short would kill the process.
        return self._files.long_enough(self._header)

    def _catch_up(self, progress: Progress) -> Snapshot:
        files = self._files
        with locked(files.folder):
            header = _header_of(self._database, files)
            if not (header and self._sound(header)):
                files.remove()
                header = self._new_header()
            state, changed = _changes_since(self._database, header)
            if header.revision != state.revision:
                for ids, block in self._blocks(header.rows, state, changed, progress):
                    files.write_rows(header, ids, block)
                _advance(header, state)
                files.write_header(header)
            self._header = header
            return Snapshot(state.revision_hash, files.mapped(header, self._layout))

    def _sound(self, header: Header) -> bool:
        checked_before = header.build == self._header.build
        return header.widths == self._header.widths and (checked_before or self._files.add_up(header))


def mirror(database: Database, name: str, layout: Mapping[str, np.dtype[Any]], derive: Derive, *, chunk: int) -> Mirror:
    return (FileMirror if database.folder else Mirror)(database, name, layout, derive, chunk=chunk)


def purge_files(database: Database) -> None:
    """Zero the rows of erased faces in every file."""

    def purge(files: ArrayFiles, header: Header) -> bool:
        _, changed = _changes_since(database, header)
        with database.connected() as connection:
            alive = connection.scalars(select(faces.c.id).where(among(faces.c.id, changed))).all()
        files.wipe_rows(header, np.setdiff1d(changed, np.array(alive, np.int64)))
        return True

    sweep_files(database, purge)


def sweep_files(database: Database, keep: Callable[[ArrayFiles, Header], bool]) -> int:
    """Remove the sets of files that are not this gallery's or that `keep` turns down; return their number."""
    if not (database.folder and database.folder.exists()):
        return 0
    removed = 0
    with locked(database.folder):
        for files in ArrayFiles.all_in(database.folder):
            header = _header_of(database, files)
            if not (header and keep(files, header)):
                files.remove()
                removed += 1
    return removed


def _header_of(database: Database, files: ArrayFiles) -> Header | None:
    header = files.read_header()
    return header if header and _same_history(database, header) else None


def _same_history(database: Database, header: Header) -> bool:
    """Say whether the store went through the header's revision, and not a restored or other gallery."""
    with database.connected() as connection:
        sealed = connection.scalar(select(audit_log.c.hash).where(audit_log.c.sequence == header.revision))
    return bool(sealed == header.revision_hash)


def _changes_since(database: Database, header: Header) -> tuple[State, Integers]:
    with database.reading() as connection:
        state = queries.state(connection)
        later = select(changes.c.face_id).where(changes.c.revision > header.revision)
        changed = connection.scalars(later.where(changes.c.face_id <= header.rows)).all() if header.rows else []
    return state, np.unique(np.array(changed, np.int64))


def _advance(header: Header, state: State) -> None:
    header.rows, header.revision, header.revision_hash = state.last_face, state.revision, state.revision_hash
