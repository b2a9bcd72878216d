"""Score files that have no header of column names: bob's, pyeer's and matrices, recast as scores tables."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from vultus.arrays import Floats
from vultus.errors import InputError
from vultus.tables.cells import ROW, Table, as_text
from vultus.tables.grid import Grid, grids
from vultus.tables.reader import TableFile, from_frame, from_grid

# By their number of columns: pyeer's, bob.measure's, pyeer's for a CMC, and bob.bio's two.
_COLUMNS = {
    1: ("score",),
    2: ("mated", "score"),
    3: ("probe", "reference", "score"),
    4: ("reference_subject", "probe_subject", "probe", "score"),
    5: ("reference_subject", "reference", "probe_subject", "probe", "score"),
}
_NUMBER = re.compile(r"[+\-−]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?|nan", re.IGNORECASE)
_MOST_HISTOGRAM_SCORES = 100_000_000


def open_foreign(path: Path, ways: list[Grid]) -> TableFile | None:
    """Return a matrix or a file of plain columns, or None if the file is neither."""
    for grid in ways:
        if (header := _matrix_header(grid)) is not None:
            return _matrix(path, grid, header)
    grid, width = _plain_columns(ways)
    start = next((row for row, cells in enumerate(grid.head) if cells and not cells[0].startswith("#")), 0)
    if width in _COLUMNS and _NUMBER.fullmatch(grid.head[start][-1]):
        return from_grid(path, grid, _COLUMNS[width], skip=start)
    return None


def with_impostors(genuine: Path, impostors: Path, *, histogram: bool = False) -> TableFile:
    """Join pyeer's two files. In a histogram, the line n (from 0) counts the impostor scores equal to n."""
    mated = _all_scores(_last_column(genuine))
    non_mated = (_counted_scores if histogram else _all_scores)(_last_column(impostors))
    parts = [
        pl.LazyFrame({"score": mated}).with_columns(mated=True),
        pl.LazyFrame({"score": non_mated}).with_columns(mated=False),
    ]
    return from_frame(str(genuine), pl.concat(parts), genuine.parent)


def with_true_pairs(table: TableFile, true_pairs: Path) -> TableFile:
    """Mark the rows listed in pyeer's file of `query template` pairs as mated, and all others as not."""
    table.require("probe", "reference")
    grid = max(grids(true_pairs), key=lambda grid: sum(len(cells) == 2 for cells in grid.head))
    listed = from_grid(true_pairs, grid, ["probe", "reference"], skip=0).read()
    listed.refuse(listed.text("reference").is_null(), "reference", "names no template")
    mated = _pair_keys(listed).implode()

    def frames(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        for batch in table.batches(["probe", "reference", *(name for name in columns if name != "mated")]):
            yield batch.frame.with_columns(mated=_pair_keys(batch).is_in(mated)).select(ROW, *columns)

    return replace(table, columns=list(dict.fromkeys([*table.columns, "mated"])), frames=frames)


def _pair_keys(rows: Table) -> pl.Series:
    return rows.text("probe") + "\n" + rows.text("reference")


def _all_scores(table: TableFile) -> Floats:
    return np.concatenate([batch.numbers("score").to_numpy() for batch in table.batches()])


def _counted_scores(histogram: TableFile) -> Floats:
    table = histogram.read()
    counts = table.numbers("score")
    table.refuse((counts != counts.abs().floor()).fill_null(True), "score", "is not a count")
    if counts.sum() > _MOST_HISTOGRAM_SCORES:
        raise InputError(f"{table.name}: counts more than {_MOST_HISTOGRAM_SCORES:,} scores")
    return np.repeat(np.arange(len(counts), dtype=np.float64), counts.cast(pl.Int64).to_numpy())


def _plain_columns(ways: list[Grid]) -> tuple[Grid, int]:
    """Return the grid in which most rows end in a number, and those rows' width."""

    def evidence(grid: Grid) -> tuple[int, bool, int]:
        widths = Counter(len(cells) for cells in grid.head if cells and _NUMBER.fullmatch(cells[-1]))
        width, rows = widths.most_common(1)[0] if widths else (0, 0)
        # A comma parts `1,5` from `-1,7`. In `0,5` or `1 0,5` it is decimal, and another grid reads as much.
        labelled = width == 2 and {cells[0] for cells in grid.head if cells} <= {"1", "-1"}
        return rows, grid.separator != "," or labelled, width

    grid = max(ways, key=evidence)
    return grid, evidence(grid)[2]


def _last_column(path: Path) -> TableFile:
    grid, width = _plain_columns(grids(path))
    if not width:
        raise InputError(f"{path}: has no lines that end in a score")
    # A header is passed over, but not a spoilt number.
    start = next(row for row, cells in enumerate(grid.head) if cells and re.search(r"\d|^nan$", cells[-1].lower()))
    return from_grid(path, grid, [""] * (width - 1) + ["score"], skip=start)


def _matrix_header(grid: Grid) -> int | None:
    """Return the row of a matrix's reference subjects. Under it are a probe's subject and scores, row by row."""
    widths = [len(cells) for cells in grid.head]
    if max(widths, default=0) < 3:
        return None
    row = widths.index(max(widths))
    corner, *references = grid.head[row]
    below = [cells for cells in grid.head[row + 1 :] if cells]
    scores = [cell for cells in below[:2] for cell in cells[1:] if cell]
    numeric = 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in scores) > len(scores)
    if not corner:
        return row if numeric and "mated" not in references else None
    # A bob file too starts with a subject that recurs, but further down its first column.
    probes = {cells[0] for cells in below}
    titled = not _NUMBER.fullmatch(corner) and corner not in {*probes, *references}
    return row if titled and all(map(_NUMBER.fullmatch, scores)) and probes & set(references) else None


def _matrix(path: Path, grid: Grid, header: int) -> TableFile:
    references = as_text(pl.Series(grid.head[header][1:]), escaped=True)
    columns = [str(position + 2) for position in range(len(references))]
    if references.has_nulls():
        raise InputError(
            f"{path}: row {header + 1}, column {columns[references.is_null().arg_true()[0]]}: names no subject"
        )
    table = from_grid(path, grid, ["1", *columns], skip=header + 1).read()
    probes = table.text("1")
    table.refuse(probes.is_null(), "1", "names no subject")
    table.refuse_footer("1")
    respelled = _loosely(probes).is_in(_loosely(references).implode()) & ~probes.is_in(references.implode())
    table.refuse(respelled, "1", "differs from a subject in the header only by letter case or leading zeros")
    down, across = np.indices((len(probes), len(references)), np.uint32).reshape(2, -1)
    frame = {
        ROW: table.frame[ROW].gather(down),
        "reference": _numbered(references).cast(pl.Categorical).gather(across),
        "probe": _numbered(probes).cast(pl.Categorical).gather(down),
        "reference_subject": references.cast(pl.Categorical).gather(across),
        "probe_subject": probes.cast(pl.Categorical).gather(down),
        "score": np.column_stack([table.numbers(column).to_numpy() for column in columns]).ravel(),
    }
    return from_frame(str(path), pl.LazyFrame(frame), path.parent)


def _loosely(subjects: pl.Series) -> pl.Series:
    return subjects.str.to_lowercase().str.strip_chars_start("0")


def _numbered(subjects: pl.Series) -> pl.Series:
    """Name the rows or columns of a matrix, where a subject may have several: `a`, `a (2)`."""
    name = pl.col("name")
    count = name.cum_count().over(name)
    numbered = pl.when(count > 1).then(pl.format("{} ({})", name, count)).otherwise(name)
    return subjects.to_frame("name").select(numbered).to_series()
