"""The one reader of tables: CSV, TSV, workbooks and Parquet as people save them, pandas and Polars."""

import os
import re
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from vultus.errors import InputError
from vultus.tables.cells import FORMULA, ROW, Table
from vultus.tables.grid import Grid, grids

# A path, a pandas or Polars table, or a result whose `scores` is one. pandas need not be installed.
TableSource: TypeAlias = Any

_BATCH_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class TableFile:
    """A table whose header is known and whose rows are read on demand. `folder` is where its file lies.

    `frames(columns)` yields those columns and the rows' numbers, in at least one piece.
    """

    name: str
    columns: list[str]
    frames: Callable[[Sequence[str]], Iterator[pl.DataFrame]]
    folder: Path | None = None
    separator: str | None = None

    def require(self, *columns: str) -> None:
        for column in columns:
            if column not in self.columns:
                found = ", ".join(name[:30] for name in self.columns[:20]) + (", …" if self.columns[20:] else "")
                raise InputError(f"{self.name}: has no column named {column}; its columns are {found}")

    def renamed(self, names: Mapping[str, str]) -> "TableFile":
        old = {new: name for name, new in names.items()}

        def frames(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
            for frame in self.frames([old.get(column, column) for column in columns]):
                yield frame.rename(names, strict=False)

        return replace(self, columns=[names.get(column, column) for column in self.columns], frames=frames)

    def read(self, columns: Sequence[str] | None = None) -> Table:
        """Return all or some columns, less the rows in which all of those are empty."""
        return Table(self.name, pl.concat(batch.frame for batch in self.batches(columns)), self.separator)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Table]:
        """Yield what `read` returns in pieces, for a table too long to hold as text."""
        wanted = self.columns if columns is None else list(dict.fromkeys(columns))
        self.require(*wanted)
        with _reading(self.name):
            for frame in self.frames(wanted):
                yield self._table(frame)

    def _table(self, frame: pl.DataFrame) -> Table:
        filled = pl.repeat(False, frame.height, eager=True)
        for cells in frame.drop(ROW):
            if filled.all():
                break
            filled |= _filled(cells)
        return Table(self.name, frame if filled.all() else frame.filter(filled), self.separator)


