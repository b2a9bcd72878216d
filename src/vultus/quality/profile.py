"""A profile: limits on the measures, read from TOML, and the pass or fail that they give."""

import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeAlias

from vultus.errors import InputError
from vultus.quality import occlusion
from vultus.quality.measures import REGION_OF

BUILT_IN = {"passport": Path(__file__).with_name("passport.toml")}


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    NOT_CHECKED = "not_checked"


@dataclass(frozen=True, slots=True)
class Check:
    """One check of one photo. `measure` is the one that decided it, and `region` is where to look.

    Only a failed check has `advice`. A check that no measure serves has no `measure`.
    """

    name: str
    title: str
    outcome: Outcome
    source: str
    measure: str | None = None
    value: float | None = None
    minimum: float | None = None
    maximum: float | None = None
    region: str | None = None
    advice: str = ""


@dataclass(frozen=True, slots=True)
class Limit:
    measure: str
    minimum: float | None
    maximum: float | None

    def side(self, value: float | None) -> str | None:
        """Return "low" or "high" for a value outside the limit."""
        if value is not None and self.minimum is not None and value < self.minimum:
            return "low"
        return "high" if value is not None and self.maximum is not None and value > self.maximum else None


@dataclass(frozen=True, slots=True)
class Rule:
    """What a check asks for. `advice` is keyed by the side on which a limit is broken."""

    name: str
    title: str
    source: str
    limits: tuple[Limit, ...]
    advice: Mapping[str, str]

    def apply(self, measures: Mapping[str, float | None]) -> Check:
        if not self.limits:
            return Check(self.name, self.title, Outcome.NOT_CHECKED, self.source)
        broken = [limit for limit in self.limits if limit.side(measures[limit.measure])]
        unknown = [limit for limit in self.limits if measures[limit.measure] is None]
        limit = (broken or unknown or self.limits)[0]
        value = measures[limit.measure]
        return Check(
            self.name,
            self.title,
            Outcome.FAIL if broken else Outcome.NOT_CHECKED if unknown else Outcome.PASS,
            self.source,
            limit.measure,
            value,
            limit.minimum,
            limit.maximum,
            REGION_OF[limit.measure],
            self.advice.get(limit.side(value) or "", ""),
        )


@dataclass(frozen=True, slots=True)
class Profile:
    name: str
    rules: tuple[Rule, ...]
    occlusion_model: Path = occlusion.SHIPPED


ProfileChoice: TypeAlias = Profile | str | os.PathLike[str]


def load_profile(choice: ProfileChoice) -> Profile:
    """Return a built-in profile by its name, or the one in a TOML file."""
    if isinstance(choice, Profile):
        return choice
    path = BUILT_IN.get(str(choice).lower(), Path(choice))
    if not path.is_file():
        raise InputError(f"{choice}: not a profile; use {', '.join(BUILT_IN)} or a TOML file")
    try:
        described = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _expect(described, "the profile", name=str, checks=dict, occlusion_model=str)
        rules = tuple(_rule(name, table) for name, table in described.get("checks", {}).items())
        if not any(rule.limits for rule in rules):
            raise ValueError("has no [checks.NAME] table with limits")
        model = path.parent / described.get("occlusion_model", occlusion.SHIPPED)
        if not model.is_file():
            raise ValueError(f"its occlusion_model, {model}, is not a file")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    return Profile(described.get("name", path.stem), rules, model)


def _rule(name: str, table: Any) -> Rule:
    where = f"checks.{name}"
    _expect(table, where, title=str, source=str, limits=dict, advice=(str, dict))
    title = table.get("title", name)
    advice = table.get("advice", {})
    if isinstance(advice, str):
        advice = {"low": advice, "high": advice}
    _expect(advice, f"{where}.advice", low=str, high=str)
    limits = tuple(
        _limit(measure, bounds, f"{where}.limits.{measure}") for measure, bounds in table.get("limits", {}).items()
    )
    fallback = dict.fromkeys(("low", "high"), f"Correct this: {title}.")
    return Rule(name, title, table.get("source", ""), limits, fallback | advice)


def _limit(measure: str, bounds: Any, where: str) -> Limit:
    if measure not in REGION_OF:
        raise ValueError(f"{where}: no such measure; the measures are {', '.join(REGION_OF)}")
    _expect(bounds, where, min=(int, float), max=(int, float))
    if not bounds or not bounds.get("min", -math.inf) <= bounds.get("max", math.inf):
        raise ValueError(f"{where} needs a min or a max, and the min cannot be the larger")
    return Limit(measure, bounds.get("min"), bounds.get("max"))


def _expect(table: Any, where: str, /, **known: type | tuple[type, ...]) -> None:
    """Refuse an unknown key, since a misspelt limit would otherwise pass every photo."""
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table with the keys {', '.join(known)}")
    for key, value in table.items():
        if key not in known:
            raise ValueError(f"{where} has the unknown key {key}; the keys there are {', '.join(known)}")
        if isinstance(value, bool) or not isinstance(value, known[key]):
            raise ValueError(f"{where}: {key} cannot be {value!r}")
