"""The one writer of tables: whole files or none, in bounded memory, with no cell that a spreadsheet would run."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from vultus.errors import InputError
from vultus.output import atomic_path
from vultus.tables.cells import FORMULA

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


def check_table_path(target: str | os.PathLike[str]) -> None:
    """Refuse a name that `write_table` would refuse, before the work that fills the table."""
    if Path(target).suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise InputError(f"{target}: a table's name must end in .csv, .tsv or .parquet")
    if not Path(target).parent.is_dir():
        raise InputError(f"{target}: cannot be written: its folder does not exist")


def write_table(
    frames: pl.DataFrame | Iterable[pl.DataFrame],
    target: str | os.PathLike[str],
    *,
    separator: str | None = None,
) -> int:
    """Write one frame, or one or more frames of one schema, by the target's extension; return the rows written.

    Text that repeats is written fastest from Enum columns.
    """
    check_table_path(target)
    pieces = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    suffix = Path(target).suffix.lower()
    with atomic_path(target) as scratch:
        if suffix == ".parquet":
            return _write_parquet(pieces, scratch)
        return _write_text(pieces, scratch, separator or _SEPARATORS[suffix])


def _write_text(frames: Iterator[pl.DataFrame], path: Path, separator: str) -> int:
    rows = 0
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            headers = _inert(pl.Series(frame.columns, dtype=pl.String))
            safe = pl.DataFrame([_inert(cells).rename(name) for cells, name in zip(frame, headers, strict=True)])
            safe.write_csv(file, include_header=index == 0, separator=separator)
            rows += frame.height
    return rows


def _inert(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before text that starts like a formula, unless it is only a signed number."""
    if isinstance(cells.dtype, pl.Enum):
        return _inert(cells.dtype.categories).gather(cells.to_physical())
    if cells.dtype not in (pl.String, pl.Categorical):
        return cells.fill_nan(None) if cells.dtype.is_float() else cells
    text = cells.cast(pl.String)
    formula = text.str.contains(f"^{FORMULA}")
    if not formula.any():
        return text
    return ("'" + text).zip_with((formula & ~text.str.contains(_NUMBER)).fill_null(False), text)


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> int:
    first = next(frames)
    rows = 0
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        nonlocal rows
        try:
            for frame in itertools.chain([first], frames):
                rows += frame.height
                yield frame
        except BaseException as error:
            # Polars pulls the frames on a thread of its own, and would hand back an error of its own kind.
            failures.append(error)

    try:
        register_io_source(source, schema=first.schema).sink_parquet(path, compression="lz4", statistics=False)
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).splitlines()[0]) from error
    if failures:
        raise failures[0]
    return rows
