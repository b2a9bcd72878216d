"""A manifest's column as classes to learn."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Integers
from vultus.errors import InputError
from vultus.matching.conditions import listed, plain_label
from vultus.matching.people import number_people
from vultus.tables.entry import Entry
from vultus.training.folds import FOLDS

# The first age of every group but the youngest, as in the paper.
AGE_GROUPS = (21, 31, 46)
MOST_CLASSES = 50
# One for each fold.
LEAST_PEOPLE = FOLDS


@dataclass(frozen=True, slots=True, eq=False)
class Classes:
    """`labels` number the `names` for the entries in `rows`; `too_few` describes the classes left out."""

    column: str
    names: tuple[str, ...]
    rows: Integers
    labels: Integers
    too_few: tuple[str, ...]


def age_group_names(starts: Sequence[int]) -> list[str]:
    if not starts or any(later <= earlier for earlier, later in itertools.pairwise([0, *starts])):
        raise InputError("--age-groups takes rising ages above 0 at which groups start, such as 21,31,46")
    return [f"{first}-{after - 1}" for first, after in itertools.pairwise([0, *starts])] + [f"{starts[-1]}+"]


def classes_of(entries: Sequence[Entry], column: str, age_groups: Sequence[int]) -> Classes:
    """Return a column's classes, or refuse it if fewer than two of them have enough people."""
    if column == "age":
        order = age_group_names(age_groups)
        values = ["" if one.age is None else order[sum(one.age >= start for start in age_groups)] for one in entries]
    else:
        values = [plain_label(column, entry.covariates.get(column, "")) for entry in entries]
        order = sorted(set(values) - {""})
    if len(order) > MOST_CLASSES:
        raise InputError(f"{column} has {len(order):,} different values, and at most {MOST_CLASSES} can be learned")
    spelt, people = np.array(values), number_people([entry.subject for entry in entries])
    sizes = {name: len(np.unique(people[spelt == name])) for name in order}
    names = [name for name in order if sizes[name] >= LEAST_PEOPLE]
    too_few = [f"{name} ({size})" for name, size in sizes.items() if 0 < size < LEAST_PEOPLE]
    if len(names) < 2:
        found = f"too few in {listed(too_few)}" if too_few else f"it has {names[0] if names else 'none'}"
        raise InputError(f"{column} needs two classes of at least {LEAST_PEOPLE} people each; {found}")
    rows = np.flatnonzero(np.isin(spelt, names))
    return Classes(column, tuple(names), rows, np.array([names.index(values[row]) for row in rows]), tuple(too_few))
