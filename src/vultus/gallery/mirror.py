"""Arrays derived from the store, a row for each face id, that follow every process's changes.

Row `i` belongs to face `i + 1`, and is all zeros if that face is gone. Beside a gallery file the arrays are
files too, mapped into memory and shared between processes. They are never synced for their own sake: a
checksum shows when they must be built again.
"""

import dataclasses
import json
import os
import secrets
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, select

from vultus.arrays import Integers
from vultus.gallery import queries
from vultus.gallery.database import Database, among
from vultus.gallery.folder import locked
from vultus.gallery.records import State
from vultus.gallery.schema import audit_log, changes, faces
from vultus.progress import Progress, silent

Columns: TypeAlias = Mapping[str, NDArray[Any]]
# Given a condition on `faces`, returns the ids of the faces that have a row, and those rows.
Derive: TypeAlias = Callable[[Connection, ColumnElement[bool]], tuple[Integers, Columns]]


@dataclass(frozen=True, slots=True, eq=False)
class Snapshot:
    revision_hash: str
    columns: Columns


@dataclass(slots=True)
class _Header:
    """`widths` are each column's bytes a row, a multiple of four; `build` changes when the files are replaced."""

    build: str
    widths: dict[str, int]
    rows: int = 0
    revision: int = 0
    revision_hash: str = ""
    checksum: int = 0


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
            if not (
                self._snapshot and self._snapshot.revision_hash == state.revision_hash and self._intact()
            ):
                self._snapshot = self._catch_up(progress)
            return self._snapshot

    def _intact(self) -> bool:
        return True

    def _new_header(self) -> _Header:
        return _Header(secrets.token_hex(8), {column: kind.itemsize for column, kind in self._layout.items()})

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
    """The arrays as files in the gallery's folder: NAME.header, and NAME.COLUMN for each column."""

    def _intact(self) -> bool:
        # Reading a mapped file that something has cut short would kill the process.
        return _long_enough(self._stem, self._header)

    @property
    def _stem(self) -> Path:
        assert self._database.folder
        return self._database.folder / self._name

    def _catch_up(self, progress: Progress) -> Snapshot:
        stem = self._stem
        with locked(stem.parent):
            header = _read_header(stem)
            if not (header and self._sound(header)):
                _remove(stem)
                header = self._new_header()
            state, changed = _changes_since(self._database, header)
            if header.revision != state.revision:
                for ids, block in self._blocks(header.rows, state, changed, progress):
                    _write_rows(stem, header, ids, block)
                _advance(header, state)
                _write_header(stem, header)
            self._header = header
            columns = {column: _mapped(stem, header, column, kind) for column, kind in self._layout.items()}
        return Snapshot(state.revision_hash, columns)

    def _sound(self, header: _Header) -> bool:
        if header.widths != self._header.widths or not _long_enough(self._stem, header):
            return False
        if not _same_history(self._database, header):
            return False
        if header.build == self._header.build and header.rows >= self._header.rows:
            return True
        stored = (_mapped(self._stem, header, column, kind) for column, kind in self._layout.items())
        return sum(map(_checksum, stored)) % 2**32 == header.checksum


def mirror(
    database: Database, name: str, layout: Mapping[str, np.dtype[Any]], derive: Derive, *, chunk: int
) -> Mirror:
    return (FileMirror if database.folder else Mirror)(database, name, layout, derive, chunk=chunk)


def purge_files(database: Database, *, drop: str | None = None) -> None:
    """Zero the rows of erased faces in every file, on disk. Files whose names start with `drop` go altogether."""
    if database.folder is None or not database.folder.exists():
        return
    with locked(database.folder):
        for stem in {path.with_name(path.name.partition(".")[0]) for path in database.folder.glob("*.*")}:
            header = None if drop is not None and stem.name.startswith(drop) else _read_header(stem)
            if not (header and _long_enough(stem, header) and _same_history(database, header)):
                _remove(stem)
                continue
            _, changed = _changes_since(database, header)
            with database.connected() as connection:
                alive = connection.scalars(select(faces.c.id).where(among(faces.c.id, changed))).all()
            gone = np.setdiff1d(changed, np.array(alive, np.int64))
            zeros = {
                column: np.zeros((len(gone), width), np.uint8) for column, width in header.widths.items()
            }
            _write_rows(stem, header, gone, zeros)
            _write_header(stem, header)
            for column, width in header.widths.items():
                with _opened(stem, column) as file:
                    # A writer that was killed may have left rows that the header does not count.
                    file.truncate(header.rows * width)
                    os.fsync(file.fileno())


