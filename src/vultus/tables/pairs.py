"""A list of the pairs to compare: LFW's pairs.txt, or a table of reference and probe paths."""

import os
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from vultus.arrays import Integers
from vultus.errors import InputError
from vultus.tables.cells import ROW, Table
from vultus.tables.entry import Entry
from vultus.tables.grid import Grid, grids
from vultus.tables.reader import TableSource, from_grid, read_table


@dataclass(frozen=True, eq=False)
class Pairs:
    """Positions in the lists of references and probes. `labels` has a row a pair: `fold` and `mated`, if given."""

    references: Integers
    probes: Integers
    labels: pl.DataFrame


def read_pairs(source: TableSource, references: Sequence[Entry], probes: Sequence[Entry]) -> Pairs:
    """Return the listed pairs. A photo is named by its path as its source gives it, or by a unique file name."""
    table = _read_lfw(source) or read_table(source, required=("reference", "probe"), known=("fold", "mated"))
    if not len(table):
        raise InputError(f"{table.name}: lists no pairs")
    labels = [table.text("fold")] if "fold" in table.columns else []
    labels += [table.booleans("mated")] if "mated" in table.columns else []
    return Pairs(_positions(table, "reference", references), _positions(table, "probe", probes), pl.DataFrame(labels))


def lfw_grid(ways: list[Grid]) -> Grid | None:
    """Return the way to cut a file that shows LFW's form: the sizes, then `name i j` or `name i name j`."""
    for grid in ways:
        rows = [cells for cells in grid.head if cells]
        if len(rows) > 1 and len(rows[0]) <= 2 and all(cell.isdecimal() for cell in rows[0]):
            first = rows[1]
            if len(first) in (3, 4) and first[1].isdecimal() and first[-1].isdecimal():
                return grid
    return None


def _read_lfw(source: TableSource) -> Table | None:
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() == ".parquet":
        return None
    grid = lfw_grid(grids(Path(source)))
    if grid is None:
        return None
    start, sizes = next((row, cells) for row, cells in enumerate(grid.head) if cells)
    folds, size = (1, int(sizes[0])) if len(sizes) == 1 else map(int, sizes)
    table = from_grid(Path(source), grid, ["1", "2", "3", "4"], skip=start + 1, ragged=True).read()
    if len(table) != 2 * folds * size:
        raise InputError(f"{table.name}: its first row promises {2 * folds * size} pairs, but {len(table)} follow")
    name, number, third, fourth = (table.text(column) for column in table.columns)
    mated = fourth.is_null()
    pairs = {
        ROW: table.frame[ROW],
        "reference": name + "_" + number.str.zfill(4),
        "probe": name.zip_with(mated, third) + "_" + third.zip_with(mated, fourth).str.zfill(4),
        "mated": mated,
    }
    if folds > 1:
        pairs["fold"] = pl.Series(np.arange(len(table)) // (2 * size) + 1)
    return replace(table, frame=pl.DataFrame(pairs))


def _positions(table: Table, column: str, entries: Sequence[Entry]) -> Integers:
    paths = {_plain(entry.name): position for position, entry in enumerate(entries)}
    short = [(name, position) for path, position in paths.items() for name in _short_names(path)]
    uses = Counter(name for name, _ in short)
    known = {name: position for name, position in short if uses[name] == 1} | paths
    found = pl.Series([name and known.get(_plain(name)) for name in table.paths(column)], dtype=pl.Int64)
    table.refuse(found.is_null(), column, "does not name exactly one of the source's files")
    return found.to_numpy()


def _plain(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(path.replace("\\", "/")))


def _short_names(path: str) -> set[str]:
    """Return a path's tails and its stem: a/b.jpg is also b.jpg and b."""
    parts = path.split("/")
    return {"/".join(parts[start:]) for start in range(1, len(parts))} | {posixpath.splitext(parts[-1])[0]}
