"""Long columns gathered batch by batch into compact arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from vultus.arrays import Integers
from vultus.tables.cells import as_text

_PIECE = 1 << 20


def pieces(length: int, size: int = _PIECE) -> Iterator[slice]:
    """Cut a range into slices, so that the temporaries of work on a long array stay small."""
    return (slice(start, start + size) for start in range(0, length, size))


class Growing:
    """An array that grows in place: joining batches at the end would need its memory twice."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._buffer = bytearray()

    def extend(self, values: NDArray[Any]) -> None:
        self._buffer += np.ascontiguousarray(values, self._dtype).data

    def take(self) -> NDArray[Any]:
        """Hand the array over, keeping no hold on its memory."""
        buffer, self._buffer = self._buffer, bytearray()
        return np.frombuffer(buffer, self._dtype)


class Coder:
    """Numbers the distinct texts of one or more columns, so that each is cleaned and stored once."""

    def __init__(self, *, escaped: bool) -> None:
        self._escaped = escaped
        self._categories = pl.Categories.random()
        # Polars forgets the categories when the last column that uses them is gone.
        self._kept = pl.Series([""], dtype=pl.Categorical(self._categories))

    def draft(self, cells: pl.Series) -> Integers:
        """Return provisional codes, which `finish` turns into final ones."""
        if not isinstance(cells.dtype, pl.String | pl.Enum | pl.Categorical):
            cells = as_text(cells)
        return cells.cast(self._kept.dtype).to_physical().fill_null(0).to_numpy()

    def finish(self, *drafts: Growing) -> tuple[list[str], list[Integers]]:
        """Return the texts in order, after "" for an empty cell, and each draft as positions among them."""
        spellings = self._categories.to_series()
        texts = as_text(spellings, escaped=self._escaped).fill_null("")
        labels = texts.unique().sort()
        final = (texts.rank("dense") - 1).to_numpy().astype(np.min_scalar_type(len(labels)))
        return labels.to_list(), [looked_up(final, draft.take()) for draft in drafts]


def looked_up(values: NDArray[Any], positions: Integers) -> NDArray[Any]:
    """Return values[positions] without widening all the positions to 64 bits at once."""
    found = np.empty(len(positions), values.dtype)
    for piece in pieces(len(positions)):
        found[piece] = values.take(positions[piece])
    return found
