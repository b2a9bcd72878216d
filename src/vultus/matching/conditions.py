"""Conditions on recorded labels, such as sex=male or age=20-30."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from vultus.arrays import Flags, Floats
from vultus.errors import InputError

_CONDITION = re.compile(r"([^=<>!]+)(>=|<=|!=|==|=|<|>)([^=<>].*)", re.DOTALL)
_NUMBER = r"(-?\d+(?:\.\d+)?)"
_SPAN = re.compile(rf"{_NUMBER}\s*(?:(\+)|(?:-|–|\.\.|to)\s*{_NUMBER})?")
_UNKNOWN = {"", "?", "-", "n/a", "na", "null", "unknown", "not known", "unspecified", "undetermined"}
_SEXES = {"m": "male", "man": "male", "f": "female", "woman": "female", "u": ""}
_VALUES_LISTED = 20


def plain_label(column: str, value: str) -> str:
    """Return the one spelling of a label, or "" where it says that the value is not known."""
    label = " ".join(value.casefold().split())
    if column in ("sex", "gender"):
        label = _SEXES.get(label, label)
    return "" if label in _UNKNOWN else label


def plain_column(name: str) -> str:
    """Return a column's name as manifests are read: lower case, with underscores."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def listed(values: Sequence[str]) -> str:
    more = len(values) - _VALUES_LISTED
    return ", ".join(values[:_VALUES_LISTED]) + (f" and {more:,} more" if more > 0 else "")


@dataclass(frozen=True, slots=True)
class Condition:
    """`column`, an `operator` (=, !=, <, <=, > or >=), and the text after it: one value, or several with commas."""

    column: str
    operator: str
    wanted: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        parts = _CONDITION.fullmatch(text.strip())
        if not parts or not parts[3].strip(", "):
            raise InputError(f"{text!r} is not a condition such as sex=male, age=20-30 or age>=18")
        condition = cls(plain_column(parts[1]), parts[2].replace("==", "="), parts[3].strip())
        if "=" in condition.wanted and "," in condition.wanted:
            raise InputError(f"{text!r} holds several conditions; give each by itself")
        if condition.column == "age":
            condition.age_spans()
        return condition

    def __str__(self) -> str:
        return f"{self.column}{self.operator}{self.wanted}"

    def accepts(self, label: str) -> bool | None:
        """Say whether a recorded value meets the condition; None where the value cannot tell."""
        label = plain_label(self.column, label)
        if not label:
            return None
        if self.operator in ("=", "!="):
            named = label == self._whole or any(_covers(value, label) for value in self._values)
            return named == (self.operator == "=")
        order = _order(label, self._whole)
        if order is None:
            return None
        return "=" in self.operator if order == 0 else ("<" if order < 0 else ">") in self.operator

    def check_against(self, recorded: Sequence[str]) -> None:
        """Refuse a value that nobody has, since it is probably misspelt."""
        known = sorted({plain_label(self.column, value) for value in recorded} - {""})
        if self.operator not in ("=", "!="):
            if known and all(_order(label, self._whole) is None for label in known):
                raise InputError(f"{self}: {self.column} cannot be put in that order; it has {listed(known)}")
        elif self._whole not in known:
            numeric = any(as_number(label) is not None for label in known)
            for value in self._values:
                if value not in known and not (numeric and _span(value)):
                    raise InputError(f"{self}: nobody's {self.column} is {value!r}; it is one of {listed(known)}")

    def age_spans(self) -> list[tuple[float, float]]:
        """Return the ages meant, each from its first number up to but not including its second."""
        spans = [_span(value) for value in self._values]
        found = [(low, math.floor(high) + 1.0 if high < math.inf else high) for low, high in filter(None, spans)]
        one_age = len(found) == 1 and as_number(self.wanted) is not None
        if len(found) < len(spans) or self.operator == "!=" or (self.operator != "=" and not one_age):
            raise InputError(f"{self}: give an age in years, such as age=20-30, age=25, age=60+ or age>=18")
        low, high = found[0]
        limits = {"<": (-math.inf, low), "<=": (-math.inf, high), ">": (high, math.inf), ">=": (low, math.inf)}
        return found if self.operator == "=" else [limits[self.operator]]

    def accepts_ages(self, youngest: Floats, oldest: Floats) -> Flags:
        """Say of each person, whose age lies from `youngest` to just under `oldest`, whether it may be as asked."""
        first, *others = ((youngest < high) & (oldest > low) for low, high in self.age_spans())
        for other in others:
            first |= other
        return first

    @property
    def _whole(self) -> str:
        return plain_label(self.column, self.wanted)

    @property
    def _values(self) -> list[str]:
        parts = (part.strip() for part in re.split(r"[,|]", self.wanted))
        return [plain_label(self.column, part) or part for part in parts if part]


def parse_conditions(where: str | Sequence[str] | None) -> tuple[Condition, ...]:
    return tuple(map(Condition.parse, [where] if isinstance(where, str) else where or ()))


def as_number(text: str) -> float | None:
    return float(text) if re.fullmatch(_NUMBER, text) else None


def _span(text: str) -> tuple[float, float] | None:
    parts = _SPAN.fullmatch(text)
    if not parts:
        return None
    low, high = float(parts[1]), math.inf if parts[2] else float(parts[3] or parts[1])
    return (low, high) if low <= high else None


def _covers(value: str, label: str) -> bool:
    span, number = _span(value), as_number(label)
    return value == label or (span is not None and number is not None and span[0] <= number <= span[1])


def _order(label: str, limit: str) -> float | None:
    """Return the sign of label less limit, for two numbers, or for a date and a year, month or day."""
    number, bound = as_number(label), as_number(limit)
    if number is not None and bound is not None:
        return number - bound
    if re.fullmatch(r"\d{4}-\d\d-\d\d", label) and re.fullmatch(r"\d{4}(-\d\d){0,2}", limit):
        return (label[: len(limit)] > limit) - (label[: len(limit)] < limit)
    return None
