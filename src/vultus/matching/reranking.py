"""Reordering a search's best candidates by sex, group and age. Scores never change."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.matching.conditions import Condition
from vultus.matching.filters import ages_now, birth_dates

STEPS = ("sex", "group", "age")
DEFAULT_CONFIDENCE = 0.9
# Records hold mistakes too, so no label settles the order outright.
_MOST_RELIABLE = 0.999
_WITH_CONFIDENCE = re.compile(r"(.*):\s*(\d*\.?\d+)\s*(%?)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Record:
    """What the gallery holds for one face of a candidate."""

    labels: Mapping[str, str]
    age: float | None = None
    taken: date | None = None


@dataclass(frozen=True, slots=True)
class Clue:
    """Something believed of the probe: `label` is the likeliest of `options`.

    Each option comes with how many times likelier it is for this probe than for anyone. `otherwise` is that
    ratio for a candidate who is recorded as none of them. `reliability`, 0-1, is how far the clue is trusted.
    """

    label: Condition
    options: tuple[tuple[Condition, float], ...]
    otherwise: float
    reliability: float

    @classmethod
    def stated(cls, text: str) -> "Clue":
        """Read a label with an optional confidence, such as sex=male:0.8 or age=20-30:75%."""
        parts = _WITH_CONFIDENCE.fullmatch(text.strip())
        confidence = float(parts[2]) / (100 if parts[3] else 1) if parts else DEFAULT_CONFIDENCE
        if not 0 <= confidence <= 1:
            raise InputError(f"{text}: a confidence is a share from 0 to 1, as in sex=male:0.8")
        label = Condition.parse(parts[1] if parts else text)
        return cls(label, ((label, 2.0),), 0.0, confidence)

    def ratio(self, records: Sequence[Record], today: date) -> float:
        """Return how much likelier a candidate becomes if the clue is sound; 1 where nothing is recorded."""
        verdicts = [(agrees(option, records, today), ratio) for option, ratio in self.options]
        # Where an undated photo leaves an option open, the candidate neither gains nor loses by it.
        ratios = [ratio if verdict else min(ratio, 1.0) for verdict, ratio in verdicts if verdict is not False]
        if all(verdict is None for verdict, _ in verdicts):
            return 1.0
        return max(ratios, default=self.otherwise)

    def contradicts(self, records: Sequence[Record], today: date) -> bool:
        """Say whether a candidate is recorded as something else that the clue knows of."""
        understood = self.otherwise < 1 or any(agrees(option, records, today) for option, _ in self.options)
        return understood and agrees(self.label, records, today) is False


def agrees(condition: Condition, records: Sequence[Record], today: date) -> bool | None:
    """Say whether any of a candidate's records meets a condition; None where they cannot tell."""
    if condition.column != "age":
        verdicts = {condition.accepts(record.labels.get(condition.column, "")) for record in records}
        return True in verdicts if verdicts - {None} else None
    known = [(record.age, record.taken) for record in records if record.age is not None]
    births = birth_dates([record.labels.get("born", "") for record in records]).tolist()
    known += [(0.0, born) for born in births if born]
    known = [(age, taken) for age, taken in known if taken] or known
    if not known:
        return None
    ages, taken = zip(*known, strict=True)
    youngest, oldest = ages_now(np.array(ages, float), np.array(taken, "datetime64[D]"), today)
    if condition.accepts_ages(youngest, youngest + 1).any():
        return True
    return None if condition.accepts_ages(youngest, oldest).any() else False


def step_of(column: str) -> int:
    """Return a column's place in the order of steps; other columns follow sex, group and age."""
    return STEPS.index(column) if column in STEPS else len(STEPS)


def order_by_labels(clues: Sequence[Clue], candidates: Sequence[Sequence[Record]], today: date) -> Integers:
    """Move back those whom the sex contradicts; within each part, the group; and then the age.

    Of several labels stated for one column, the most reliable counts.
    """
    best = {clue.label.column: clue for clue in sorted(clues, key=lambda clue: clue.reliability)}
    steps = [best[column] for column in sorted(best, key=step_of)]
    keys = [[clue.contradicts(records, today) for clue in steps] for records in candidates]
    return np.array(sorted(range(len(candidates)), key=keys.__getitem__), np.int64)


def order_by_features(scores: Floats, likenesses: Sequence[Floats]) -> Integers:
    """Add to the standardised scores each network's standardised likeness of features; NaN adds nothing."""
    total = sum((_standardised(likeness) for likeness in likenesses), _standardised(scores))
    return np.argsort(-total, kind="stable")


def order_softly(
    scores: Floats, clues: Sequence[Clue], candidates: Sequence[Sequence[Record]], today: date
) -> Integers:
    """Order candidates, whose `scores` fall, by the odds that score and clues together give each."""
    odds = _log_odds(np.asarray(scores, float))
    for clue in clues:
        ratios = np.array([clue.ratio(records, today) for records in candidates])
        odds += np.log1p(min(clue.reliability, _MOST_RELIABLE) * (ratios - 1))
    return np.argsort(-odds, kind="stable")


def _log_odds(scores: Floats) -> Floats:
    """Put falling scores on a scale on which strangers thin out by a factor of e for each unit.

    In an exponential tail, the gap after the i-th highest score has mean scale / i. The first gap is left out,
    since the first candidate is often no stranger.
    """
    gaps = -np.diff(scores) * np.arange(1, len(scores))
    if len(gaps) < 3 or not gaps[1:].any():
        return np.asarray(-np.log(np.arange(1.0, len(scores) + 1)))
    return np.asarray(scores / gaps[1:].mean())


def _standardised(values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    if len(known) < 2 or not known.std():
        return np.zeros(len(values))
    return np.asarray(np.nan_to_num((values - known.mean()) / known.std()))
