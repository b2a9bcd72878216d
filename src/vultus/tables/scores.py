"""A scores table, and the other tools' score files recast as one."""

import os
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
from vultus.tables.pairs import lfw_grid
from vultus.tables.reader import (
    TableFile,
    TableSource,
    column_name,
    from_frame,
    from_grid,
    open_table,
    under_header,
)

SUBJECTS = ("reference_subject", "probe_subject")
_BOB_CSV = {
    "bio_ref_subject_id": "reference_subject",
    "probe_subject_id": "probe_subject",
    "probe_key": "probe",
    "bio_ref_template_id": "reference",
    "bio_ref_key": "reference",
}
_KNOWN = {"score", "mated", "reference", "probe", "matcher", "subject", "elapsed", *SUBJECTS, *_BOB_CSV}
# Files without a header, by their number of columns: bob.measure's, pyeer's for CMC, and bob.bio's two.
_HEADERLESS = {
    2: ("mated", "score"),
    3: ("probe", "reference", "score"),
    4: ("reference_subject", "probe_subject", "probe", "score"),
    5: ("reference_subject", "reference", "probe_subject", "probe", "score"),
}
_NUMBER = re.compile(r"[+\-−]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?|nan", re.IGNORECASE)
_MOST_MATCHERS = 50
_MOST_HISTOGRAM_SCORES = 200_000_000


def open_scores(source: TableSource) -> TableFile:
    """Open any form of scores as a table with a `score` column and, where it has them, our other columns."""
    if isinstance(source, TableFile):
        return source
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() == ".parquet":
        table = open_table(source)
    else:
        table = _open_text(Path(source))
    for theirs in table.columns:
        ours = _BOB_CSV.get(theirs, re.sub("^bio_ref_", "reference_", theirs))
        if ours not in table.columns:
            table = table.renamed({theirs: ours})
    table.require("score")
    return table


def truth_columns(table: TableFile) -> list[str]:
    """Return the columns that `mated` reads, refusing a table that has none."""
    columns = [column for column in ("mated", *SUBJECTS) if column in table.columns]
    if "mated" not in columns and len(columns) < len(SUBJECTS):
        raise InputError(
            f"{table.name}: does not say which pairs show one person: it needs a column mated, or columns "
            "reference_subject and probe_subject (for pyeer's files, give --impostors or --true-pairs)"
        )
    return columns


def mated(table: Table) -> pl.Series:
    """Return the truth of each row: its `mated` cell, or else whether its subjects are equal. Null if unknown."""
    truth = table.booleans("mated") if "mated" in table.columns else None
    if set(SUBJECTS) <= set(table.columns) and (truth is None or truth.has_nulls()):
        same = table.text(SUBJECTS[0]) == table.text(SUBJECTS[1])
        return same if truth is None else truth.fill_null(same)
    return pl.repeat(None, len(table), dtype=pl.Boolean, eager=True) if truth is None else truth


def known_truth(table: Table) -> pl.Series:
    """Return `mated`, refusing a row that does not say."""
    truth = mated(table)
    if truth.has_nulls():
        index = truth.is_null().arg_true()[0]
        empty = next(
            (name for name in SUBJECTS if name in table.columns and not table.text(name)[index]), "mated"
        )
        raise table.error(index, empty, "is empty, so it is not known whether the pair shows one person")
    return truth


def matcher_batches(table: TableFile, columns: Sequence[str]) -> Iterator[tuple[str, Table]]:
    """Yield batches that each hold one matcher's rows, with its name: "" where the table gives none."""
    seen: set[str] = set()
    for batch in table.batches(columns):
        if "matcher" not in batch.columns:
            parts = [("", batch)]
        else:
            cells = batch.frame["matcher"]
            alone = cells.eq_missing(cells.head(1)).all()
            frames = [batch.frame] if alone else batch.frame.partition_by("matcher")
            tables = (replace(batch, frame=frame) for frame in frames if frame.height)
            parts = [
                (replace(rows, frame=rows.frame.head(1)).text("matcher")[0] or "", rows) for rows in tables
            ]
        seen.update(name for name, _ in parts)
        if len(seen) > _MOST_MATCHERS:
            raise InputError(f"{table.name}: column matcher names more than {_MOST_MATCHERS} matchers")
        yield from ((name, rows) for name, rows in parts if len(rows))


def with_impostors(genuine: Path, impostors: Path, *, histogram: bool = False) -> TableFile:
    """Join pyeer's two files. In a histogram, the line n (from 0) counts the impostor scores equal to n."""
    non_mated = _last_column(impostors)
    if histogram:
        table = non_mated.read()
        counts = table.numbers("score")
        table.refuse((counts != counts.abs().floor()).fill_null(True), "score", "is not a count")
        if counts.sum() > _MOST_HISTOGRAM_SCORES:
            raise InputError(f"{impostors}: counts more than {_MOST_HISTOGRAM_SCORES:,} scores")
        scores = np.repeat(np.arange(len(counts), dtype=np.float64), counts.cast(pl.Int64).to_numpy())
    else:
        scores = _all_scores(non_mated)
    parts = [
        pl.LazyFrame({"score": part}).with_columns(mated=truth)
        for part, truth in ((_all_scores(_last_column(genuine)), True), (scores, False))
    ]
    return from_frame(str(genuine), pl.concat(parts), genuine.parent)