def _same_history(database: Database, header: _Header) -> bool:
    """Say whether the store went through the header's revision, and not a restored or other gallery."""
    with database.connected() as connection:
        sealed = connection.scalar(select(audit_log.c.hash).where(audit_log.c.sequence == header.revision))
    return bool(sealed == header.revision_hash)


def _changes_since(database: Database, header: _Header) -> tuple[State, Integers]:
    with database.reading() as connection:
        state = queries.state(connection)
        later = select(changes.c.face_id).where(changes.c.revision > header.revision)
        changed = (
            connection.scalars(later.where(changes.c.face_id <= header.rows)).all() if header.rows else []
        )
    return state, np.unique(np.array(changed, np.int64))


def _advance(header: _Header, state: State) -> None:
    header.rows, header.revision, header.revision_hash = state.last_face, state.revision, state.revision_hash


def _checksum(values: NDArray[Any]) -> int:
    """A plain sum, because it can be updated row by row and checked at the speed of memory."""
    return int(values.reshape(-1).view(np.uint32).sum(dtype=np.uint32))


def _opened(stem: Path, suffix: str) -> BinaryIO:
    return os.fdopen(os.open(f"{stem}.{suffix}", os.O_RDWR | os.O_CREAT, 0o600), "r+b")


def _mapped(stem: Path, header: _Header, column: str, kind: np.dtype[Any]) -> NDArray[Any]:
    if not header.rows:
        return np.zeros(0, kind)
    return np.asarray(np.memmap(f"{stem}.{column}", kind.base, "r", shape=(header.rows, *kind.shape)))


def _write_rows(stem: Path, header: _Header, ids: Integers, block: Columns) -> None:
    """Write rows that are all known to the header, or all new to it. Not through the map: the disk may be full."""
    if not len(ids):
        return
    runs = np.split(np.arange(len(ids)), np.flatnonzero(np.diff(ids) != 1) + 1)
    for column, width in header.widths.items():
        with _opened(stem, column) as file:
            for run in runs:
                start, values = int(ids[run[0]] - 1) * width, block[column][run[0] : run[-1] + 1]
                if ids[0] <= header.rows:
                    file.seek(start)
                    header.checksum -= _checksum(np.frombuffer(file.read(values.nbytes), np.uint8))
                file.seek(start)
                file.write(values.tobytes())
                header.checksum = (header.checksum + _checksum(values)) % 2**32


def _long_enough(stem: Path, header: _Header) -> bool:
    try:
        return not header.rows or all(
            Path(f"{stem}.{column}").stat().st_size >= header.rows * width
            for column, width in header.widths.items()
        )
    except FileNotFoundError:
        return False


def _read_header(stem: Path) -> _Header | None:
    with suppress(FileNotFoundError, ValueError, TypeError):
        text, _, seal = Path(f"{stem}.header").read_text().partition("\n")
        header = _Header(**json.loads(text))
        return header if seal == _seal(text) else None
    return None


def _seal(text: str) -> str:
    return str(zlib.crc32(text.encode()))


def _write_header(stem: Path, header: _Header) -> None:
    text = json.dumps(dataclasses.asdict(header))
    with _opened(stem, "new") as file:
        file.truncate()
        file.write(f"{text}\n{_seal(text)}".encode())
    Path(f"{stem}.new").replace(f"{stem}.header")


def _remove(stem: Path) -> None:
    for path in stem.parent.glob(f"{stem.name}.*"):
        path.unlink()
