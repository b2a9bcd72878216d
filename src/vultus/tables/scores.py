"""A scores table: a row for each comparison, in whichever form it was saved."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from vultus.errors import InputError
from vultus.tables.cells import Table
from vultus.tables.foreign_scores import open_foreign
from vultus.tables.grid import Grid, grids
from vultus.tables.pairs import lfw_grid
from vultus.tables.reader import (
    TableFile,
    TableSource,
    column_name,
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
_MOST_MATCHERS = 50
_LARGEST_SCORE = 1e100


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


def score_values(table: Table) -> pl.Series:
    """Return the scores, refusing the largest floats, which some matchers write for a failure."""
    values = table.numbers("score")
    table.refuse(values.abs() > _LARGEST_SCORE, "score", "is too large: leave the cell empty for a failure")
    return values


def known_truth(table: Table) -> pl.Series:
    """Return `mated`, refusing a row that does not say."""
    truth = mated(table)
    if truth.has_nulls():
        index = truth.is_null().arg_true()[0]
        empty = next((name for name in SUBJECTS if name in table.columns and not table.text(name)[index]), "mated")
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
            parts = [(replace(rows, frame=rows.frame.head(1)).text("matcher")[0] or "", rows) for rows in tables]
        seen.update(name for name, _ in parts)
        if len(seen) > _MOST_MATCHERS:
            raise InputError(f"{table.name}: column matcher names more than {_MOST_MATCHERS} matchers")
        yield from ((name, rows) for name, rows in parts if len(rows))


def _open_text(path: Path) -> TableFile:
    ways = grids(path)
    if not any(_names_scores(grid) for grid in ways):
        if lfw_grid(ways):
            raise InputError(f"{path}: lists pairs without scores: make those with vultus compare --pairs")
        if (foreign := open_foreign(path, ways)) is not None:
            return foreign
    return under_header(path, ways, _KNOWN)


def _names_scores(grid: Grid) -> bool:
    # Cut at spaces, a title or a comment may hold the word too, but is seldom as wide as the row under it.
    return any(
        "score" in map(column_name, cells) and (grid.separator != " " or len(cells) == len(below))
        for cells, below in itertools.pairwise([*grid.head, []])
    )
