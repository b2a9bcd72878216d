"""The dissertation's models, and which of them a table's columns allow.

Coefficients have the names and order that lme4 gives them, but for `intercept`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import TypeAlias

import numpy as np
import polars as pl

from vultus.arrays import Floats
from vultus.errors import InputError
from vultus.evaluation.longitudinal.histories import SIDES
from vultus.evaluation.longitudinal.mixed import MAX_FIXED, Design

Columns: TypeAlias = dict[str, Floats]

# The measures of each variant of Q: the table's own quality, then the dissertation's three.
_QUALITY_MODELS = {
    "Q": ("quality",),
    "QF": ("frontalness",),
    "QI": ("eye_distance",),
    "QFI": ("frontalness", "eye_distance"),
}
_AGE_SQUARED = "I(reference_age^2)"
_FIRST_CALENDAR_YEAR = 1800


@dataclass(frozen=True)
class Model:
    """`terms` makes the fixed and random columns from rows that have all it `needs`.

    `baseline` names the simpler model that this one is tested against, if it contains it.
    """

    name: str
    formula: str
    needs: tuple[str, ...]
    terms: Callable[[pl.DataFrame], tuple[Columns, Columns]]
    baseline: str | None = None

    def complete_rows(self, genuine: pl.DataFrame) -> pl.DataFrame:
        for column in self.needs:
            if column not in genuine.columns:
                raise InputError(f"column {column} is missing or empty")
        return genuine.drop_nulls(list(self.needs)) if self.needs else genuine

    def design(self, rows: pl.DataFrame) -> Design:
        return Design(rows["score"].to_numpy(), rows["subject"].rle_id().to_numpy().astype(np.intp), *self.terms(rows))


def catalogue(genuine: pl.DataFrame, *, quality: Sequence[str] = (), knots: Sequence[float] = ()) -> dict[str, Model]:
    """Return every named model, whether or not `genuine` has the columns for it."""
    with_age = ["elapsed", "reference_age"]
    labels = [name for name in ("sex", "group") if name in genuine.columns]
    labels = [name for name in labels if genuine[name].drop_nulls().n_unique() > 1] or labels or ["sex"]
    by_elapsed = [f"elapsed:{name}" for name in ("reference_age", *labels)]
    models = [
        _linear("A", [], [], None),
        TREND,
        _linear("CT", with_age, ["elapsed"], "BT"),
        _linear("CA", ["probe_age", "reference_age"], ["probe_age"], "A"),
        _linear("D", [*with_age, _AGE_SQUARED, by_elapsed[0]], ["elapsed"], "CT"),
        _linear("E", [*with_age, *labels, _AGE_SQUARED, *by_elapsed], ["elapsed"], "D"),
        *(_quality_model(name, measures) for name, measures in _quality_models(quality).items()),
        _piecewise(genuine, knots),
    ]
    return {model.name: model for model in models}


def _quality_models(measures: Sequence[str]) -> Mapping[str, Sequence[str]]:
    if not measures:
        return _QUALITY_MODELS
    alone = {f"Q_{measure}": [measure] for measure in measures} if len(measures) > 1 else {}
    return {"Q": measures, **alone}


def _quality_model(name: str, measures: Sequence[str]) -> Model:
    main, products = [], []
    for measure in measures:
        trio = [f"{SIDES[0]}_{measure}", "elapsed", f"{SIDES[1]}_{measure}"]
        main += trio
        products += [":".join(pair) for pair in combinations(trio, 2)]
    random = ["elapsed", *(f"{SIDES[1]}_{measure}" for measure in measures)]
    return _linear(name, [*dict.fromkeys(main), *products], random, "BT")


def _linear(name: str, fixed: list[str], random: list[str], baseline: str | None) -> Model:
    factors = (factor for term in fixed if term != _AGE_SQUARED for factor in term.split(":"))
    return Model(
        name=name,
        formula=f"score ~ {' + '.join(fixed) or 1} + ({' + '.join(random) or 1} | subject)",
        needs=tuple(dict.fromkeys(factors)),
        terms=lambda rows: (_expand(rows, fixed), _expand(rows, random)),
        baseline=baseline,
    )


def _expand(rows: pl.DataFrame, terms: list[str]) -> Columns:
    columns: Columns = {"intercept": np.ones(len(rows))}
    for term in terms:
        first, *others = (_factor(rows, name) for name in term.split(":"))
        for other in others:
            first = {f"{a}:{b}": first[a] * other[b] for a in first for b in other}
        columns |= first
    return columns


def _factor(rows: pl.DataFrame, name: str) -> Columns:
    """Return a number's column, or one for each level of a label but the first."""
    if name == _AGE_SQUARED:
        return {name: rows["reference_age"].to_numpy() ** 2}
    if rows[name].dtype != pl.String:
        return {name: rows[name].to_numpy()}
    return {f"{name}{level}": (rows[name] == level).to_numpy().astype(np.float64) for level in levels(rows[name])[1:]}


def levels(labels: pl.Series) -> list[str]:
    """Return a label's levels in order, refusing one that cannot serve as a covariate."""
    found = labels.unique().sort()
    if len(found) < 2:
        raise InputError(f"{labels.name} does not vary")
    if len(found) > MAX_FIXED:
        raise InputError(f"{labels.name} has {len(found):,} levels, and a model takes {MAX_FIXED} fixed effects")
    return found.to_list()


def _piecewise(genuine: pl.DataFrame, knots: Sequence[float]) -> Model:
    """BT with a change of slope at each knot: an elapsed time (the median by default) or a calendar year."""
    knots = sorted(set(knots)) or [round(float(np.median(genuine["elapsed"].to_numpy())), 1)]
    dated = knots[-1] >= _FIRST_CALENDAR_YEAR
    names = [f"elapsed_after_{knot:g}" for knot in knots]
    return Model(
        name="PW",
        formula=f"score ~ elapsed + {' + '.join(names)} + (elapsed | subject)",
        needs=("elapsed", "reference_year") if dated else ("elapsed",),
        terms=partial(_piecewise_terms, knots=dict(zip(names, knots, strict=True))),
        baseline="BT",
    )


def _piecewise_terms(rows: pl.DataFrame, knots: dict[str, float]) -> tuple[Columns, Columns]:
    fixed, random = TREND.terms(rows)
    for name, knot in knots.items():
        start = np.maximum(knot - rows["reference_year"].to_numpy(), 0) if knot >= _FIRST_CALENDAR_YEAR else knot
        fixed[name] = np.maximum(fixed["elapsed"] - start, 0)
    return fixed, random


TREND = _linear("BT", ["elapsed"], ["elapsed"], "A")
