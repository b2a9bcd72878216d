"""Which subjects a condition rules out. Only a recorded value can rule anyone out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from vultus.arrays import Flags, Floats, Integers
from vultus.matching.conditions import Condition

_DAYS_A_YEAR = 365.2425


@dataclass(frozen=True, slots=True, eq=False)
class Exclusion:
    """`ruled_out[id]` for each subject; ids past its end are kept."""

    ruled_out: Flags
    count: int

    @classmethod
    def of(cls, parts: Sequence[Flags]) -> "Exclusion":
        """Rule out everyone whom any part does."""
        ruled_out = np.zeros(max(map(len, parts), default=0) + 1, bool)
        for part in parts:
            ruled_out[: len(part)] |= part
        return cls(ruled_out, int(np.count_nonzero(ruled_out)))

    def excludes(self, subject_ids: Integers | Sequence[int]) -> Flags:
        return self.ruled_out.take(np.asarray(subject_ids, np.int64), mode="clip")


def failing_labels(condition: Condition, subject_ids: Integers, codes: Integers, values: Sequence[str]) -> Flags:
    """Return, by subject id, who has a recorded value and none that meets the condition."""
    verdicts = [condition.accepts(value) for value in values]
    fails, meets = (np.array([verdict is sought for verdict in verdicts], bool) for sought in (False, True))
    return _failing(subject_ids, fails[codes], meets[codes])


def birth_dates(values: Sequence[str]) -> NDArray[np.datetime64]:
    """Return ISO 8601 dates as days; anything else is NaT."""
    days = np.full(len(values), np.datetime64("NaT"), "datetime64[D]")
    for position, value in enumerate(values):
        with suppress(ValueError):
            days[position] = date.fromisoformat(value)
    return days


def ages_now(ages: Floats, taken: NDArray[np.datetime64], today: date) -> tuple[Floats, Floats]:
    """Return how young and how old someone may be today who was `ages` in a photo of `taken` (NaT if unknown)."""
    elapsed = (np.datetime64(today, "D") - taken) / np.timedelta64(1, "D") / _DAYS_A_YEAR
    undated = np.isnan(elapsed)
    elapsed[undated] = 0
    # Leap days put a birthday up to two days from where average years would.
    slack = np.minimum(np.abs(elapsed), 2 / _DAYS_A_YEAR)
    # Someone recorded as 24 may have been a day short of 25.
    return ages + elapsed - slack, np.where(undated, np.inf, ages + elapsed + slack + 1)


def failing_ages(condition: Condition, subject_ids: Integers, youngest: Floats, oldest: Floats) -> Flags:
    """Return, by subject id, who cannot be of the age asked for by any of their records."""
    meets = condition.accepts_ages(youngest, oldest)
    dated = np.isfinite(oldest)
    has_date = _marked(subject_ids, dated)
    # A dated record pins an age down, so the same person's undated ones add nothing.
    telling = dated | ~has_date[subject_ids]
    return _failing(subject_ids, telling & ~meets, telling & meets)


def _failing(subject_ids: Integers, fails: Flags, meets: Flags) -> Flags:
    return _marked(subject_ids, fails) & ~_marked(subject_ids, meets)


def _marked(subject_ids: Integers, rows: Flags) -> Flags:
    marks = np.zeros(subject_ids.max(initial=0) + 1, bool)
    marks[subject_ids.compress(rows)] = True
    return marks
