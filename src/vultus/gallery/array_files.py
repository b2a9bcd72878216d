"""A set of arrays on disk: NAME.header, and NAME.COLUMN for each column, with a row for each face id.

Nothing here is synced for its own sake, since the store can rebuild it: a checksum shows when it must.
Callers hold the folder's lock.
"""

import dataclasses
import json
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vultus.arrays import Integers

Columns: TypeAlias = Mapping[str, NDArray[Any]]


@dataclass(slots=True)
class Header:
    """`widths` are each column's bytes a row, in fours. `build` changes when the files are replaced."""

    build: str
    widths: dict[str, int]
    rows: int = 0
    revision: int = 0
    revision_hash: str = ""
    checksum: int = 0


@dataclass(frozen=True, slots=True)
class ArrayFiles:
    folder: Path
    name: str

    @staticmethod
    def all_in(folder: Path) -> list["ArrayFiles"]:
        names = {path.name.partition(".")[0] for path in folder.glob("[!.]*.*")}
        return [ArrayFiles(folder, name) for name in sorted(names)]

    def read_header(self) -> Header | None:
        """Return the header, unless it is missing or damaged or the columns are shorter than it says."""
        try:
            text, _, seal = self._path("header").read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        header = Header(**json.loads(text)) if seal == _seal(text) else None
        return header if header and self.long_enough(header) else None

    def write_header(self, header: Header) -> None:
        text = json.dumps(dataclasses.asdict(header)).encode()
        with self._opened("new") as file:
            file.truncate()
            file.write(text + b"\n" + _seal(text))
        self._path("new").replace(self._path("header"))

    def long_enough(self, header: Header) -> bool:
        sizes = ((self._path(column).stat().st_size, width) for column, width in header.widths.items())
        try:
            return not header.rows or all(size >= header.rows * width for size, width in sizes)
        except FileNotFoundError:
            return False

    def add_up(self, header: Header) -> bool:
        as_bytes = {column: np.dtype((np.uint8, (width,))) for column, width in header.widths.items()}
        return sum(map(_checksum, self.mapped(header, as_bytes).values())) % 2**32 == header.checksum

    def mapped(self, header: Header, layout: Mapping[str, np.dtype[Any]]) -> Columns:
        if not header.rows:
            return {column: np.zeros(0, kind) for column, kind in layout.items()}
        return {
            column: np.asarray(np.memmap(self._path(column), kind.base, "r", shape=(header.rows, *kind.shape)))
            for column, kind in layout.items()
        }

    def write_rows(self, header: Header, ids: Integers, block: Columns) -> None:
        """Write rows, in order of id, that are all known to the header or all new to it.

        Writing through a map would be shorter, but on a full disk it kills the process.
        """
        runs = np.split(np.arange(len(ids)), np.flatnonzero(np.diff(ids) != 1) + 1) if len(ids) else []
        for column, width in header.widths.items():
            with self._opened(column) as file:
                for run in runs:
                    start, values = int(ids[run[0]] - 1) * width, block[column][run[0] : run[-1] + 1]
                    if ids[0] <= header.rows:
                        file.seek(start)
                        header.checksum -= _checksum(np.frombuffer(file.read(values.nbytes), np.uint8))
                    file.seek(start)
                    file.write(values.tobytes())
                    header.checksum = (header.checksum + _checksum(values)) % 2**32

    def wipe_rows(self, header: Header, ids: Integers) -> None:
        """Zero rows durably, and cut off any that a killed writer left past the end."""
        zeros = {column: np.zeros((len(ids), width), np.uint8) for column, width in header.widths.items()}
        self.write_rows(header, ids, zeros)
        self.write_header(header)
        for column, width in header.widths.items():
            with self._opened(column) as file:
                file.truncate(header.rows * width)
                os.fsync(file.fileno())

    def remove(self) -> None:
        for path in self.folder.glob(f"{self.name}.*"):
            path.unlink()

    def _path(self, suffix: str) -> Path:
        return self.folder / f"{self.name}.{suffix}"

    def _opened(self, suffix: str) -> BinaryIO:
        return os.fdopen(os.open(self._path(suffix), os.O_RDWR | os.O_CREAT, 0o600), "r+b")


def _checksum(values: NDArray[Any]) -> int:
    """A plain sum, because it can be updated row by row and checked at the speed of memory."""
    return int(values.reshape(-1).view(np.uint32).sum(dtype=np.uint32))


def _seal(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)
