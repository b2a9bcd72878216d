"""A manifest: a table with a row for each photo, clip or sketch."""

from datetime import date
from pathlib import Path
from typing import get_args

import polars as pl

from vultus.errors import InputError
from vultus.tables.cells import Table
from vultus.tables.entry import Entry, Eyes, Kind
from vultus.tables.reader import TableSource, open_table

DAYS_A_YEAR = 365.25
_OLDEST = 130
_EYES = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")
_DATES = ("taken", "born")
_KNOWN = ("path", "subject", "collection", "kind", "view", "age", "sex", "group", *_DATES, *_EYES)


def read_manifest(source: TableSource) -> list[Entry]:
    """Return a manifest's rows in order. Paths are relative to its file, or to the working folder.

    Whether the files exist is not checked: a missing one is refused on its own, when it is read.
    """
    opened = open_table(source, known=_KNOWN)
    opened.require("path")
    table = opened.read()
    if not len(table):
        raise InputError(f"{table.name}: lists no files")
    paths = table.paths("path")
    table.refuse(paths.is_null(), "path", "names no file")
    table.refuse_footer("path")
    labels = _labels(table)
    folder = opened.folder or Path()
    entries = []
    for path, eyes, row in zip(paths, _eyes(table), labels.iter_rows(named=True), strict=True):
        subject = row.pop("subject")
        covariates = {column: _spelled(cell) for column, cell in row.items() if cell is not None}
        entries.append(
            Entry(
                name=path,
                media=folder / path.replace("\\", "/"),
                subject=subject,
                collection=row["collection"],
                kind=row["kind"],
                eyes=eyes,
                age=row["age"],
                taken=row["taken"],
                covariates=covariates,
            )
        )
    return entries


def _spelled(cell: str | float | date) -> str:
    return f"{round(cell, 3):g}" if isinstance(cell, float) else str(cell)


def _labels(table: Table) -> pl.DataFrame:
    """Return every column but path and eyes, with dates and age checked and typed."""
    labels = {column: table.text(column) for column in table.columns if column not in ("path", *_EYES)}
    dated = [column for column in _DATES if column in labels]
    labels |= {column: table.dates(column, like=dated) for column in dated}
    if "kind" in labels:
        labels["kind"] = labels["kind"].str.to_lowercase()
        table.refuse(~labels["kind"].is_in(get_args(Kind)), "kind", "is not photo, video or sketch")
    if "age" in labels:
        labels["age"] = table.numbers("age")
        table.refuse(~labels["age"].is_between(0, _OLDEST), "age", f"is not an age from 0 to {_OLDEST} years")
    if len(dated) == len(_DATES):
        age = (labels["taken"] - labels["born"]).dt.total_days() / DAYS_A_YEAR
        table.refuse(age < 0, "taken", "is before the birth date")
        labels["age"] = labels["age"].fill_null(age) if "age" in labels else age
    for column in ("subject", "collection", "kind", "age", "taken"):
        labels.setdefault(column, pl.repeat(None, len(table), eager=True))
    return pl.DataFrame(labels)


def _eyes(table: Table) -> list[Eyes | None]:
    given = {column: table.numbers(column) for column in _EYES if column in table.columns}
    placed = pl.repeat(False, len(table), eager=True)
    for coordinates in given.values():
        placed |= coordinates.is_not_null()
    if not placed.any():
        return [None] * len(table)
    for column in _EYES:
        lacking = placed & given[column].is_null() if column in given else placed
        if lacking.any():
            raise table.error(lacking.arg_true()[0], column, "is missing: give all four eye coordinates or none")
    return [
        None if left_x is None else Eyes((left_x, left_y), (right_x, right_y))
        for left_x, left_y, right_x, right_y in zip(*given.values(), strict=True)
    ]