def with_true_pairs(table: TableFile, true_pairs: Path) -> TableFile:
    """Mark the rows listed in pyeer's file of `query template` pairs as mated, and all others as not."""
    table.require("probe", "reference")
    grid = max(grids(true_pairs), key=lambda grid: sum(len(cells) == 2 for cells in grid.head))
    listed = from_grid(true_pairs, grid, ["probe", "reference"], skip=0).read()
    listed.refuse(listed.paths("reference").is_null(), "reference", "names no template")

    def keys(rows: Table) -> pl.Series:
        return rows.text("probe") + "\n" + rows.text("reference")

    def frames(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        for batch in table.batches(
            ["probe", "reference", *(column for column in columns if column != "mated")]
        ):
            yield batch.frame.with_columns(mated=keys(batch).is_in(keys(listed).implode())).select(
                ROW, *columns
            )

    return replace(table, columns=list(dict.fromkeys([*table.columns, "mated"])), frames=frames)


def _all_scores(table: TableFile) -> Floats:
    return np.concatenate([np.empty(0), *(batch.numbers("score").to_numpy() for batch in table.batches())])


def _open_text(path: Path) -> TableFile:
    ways = grids(path)
    if not any(
        column_name(cell) in _KNOWN
        for grid in ways
        if grid.separator != " "
        for row in grid.head
        for cell in row
    ):
        if lfw_grid(ways):
            raise InputError(f"{path}: lists pairs without scores: make those with vultus compare --pairs")
        for grid in ways:
            if (matrix := _matrix(path, grid)) is not None:
                return matrix
        grid, width, start = _headerless(ways)
        if width == 1:
            return from_grid(path, grid, ["score"], skip=start)
        if width in _HEADERLESS and start == _first_filled(grid):
            return from_grid(path, grid, _HEADERLESS[width], skip=start)
    return under_header(path, ways, _KNOWN)


def _first_filled(grid: Grid) -> int:
    return next((row for row, cells in enumerate(grid.head) if cells and not cells[0].startswith("#")), 0)


def _headerless(ways: list[Grid]) -> tuple[Grid, int, int]:
    """Return the grid in which most rows end in a number, those rows' width, and the first of them."""

    def evidence(grid: Grid) -> tuple[int, int, int]:
        widths = Counter(len(cells) for cells in grid.head if cells and _NUMBER.fullmatch(cells[-1]))
        width, rows = widths.most_common(1)[0] if widths else (0, 0)
        # A comma parts `1,0.5` and `-1,7`; `0,5` or `1 0,5` has a decimal comma, and another grid reads it as well.
        labelled = width == 2 and {cells[0] for cells in grid.head if cells} <= {"1", "-1"}
        return rows, grid.separator != "," or labelled, width

    grid = max(ways, key=evidence)
    width = evidence(grid)[2]
    rows = (
        row
        for row, cells in enumerate(grid.head)
        if cells and len(cells) == width and _NUMBER.fullmatch(cells[-1])
    )
    return grid, width, next(rows, 0)


def _last_column(path: Path) -> TableFile:
    grid, width, start = _headerless(grids(path))
    if not width:
        raise InputError(f"{path}: has no lines that end in a score")
    return from_grid(path, grid, [""] * (width - 1) + ["score"], skip=start)


def _matrix(path: Path, grid: Grid) -> TableFile | None:
    """Recast a matrix: a header of reference subjects, then rows of a probe's subject and its scores."""
    width = max(map(len, grid.head), default=0)
    rows = [row for row, cells in enumerate(grid.head) if len(cells) == width]
    if width < 3 or len(rows) < 2:
        return None
    header, below = grid.head[rows[0]], [grid.head[row] for row in rows[1:]]
    numeric = all(not cell or _NUMBER.fullmatch(cell) for cell in below[0][1:])
    # bob's files may be all numbers too, but their first row has no corner and looks like the rows under it.
    if not numeric or (
        _NUMBER.fullmatch(header[0]) or (width <= 5 and header[0] and _NUMBER.fullmatch(header[-1]))
    ):
        return None
    if header[0] and not {cells[0] for cells in below} & set(header[1:]):
        return None
    names = ["probe_subject", *(f"{column + 2}" for column in range(width - 1))]
    table = from_grid(path, grid, names, skip=rows[0] + 1).read()
    references, probes = as_text(pl.Series(header[1:]), escaped=True), table.text("probe_subject")
    across, down = np.tile(np.arange(width - 1), len(table)), np.repeat(np.arange(len(table)), width - 1)
    frame = {
        ROW: table.frame[ROW].gather(down),
        "reference": _numbered(references).cast(pl.Categorical).gather(across),
        "probe": _numbered(probes).cast(pl.Categorical).gather(down),
        "reference_subject": references.cast(pl.Categorical).gather(across),
        "probe_subject": probes.cast(pl.Categorical).gather(down),
        "score": np.column_stack([table.numbers(column).to_numpy() for column in names[1:]]).ravel(),
    }
    return from_frame(str(path), pl.LazyFrame(frame), path.parent)


def _numbered(subjects: pl.Series) -> pl.Series:
    """Name the rows or columns of a matrix, where a subject may have several: `a`, `a (2)`."""
    name = pl.col("name")
    count = name.cum_count().over(name)
    numbered = pl.when(count > 1).then(pl.format("{} ({})", name, count)).otherwise(name)
    return subjects.to_frame("name").select(numbered).to_series()
