"""A text file or workbook as a grid of text cells, before anything is known of its header."""

import csv
import io
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from vultus.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SEPARATORS = (",", ";", "\t", "|", " ")
_BLOCK_BYTES = 1 << 23
_HEAD_ROWS = 50
# Room for the header and a few rows of a score matrix with tens of thousands of columns.
_HEAD_CHARACTERS = 1 << 21


@dataclass(frozen=True, eq=False)
class Grid:
    """One way to cut a file into cells. `head` is its first rows, less the empty cells at their ends.

    `read(columns)` yields every row of the columns at those positions, in pieces.
    """

    separator: str
    head: list[list[str]]
    read: Callable[[Sequence[int]], Iterator[pl.DataFrame]]


def grids(path: Path) -> list[Grid]:
    """Return the ways to cut a file: one for each sheet of a workbook, or each separator of a text file."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is a folder or a pipe, and a table must be a file")
        if path.suffix.lower() in WORKBOOKS:
            return _sheets(path)
        with path.open(encoding="utf-8-sig", newline="") as file:
            start = file.read(_HEAD_CHARACTERS)
        lines = list(itertools.islice(io.StringIO(start, newline=""), _HEAD_ROWS))
        if len(start) == _HEAD_CHARACTERS and len(lines) > 1:
            lines.pop()
        line_end = "\r" if "\r" in start and "\n" not in start else "\n"
        return [_text_grid(path, lines, separator, line_end) for separator in _SEPARATORS]
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text: save it as CSV UTF-8 or XLSX") from error


def _text_grid(path: Path, lines: list[str], separator: str, line_end: str) -> Grid:
    if separator == " ":
        head = [line.split() for line in lines]
        aligned = any(" ".join(cells) != line.rstrip("\r\n") for cells, line in zip(head, lines, strict=True))
        return Grid(separator, head, partial(_read_text, path, separator, "\n" if aligned else line_end, aligned))
    try:
        rows = list(csv.reader(lines, delimiter=separator))
    except csv.Error:
        # With the wrong separator a long line is one field, which is more than the csv module takes.
        rows = []

    def read(columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        # People leave empty cells off a row's end, but not in a long table whose rows are all of one width.
        if len(rows) == _HEAD_ROWS and len(widths := set(map(len, rows[_HEAD_ROWS // 2 :]))) == 1:
            _refuse_cut_off(path, separator, widths.pop())
        return _read_text(path, separator, line_end, False, columns)

    return Grid(separator, list(map(_trimmed, rows)), read)


def _refuse_cut_off(path: Path, separator: str, width: int) -> None:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _HEAD_CHARACTERS, 0))
        last = file.read().splitlines(keepends=True)[-1]
    unfinished = last.strip() and not last.endswith((b"\n", b"\r")) and b'"' not in last
    if unfinished and last.count(separator.encode()) + 1 < width:
        raise InputError(f"{path}: seems cut off: its last row has fewer than {width} cells, and no line ending")


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _read_text(
    path: Path, separator: str, line_end: str, aligned: bool, columns: Sequence[int]
) -> Iterator[pl.DataFrame]:
    quoted = separator != " "
    for block in _blocks(path, quoted=quoted):
        rows = pl.scan_csv(
            _single_spaced(block) if aligned else block,
            has_header=False,
            separator=separator,
            eol_char=line_end,
            quote_char='"' if quoted else None,
            schema={str(column): pl.String for column in range(max(columns) + 1)},
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )
        yield rows.select(map(str, columns)).collect()


def _single_spaced(block: bytes) -> bytes:
    return b"".join(b" ".join(line.split()) + b"\n" for line in block.splitlines())


def _blocks(path: Path, *, quoted: bool) -> Iterator[bytes]:
    """Yield whole rows. Given the file itself, Polars reads far ahead: three times the memory, and slower."""
    with path.open("rb") as file:
        while True:
            # The block's end is found first, so that its bytes are copied once.
            start = file.tell()
            file.seek(_BLOCK_BYTES, os.SEEK_CUR)
            length = _BLOCK_BYTES + len(file.readline())
            file.seek(start)
            pieces = [file.read(length)]
            if not pieces[0]:
                return
            quotes = pieces[0].count(b'"') if quoted and b'"' in pieces[0] else 0
            while quotes % 2 and pieces[-1]:
                pieces.append(file.readline())
                quotes += pieces[-1].count(b'"')
            yield b"".join(pieces)


def _sheets(path: Path) -> list[Grid]:
    import fastexcel

    try:
        workbook = fastexcel.read_excel(path.read_bytes())
        found = []
        for name in workbook.sheet_names:
            load = partial(workbook.load_sheet, name, header_row=None, skip_rows=0)
            found.append(_sheet_grid(load(dtypes="string").to_polars(), load(dtypes="float").to_polars()))
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path}: is not a readable workbook: {str(error).splitlines()[0]}") from error
    return found


def _sheet_grid(text: pl.DataFrame, numbers: pl.DataFrame) -> Grid:
    # fastexcel spells a number with nine decimals at most, so the cells that lost digits are spelled again.
    cells = pl.DataFrame(
        {
            str(column): exact.cast(pl.String).zip_with(
                (spelled.cast(pl.Float64, strict=False) != exact).fill_null(False), spelled
            )
            for column, (spelled, exact) in enumerate(zip(text, numbers, strict=True))
        }
    )

    def read(columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        beyond = (pl.lit(None, pl.String).alias(str(column)) for column in columns if column >= cells.width)
        yield cells.with_columns(beyond).select(map(str, columns))

    return Grid("", [_trimmed([cell or "" for cell in row]) for row in cells.head(_HEAD_ROWS).rows()], read)
