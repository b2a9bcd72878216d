"""Embeddings of known people, and the populations that they fall into."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vultus.arrays import Flags, Floats, Integers
from vultus.face.record import PROFILE_FROM

ADULT_FROM = 18
_MOST_VALUES = 12
_AGE_BANDS = {"ages 0–3": (0, 4), "ages 4–9": (4, 10), "ages 10–17": (10, ADULT_FROM)}


@dataclass(frozen=True, slots=True, eq=False)
class LabelledFaces:
    """Faces as columns. An unknown `age` is NaN, an unknown `sex` or `group` empty.

    `degraded` marks a copy that was spoiled on purpose.
    """

    embeddings: Floats
    people: Integers
    age: Floats
    yaw: Floats
    sketch: Flags
    degraded: Flags
    sex: NDArray[np.str_]
    group: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, rows: Flags | Integers) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def photo(self) -> Flags:
        """Which faces come from photos as they were taken."""
        return ~self.sketch & ~self.degraded

    @property
    def profile(self) -> Flags:
        return np.abs(self.yaw) >= PROFILE_FROM

    @property
    def adult(self) -> Flags:
        """Which faces are not known to be children's."""
        return ~(self.age < ADULT_FROM)

    def count_people(self, rows: Flags | slice = slice(None)) -> int:
        return len(np.unique(self.people[rows]))

    def age_bands(self) -> dict[str, Flags]:
        bands = {name: (self.age >= low) & (self.age < high) for name, (low, high) in _AGE_BANDS.items()}
        return {name: rows & self.photo for name, rows in (bands | {"adults": self.adult}).items()}

    def conditions(self) -> dict[str, Flags]:
        others = {"profiles": self.profile & self.photo, "sketches": self.sketch, "degraded copies": self.degraded}
        return self.age_bands() | others

    def sexes(self) -> dict[str, Flags]:
        return self._commonest("sex", self.sex)

    def groups(self) -> dict[str, Flags]:
        return self._commonest("group", self.group)

    def populations(self, *, least_people: int) -> dict[str, Flags]:
        """Return, by name, the kinds of faces whose impostors may score unlike the rest."""
        kinds = self.conditions() | self.sexes() | self.groups()
        return {name: rows for name, rows in kinds.items() if self.count_people(rows) >= least_people}

    def _commonest(self, column: str, values: NDArray[np.str_]) -> dict[str, Flags]:
        common = Counter(filter(None, values[self.photo].tolist())).most_common(_MOST_VALUES)
        return {f"{column} {value}": (values == value) & self.photo for value, _ in sorted(common)}

    def folds(self, count: int, random: np.random.Generator) -> Integers:
        """Return a fold for each face. A person stays in one, and people with several photos are dealt evenly."""
        people, person = np.unique(self.people, return_inverse=True)
        several = np.bincount(person, self.photo) > 1
        order = np.lexsort((random.random(len(people)), several))
        return np.argsort(order)[person] % count
