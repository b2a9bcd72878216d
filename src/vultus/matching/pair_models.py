"""Models that turn pairs' features, each in -1 to 1, into log odds that they show one person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from vultus.arrays import Floats, Integers

PairMethod: TypeAlias = Literal["adaboost", "linear", "nonlinear"]
PAIR_METHODS: tuple[PairMethod, ...] = get_args(PairMethod)
BINS = 32


def binned(features: Floats) -> Integers:
    """Return each value's place in a flat (features, 32) table that cuts -1 to 1 evenly."""
    bins = ((features + 1) * (BINS / 2)).astype(np.int32).clip(0, BINS - 1)
    return np.asarray(bins + np.arange(features.shape[1], dtype=np.int32) * BINS)


@dataclass(frozen=True, slots=True, eq=False)
class PairModel:
    """The `parts` of each method:

    adaboost: the (features, 32) sums of all its stumps' votes for each bin of each feature.
    linear: weights (features,), and a bias.
    nonlinear: a layer of rectified units, (features, units) and (units,), then weights (units,) and a bias.
    """

    method: PairMethod
    parts: tuple[Floats, ...]

    @classmethod
    def mean_of(cls, models: Sequence["PairModel"]) -> "PairModel":
        """Return the one model that gives the mean of these models' log odds."""
        method, each = models[0].method, list(zip(*(model.parts for model in models), strict=True))
        if method != "nonlinear":
            return cls(method, tuple(np.mean(part, axis=0) for part in each))
        hidden, offsets, weights = (np.concatenate(part, axis=-1) for part in each[:3])
        return cls(method, (hidden, offsets, weights / len(models), np.mean(each[3], axis=0)))

    def log_odds(self, features: Floats) -> Floats:
        if self.method == "adaboost":
            return np.asarray(self.parts[0].take(binned(features)).sum(axis=1))
        if self.method == "nonlinear":
            features = np.maximum(features @ self.parts[0] + self.parts[1], 0)
        return np.asarray(features @ self.parts[-2] + self.parts[-1])
