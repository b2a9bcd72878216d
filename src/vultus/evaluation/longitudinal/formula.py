"""A user's own model, written as for lme4: `score ~ elapsed * sex + (elapsed | subject)`."""

import re
from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl

from vultus.errors import InputError
from vultus.evaluation.longitudinal.models import Columns, Model, levels

_RANDOM = re.compile(r"\+?\s*\(((?:[^()|]|\([^()|]*\))*)\|\s*subject\s*\)", re.IGNORECASE)
# Names that are not called, and are neither an attribute, a module nor a keyword argument.
_VARIABLE = re.compile(r"(?<![\w.])[^\W\d]\w*\b(?!\s*(?:[(.]|=(?!=)))")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


def variables(formula: str) -> list[str]:
    """Return the names of the columns that a formula uses, as it spells them."""
    found = _VARIABLE.findall(_QUOTED.sub("", formula.partition("~")[2]))
    return [name for name in dict.fromkeys(found) if name not in ("True", "False") and name.lower() != "subject"]


def parse(name: str, formula: str) -> Model:
    response, tilde, right = formula.partition("~")
    random = _RANDOM.findall(right)
    fixed = _RANDOM.sub("", right).strip().removeprefix("+")
    if not tilde or response.strip().lower() != "score" or len(random) != 1 or "|" in fixed:
        raise InputError(
            f"formula {formula!r}: write it like 'score ~ elapsed + (elapsed | subject)', "
            "with one group of random effects, by subject"
        )
    used = variables(formula)
    terms = partial(_terms, fixed=fixed.strip() or "1", random=random[0], used=used)
    return Model(name, formula, tuple(variable.lower() for variable in used), terms, baseline="BT")


def _terms(rows: pl.DataFrame, *, fixed: str, random: str, used: Collection[str]) -> tuple[Columns, Columns]:
    # Imported here: with pandas they take longer to load than the named models take to fit.
    import formulaic
    import pandas as pd

    for cells in rows.select(*{name.lower() for name in used}):
        if cells.dtype == pl.String:
            levels(cells)
    data = pd.DataFrame({name: rows[name.lower()].to_numpy() for name in used}, index=range(len(rows)))

    def columns(terms: str) -> Columns:
        try:
            # A logarithm of zero is refused by name when the model is fitted.
            with np.errstate(all="ignore"):
                matrix = formulaic.model_matrix(terms.replace("^", "**"), data, context={}, na_action="ignore")
            return {_as_lme4(name): matrix[name].to_numpy(dtype=np.float64) for name in matrix.columns}
        except Exception as error:  # A term is a Python expression, which can raise anything.
            raise InputError(f"{terms.strip()!r} cannot be evaluated: {str(error).splitlines()[0]}") from error

    return columns(fixed), columns(random)


def _as_lme4(name: str) -> str:
    return "intercept" if name == "Intercept" else re.sub(r"\[T\.(.*?)\]", r"\1", name).replace(" ** ", "^")
