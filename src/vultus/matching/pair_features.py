"""A pair of faces as one feature vector: how alike each HLBP block is, and any cues from their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Floats, Integers, Pixels
from vultus.matching.conditions import as_number, plain_label
from vultus.models.hlbp import block_histograms
from vultus.models.lbp import CODES

# Twice as fine as the `classic` pack's blocks, since a classifier can weigh each one.
_GRIDS = (12, 8, 4)
BLOCKS = sum(side * side for side in _GRIDS)
ADULT_FROM = 18
_LISTED_AT_ONCE = 128

Labels = Sequence[Mapping[str, str]]


def described(aligned: Pixels) -> Floats:
    """Return the square roots of an aligned face's (224, 59) block histograms."""
    return np.sqrt(block_histograms(aligned, _GRIDS))


def empty_descriptions(count: int) -> Floats:
    return np.zeros((count, BLOCKS, CODES), np.float32)


def centre(descriptions: Floats, mean: Floats) -> None:
    """Leave, in place, only the direction in which each block differs from the average face's."""
    descriptions -= mean
    descriptions /= np.sqrt(np.einsum("nbc,nbc->nb", descriptions, descriptions))[..., None] + 1e-6


def block_likeness(centred: Floats, first: Integers, second: Integers) -> Floats:
    """Return each pair's (224,) block cosines: 1 less half the squared difference of the two blocks."""
    (rows, row_of), (columns, column_of) = (np.unique(side, return_inverse=True) for side in (first, second))
    # Where most combinations are wanted, matrix products are far quicker than pair by pair.
    if len(rows) * len(columns) <= 8 * len(first):
        products = centred[rows].transpose(1, 0, 2) @ centred[columns].transpose(1, 2, 0)
        return np.asarray(products.reshape(BLOCKS, -1).take(row_of * len(columns) + column_of, axis=1).T)
    pieces = (slice(start, start + _LISTED_AT_ONCE) for start in range(0, len(first), _LISTED_AT_ONCE))
    return np.concatenate([np.einsum("pbc,pbc->pb", centred[first[at]], centred[second[at]]) for at in pieces])


def group_names(column: str, labels: Labels) -> list[str]:
    """Return each photo's group by a column, "" if unknown; by age, the groups are child and adult."""
    values = [plain_label(column, one.get(column, "")) for one in labels]
    if column != "age":
        return values
    return ["" if age is None else "child" if age < ADULT_FROM else "adult" for age in map(as_number, values)]


@dataclass(frozen=True, slots=True)
class Cue:
    """A manifest column as features in -1 to 1. A column of numbers has a `middle` and a `spread` above 0."""

    column: str
    middle: float = 0.0
    spread: float = 0.0

    @classmethod
    def fitted(cls, column: str, labels: Labels) -> "Cue":
        numbers = [as_number(value) for one in labels if (value := plain_label(column, one.get(column, "")))]
        if None in numbers or len(set(numbers)) < 2:
            return cls(column)
        values = np.array(numbers, float)
        return cls(column, float(values.mean()), float(values.std()))

    def values(self, labels: Labels) -> Floats:
        """Return a number for each photo, NaN where its label is missing."""
        texts = [plain_label(self.column, one.get(self.column, "")) for one in labels]
        if self.spread:
            return np.asarray((np.array(list(map(as_number, texts)), float) - self.middle) / self.spread)
        return np.where(np.array(texts) == "", np.nan, np.unique(texts, return_inverse=True)[1])

    def features(self, one: Floats, other: Floats) -> Floats:
        """Return, for pairs of values, their gap and the lower of them; or, for names, whether they differ."""
        gap = np.abs(one - other)
        parts = [2 * np.tanh(gap) - 1, np.tanh(np.minimum(one, other))] if self.spread else [2 * np.sign(gap) - 1]
        return np.column_stack(parts).astype(np.float32)
