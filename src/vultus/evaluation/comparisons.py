"""One matcher's comparisons as arrays: what every measure is computed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.evaluation.rates import ErrorCurve


@dataclass(frozen=True, eq=False)
class Coded:
    """A label for each side of each pair, as positions in `labels`. Position 0 is "", for none."""

    labels: Sequence[str]
    reference: Integers | None = None
    probe: Integers | None = None

    @property
    def sides(self) -> list[Integers]:
        return [side for side in (self.reference, self.probe) if side is not None]

    def of(self, row: int) -> tuple[str, str]:
        """Return the labels of a pair's reference and probe."""
        reference, probe = (self.labels[0 if side is None else side[row]] for side in (self.reference, self.probe))
        return reference, probe


@dataclass(frozen=True, eq=False)
class Comparisons:
    """A row for each pair. A higher score is more alike and NaN is a failure to acquire.

    `sign` is -1 where the scores are negated distances. `subjects` has a side only if it is always known.
    `decisions` are 1, 0, or -1 for none. `levels` has no reference side for a property of the pair as a whole.
    `qualities` have a value for each mated row, in order.
    """

    scores: Floats
    mated: Flags
    name: str = ""
    sign: int = 1
    subjects: Coded = Coded([""])
    samples: Coded = Coded([""])
    decisions: Integers | None = None
    folds: Integers | None = None
    cllr: float | None = None
    levels: Mapping[str, Coded] = field(default_factory=dict)
    qualities: Mapping[str, Floats] = field(default_factory=dict)

    def scored(self, *, mated: bool) -> Flags:
        """Return the mated or the non-mated rows that have a score."""
        rows = np.isnan(self.scores)
        np.logical_not(rows, out=rows)
        rows &= self.mated == mated
        return rows

    def curve(self) -> ErrorCurve:
        mated, non_mated = (self.scores[self.scored(mated=truth)] for truth in (True, False))
        mated.sort()
        non_mated.sort()
        return ErrorCurve(mated, non_mated)
