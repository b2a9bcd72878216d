"""Which columns hold a covariate, and how its values are grouped into levels."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.evaluation.comparisons import Coded
from vultus.tables.cells import ROW, Table
from vultus.tables.columns import Coder, Growing, looked_up, pieces
from vultus.tables.reader import TableFile, column_name

# Their sign says only which way a head is turned, or which photo came first.
UNSIGNED = ("yaw", "pitch", "roll", "elapsed")
_ALIASES = {"age_gap": "elapsed", "pose": "yaw"}
_ANGLES = (0, 15, 30, 45, 60)
_USUAL_EDGES = {
    "age": (0, 4, 10, 18, 30, 45, 60),
    "elapsed": (0, 2, 5, 10, 20, 30),
    **dict.fromkeys(("yaw", "pitch", "roll"), _ANGLES),
}
_MOST_LEVELS = 100
_MOST_UNBINNED = 12


def sides(table: TableFile, name: str) -> list[str]:
    """Return the column `name`, or its reference_ and probe_ columns, or the one of those that there is."""
    if name in table.columns:
        return [name]
    return [column for column in (f"reference_{name}", f"probe_{name}") if column in table.columns]


def bare(name: str) -> str:
    return re.sub("^(reference|probe)_", "", name)


@dataclass(frozen=True)
class Covariate:
    """Where a covariate lies in a table. `gap` makes one value of the two columns: their difference."""

    name: str
    columns: Sequence[str]
    edges: Sequence[float] = ()
    gap: bool = False

    @classmethod
    def find(cls, table: TableFile, request: str) -> "Covariate":
        """Read `age`, or `age:0,18,65` to set the edges of the bins."""
        name, _, listed = request.partition(":")
        name = column_name(name)
        name = name if sides(table, name) else _ALIASES.get(name, name)
        try:
            edges = sorted({float(edge) for edge in listed.split(",")}) if listed else []
        except ValueError:
            edges = [np.nan]
        if not np.isfinite(edges).all() or len(edges) >= _MOST_LEVELS:
            raise InputError(f"--by {request}: give under {_MOST_LEVELS} numbers as edges, like age:0,18,65")
        if name == "elapsed" and not sides(table, name) and len(sides(table, "age")) == 2:
            return cls(name, sides(table, "age"), edges, gap=True)
        table.require(*sides(table, name) or [name])
        return cls(name, sides(table, name), edges)


class LevelReader:
    """Gathers a covariate batch by batch. Only the whole column can tell numbers from names."""

    def __init__(self, table: TableFile, covariate: Covariate) -> None:
        self._table, self._covariate = table, covariate
        self._coder = Coder(escaped=table.separator is not None)
        self._typed = False
        self._sides: list[Growing] = []

    def add(self, batch: Table) -> None:
        columns = self._covariate.columns
        if not self._sides:
            self._typed = all(batch.frame[column].dtype.is_float() for column in columns)
            self._sides = [Growing(np.float32 if self._typed else np.uint32) for _ in columns]
        for column, side in zip(columns, self._sides, strict=True):
            side.extend(batch.numbers(column).to_numpy() if self._typed else self._coder.draft(batch.frame[column]))

    def finish(self) -> Coded:
        if self._typed:
            labels, codes = self._binned([side.take() for side in self._sides])
        else:
            labels, codes = self._coder.finish(*self._sides)
            numbers = self._as_numbers(labels)
            if numbers is not None:
                labels, codes = self._binned([looked_up(numbers, side) for side in codes])
        if not 1 < len(labels) <= _MOST_LEVELS + 1:
            found = (
                f"{len(labels) - 1:,} values, and at most {_MOST_LEVELS} can be compared" if labels[1:] else "no values"
            )
            raise InputError(f"{self._table.name}: column {self._covariate.columns[-1]} has {found}")
        # Against one kind of reference, such as frontal photos, it is the probe's level that tells pairs apart.
        if len(codes) == 1 or codes[0].min() == codes[0].max():
            return Coded(labels, None, codes[-1])
        return Coded(labels, *codes)

    def _as_numbers(self, labels: Sequence[str]) -> Floats | None:
        """Return each label's number, or None where the labels are names, such as `male` or `001`."""
        covariate, cells = self._covariate, pl.Series("cells", labels)
        needed = covariate.gap or bool(covariate.edges)
        if not needed and (bare(covariate.name) in ("subject", "fold") or cells.str.contains(r"^0\d+$").any()):
            return None
        try:
            numbers = Table("", cells.to_frame().with_row_index(ROW), self._table.separator).numbers("cells")
        except InputError:
            numeric = cells.str.contains(r"^[+-]?[\d.,]+$").sum()
            if needed or numeric > max(_MOST_UNBINNED, len(labels) / 2):
                # Read again, to name the row at fault.
                for batch, column in itertools.product(self._table.batches(covariate.columns), covariate.columns):
                    batch.numbers(column)
                raise InputError(f"{self._table.name}: {covariate.name} mixes decimal points and commas") from None
            return None
        return numbers.cast(pl.Float32).to_numpy()

    def _binned(self, values: list[Floats]) -> tuple[list[str], list[Integers]]:
        covariate = self._covariate
        if covariate.gap:
            values = [values[1] - values[0]]
        if bare(covariate.name) in UNSIGNED:
            values = [np.abs(side) for side in values]
        distinct = pl.concat(pl.Series(side).unique() for side in values).drop_nans().unique().sort().to_numpy()
        usual = _USUAL_EDGES.get(bare(covariate.name), ())
        if not covariate.edges and len(distinct) <= (len(usual) or _MOST_UNBINNED):
            starts, labels = distinct, [f"{value:g}" for value in distinct]
        else:
            edges = list(covariate.edges or usual or _fifths(values[-1]))
            starts = np.array([-np.inf, *edges], np.float32)
            spans = (f"{low:g} to <{high:g}" for low, high in itertools.pairwise(edges))
            labels = [f"under {edges[0]:g}", *spans, f"{edges[-1]:g} and over"]
        return ["", *labels], [_bins(side, starts) for side in values]


def _fifths(values: Floats) -> list[float]:
    """Return edges that part the values about evenly, with no more digits than it takes to keep them apart."""
    present = pl.Series(values).drop_nans()
    edges = {float(present.quantile(share) or 0) for share in (0.2, 0.4, 0.6, 0.8)}
    for digits in range(2, 7):
        rounded = {float(f"{edge:.{digits}g}") for edge in edges}
        if len(rounded) == len(edges):
            break
    return sorted(rounded)


def _bins(values: Floats, starts: Floats) -> Integers:
    codes = np.empty(len(values), np.uint8)
    for piece in pieces(len(values)):
        codes[piece] = np.where(np.isnan(values[piece]), 0, np.searchsorted(starts, values[piece], "right"))
    return codes
