"""Held-out pairs' error rates, broken down as in the age-separated verification paper."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vultus.arrays import Floats
from vultus.evaluation.rates import ErrorCurve
from vultus.matching.pair_features import Labels, group_names
from vultus.training.pair_sampling import PhotoPairs

# The first gap, in years, of each band.
_GAPS = {"0-2": 0, "3-5": 3, "6-10": 6, "11-20": 11, "21+": 21}
# Of each kind, below which an error rate says nothing.
_LEAST_PAIRS = 10
_MOST_LEVELS = 30


@dataclass(frozen=True, slots=True)
class Level:
    """`eer` holds each matcher's equal error rate; it is empty where the pairs are too few."""

    level: str
    mated: int
    non_mated: int
    eer: Mapping[str, float]


@dataclass(frozen=True, slots=True)
class Breakdown:
    by: str
    levels: tuple[Level, ...]


def breakdowns(
    pairs: PhotoPairs, scores: Mapping[str, Floats], ages: Floats, labels: Labels, by: Sequence[str]
) -> tuple[Breakdown, ...]:
    """Return the rates of all pairs; by age gap and by child or adult, where ages are known; and by each column."""

    def breakdown(title: str, level_of: NDArray[np.str_], names: Sequence[str]) -> Breakdown:
        levels = []
        for name in names:
            mated, others = (level_of == name) & pairs.mated, (level_of == name) & ~pairs.mated
            enough = min(mated.sum(), others.sum()) >= _LEAST_PAIRS
            eer = {key: ErrorCurve.of(one[mated], one[others]).eer() for key, one in scores.items() if enough}
            levels.append(Level(name, int(mated.sum()), int(others.sum()), eer))
        return Breakdown(title, tuple(level for level in levels if level.mated or level.non_mated))

    tables = [breakdown("all pairs", np.full(len(pairs.mated), "all"), ["all"])]
    gaps = np.abs(ages[pairs.first] - ages[pairs.second])
    if not np.isnan(gaps).all():
        bands = np.array(list(_GAPS))[np.searchsorted(list(_GAPS.values()), gaps, "right") - 1]
        tables.append(breakdown("age gap", np.where(np.isnan(gaps), "", bands), list(_GAPS)))
        by = ["age", *by]
    for column in dict.fromkeys(by):
        groups = group_names(column, labels)
        kinds = [_kind(groups[one], groups[other]) for one, other in zip(pairs.first, pairs.second, strict=True)]
        common = sorted(kind for kind, _ in Counter(filter(None, kinds)).most_common(_MOST_LEVELS))
        tables.append(breakdown("child or adult" if column == "age" else column, np.array(kinds), common))
    return tuple(tables)


def _kind(one: str, other: str) -> str:
    return " / ".join(sorted({one, other})) if one and other else ""