def _filled(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String and cells.null_count() < len(cells):
        return (cells.str.strip_chars_start().str.len_bytes() > 0).fill_null(False)
    return cells.is_not_nan().fill_null(False) if cells.dtype.is_float() else cells.is_not_null()


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{name}: cannot be read as a table: {str(error).splitlines()[0]}") from error


def column_name(header: object) -> str:
    """Return a header as code names it: ` Left eye-X` is `left_eye_x`."""
    unescaped = re.sub(f"^'({FORMULA})", r"\1", str(header).strip())
    return re.sub(r"[\s-]+", "_", unescaped.lower())


def read_table(source: TableSource, *, required: Sequence[str] = (), known: Collection[str] = ()) -> Table:
    """Return a whole table. Its header is the row that holds most of the `required` and `known` names."""
    table = open_table(source, known={*required, *known})
    table.require(*required)
    return table.read()


def open_table(source: TableSource, *, known: Collection[str] = ()) -> TableFile:
    """Find a table's header, as the row that holds most of the `known` names, and read no further."""
    if not isinstance(source, str | os.PathLike):
        return _typed("the table", _in_memory(source), None)
    path = Path(source)
    if path.suffix.lower() == ".parquet":
        with _reading(str(path)):
            return _typed(str(path), pl.scan_parquet(path.absolute(), glob=False), path.parent)
    return under_header(path, grids(path), known)


def under_header(path: Path, ways: list[Grid], known: Collection[str]) -> TableFile:
    """Return the table under the likeliest header in any of the ways to cut a file."""

    candidates = [(likelihood, grid, row) for grid in ways for row, likelihood in _likelihoods(grid, known)]
    if not candidates:
        raise InputError(f"{path}: is empty")
    _, grid, row = max(candidates, key=lambda candidate: candidate[0])
    return from_grid(path, grid, _names(str(path), grid.head[row]), skip=row + 1)


def _likelihoods(grid: Grid, known: Collection[str]) -> Iterator[tuple[int, tuple[int, bool, int]]]:
    """Rank rows as headers. Of rows without a known name, the best is the first as wide as most rows are."""
    rows = {row: cells for row, cells in enumerate(grid.head) if cells}
    usual_width = statistics.mode(map(len, rows.values())) if rows else 0
    for row, cells in rows.items():
        found = len(set(map(column_name, cells)).intersection(known))
        # Names may hold spaces, so spaces part cells only where that shows more of the known names.
        yield row, (found, grid.separator != " ", len(cells) if found else min(len(cells), usual_width))


def from_grid(path: Path, grid: Grid, names: Sequence[str], *, skip: int, ragged: bool = False) -> TableFile:
    """Name a grid's columns, dropping those whose name is empty, and pass over its first `skip` rows."""
    positions = {name: position for position, name in enumerate(names) if name}

    def frames(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        done = 0
        wanted = {str(positions[column]): column for column in columns}
        # If the cell after the last is filled, the row has slipped against the header.
        first, last, beyond = 0, len(names) - 1, len(names)
        checked = [first, last, beyond] if grid.separator == " " else [beyond]
        for cells in grid.read(sorted({*map(int, wanted), *checked})):
            frame = cells.with_row_index(ROW, offset=done + 1).slice(max(skip - done, 0))
            done += cells.height
            slipped = {"more": _filled(frame[str(beyond)])}
            if grid.separator == " " and not ragged:
                # Spaces cannot leave a cell empty.
                slipped["fewer"] = frame[str(first)].is_not_null() & frame[str(last)].is_null()
            for how, rows in slipped.items():
                if rows.any():
                    raise InputError(
                        f"{path}: row {frame[ROW].filter(rows)[0]} has {how} cells than the table has columns"
                    )
            yield frame.select(ROW, *wanted).rename(wanted)

    return TableFile(str(path), list(positions), frames, path.parent, grid.separator)


def _names(table: str, headers: Iterable[object]) -> list[str]:
    names = [column_name(header) for header in headers]
    for name, count in Counter(names).items():
        if name and count > 1:
            raise InputError(f"{table}: has {count} columns named {name}")
    return names


def from_frame(name: str, rows: pl.LazyFrame, folder: Path | None) -> TableFile:
    """Return typed rows as a table. They are numbered from 1, unless they bring their own numbers."""

    def frames(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        chosen = numbered.select(pl.selectors.by_name(ROW, *columns))
        yield pl.DataFrame(schema=chosen.collect_schema())
        yield from chosen.collect_batches(chunk_size=_BATCH_ROWS)

    names = rows.collect_schema().names()
    numbered = rows if ROW in names else rows.with_row_index(ROW, offset=1)
    return TableFile(name, [column for column in names if column != ROW], frames, folder)


def _typed(name: str, rows: pl.LazyFrame, folder: Path | None) -> TableFile:
    names = _names(name, rows.collect_schema().names())
    return from_frame(name, rows.select(pl.nth(index).alias(name) for index, name in enumerate(names) if name), folder)


def _in_memory(source: Any) -> pl.LazyFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy()
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _from_pandas(source).lazy()
    if hasattr(source, "scores"):
        return _in_memory(source.scores)
    raise InputError(f"expected a file or a pandas or Polars table, not {type(source).__name__}")


def _from_pandas(frame: Any) -> pl.DataFrame:
    # polars.from_pandas needs PyArrow for any column of text.
    named_levels = [level for level in frame.index.names if level and level not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    columns = []
    for name, (_, cells) in zip(_names("the table", frame.columns), frame.items(), strict=True):
        values = cells.to_numpy()
        if values.dtype.kind not in "biuf":
            values = cells.astype("string").to_numpy(dtype=object, na_value=None).tolist()
        columns.append(pl.Series(name, values))
    return pl.DataFrame(columns)
