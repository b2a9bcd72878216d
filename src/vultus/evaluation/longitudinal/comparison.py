"""Each model's estimates and intervals, and how it compares with the simpler model that it contains."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy.special import chdtrc

from vultus.arrays import Floats
from vultus.evaluation.longitudinal.mixed import Estimates, MixedFit
from vultus.evaluation.longitudinal.models import Model
from vultus.evaluation.longitudinal.resampling import Interval, interval

Matrix: TypeAlias = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class LikelihoodRatio:
    """A test against a simpler model on the same rows. Conservative where they differ in variances."""

    against: str
    statistic: float
    degrees: int
    p_value: float


@dataclass(frozen=True)
class Bootstrap:
    """95% intervals and standard errors from the `samples` that could be fitted."""

    samples: int
    fixed: Mapping[str, Interval]
    standard_errors: Mapping[str, float]
    residual_variance: Interval
    random_covariance: tuple[tuple[Interval, ...], ...]


@dataclass(frozen=True)
class ModelFit:
    """One fitted model. `left_out` counts the genuine scores that lack one of its covariates.

    `intraclass_correlation` is the share of the unexplained variance that lies between subjects, where the
    other random terms are zero. `pseudo_r2` is the share of a variance that the model removes: of model A's
    for `residual`, and of model BT's for `intercept` and `elapsed`.
    """

    formula: str
    scores: int
    subjects: int
    left_out: int
    parameters: int
    deviance: float
    aic: float
    bic: float
    fixed: Mapping[str, float]
    standard_errors: Mapping[str, float]
    residual_variance: float
    random_terms: tuple[str, ...]
    random_covariance: Matrix
    singular: bool
    converged: bool
    intraclass_correlation: float | None
    pseudo_r2: Mapping[str, float]
    likelihood_ratio: LikelihoodRatio | None
    bootstrap: Bootstrap | None


class Fits:
    """Fits models to one table. A baseline is refitted for a model that had to leave rows out."""

    def __init__(self, genuine: pl.DataFrame, models: Mapping[str, Model]) -> None:
        self._genuine, self._models = genuine, models
        self._on_every_row: dict[str, MixedFit] = {}

    def fit(self, name: str, rows: pl.DataFrame | None = None) -> MixedFit:
        model = self._models[name]
        rows = model.complete_rows(self._genuine) if rows is None else rows
        if len(rows) < len(self._genuine) or name not in ("A", "BT"):
            return MixedFit(model.design(rows))
        if name not in self._on_every_row:
            self._on_every_row[name] = MixedFit(model.design(rows))
        return self._on_every_row[name]

    def describe(self, name: str, fit: MixedFit, draws: Estimates | None) -> ModelFit:
        model = self._models[name]
        rows = model.complete_rows(self._genuine)
        covariance, residual = fit.estimates.random_covariance[0], float(fit.estimates.residual_variance[0])
        between = float(covariance[0, 0])
        return ModelFit(
            formula=model.formula,
            scores=fit.scores,
            subjects=fit.subjects,
            left_out=len(self._genuine) - fit.scores,
            parameters=fit.parameter_count,
            deviance=fit.deviance,
            aic=fit.deviance + 2 * fit.parameter_count,
            bic=fit.deviance + math.log(fit.scores) * fit.parameter_count,
            fixed=_by_name(fit, fit.estimates.fixed[0]),
            standard_errors=_by_name(fit, fit.standard_errors()),
            residual_variance=residual,
            random_terms=fit.random_names,
            random_covariance=tuple(map(tuple, covariance.tolist())),
            singular=fit.singular,
            converged=fit.converged,
            intraclass_correlation=between / (between + residual) if fit.random_names[0] == "intercept" else None,
            pseudo_r2={} if name == "A" else self._pseudo_r2(name, fit, rows),
            likelihood_ratio=self._test(fit, model.baseline, rows),
            bootstrap=_bootstrap(fit, draws) if draws else None,
        )

    def _pseudo_r2(self, name: str, fit: MixedFit, rows: pl.DataFrame) -> dict[str, float]:
        shares = {
            "residual": 1 - fit.estimates.residual_variance[0] / self.fit("A", rows).estimates.residual_variance[0]
        }
        if name != "BT" and fit.random_names == ("intercept", "elapsed") and self._contains(fit, "BT"):
            trend = self.fit("BT", rows)
            if not trend.singular:
                left = np.diag(fit.estimates.random_covariance[0]) / np.diag(trend.estimates.random_covariance[0])
                shares |= dict(zip(fit.random_names, 1 - left, strict=True))
        return {variance: float(share) for variance, share in shares.items()}

    def _contains(self, fit: MixedFit, name: str) -> bool:
        fixed, random = self._models[name].terms(self._genuine.head(1))
        return set(fixed) <= set(fit.fixed_names) and set(random) <= set(fit.random_names)

    def _test(self, fit: MixedFit, name: str | None, rows: pl.DataFrame) -> LikelihoodRatio | None:
        if name is None or not self._contains(fit, name):
            return None
        baseline = self.fit(name, rows)
        degrees = fit.parameter_count - baseline.parameter_count
        if degrees < 1 or not (fit.converged and baseline.converged):
            return None
        statistic = max(baseline.deviance - fit.deviance, 0)
        return LikelihoodRatio(name, statistic, degrees, float(chdtrc(degrees, statistic)))


def _by_name(fit: MixedFit, values: Floats) -> dict[str, float]:
    return dict(zip(fit.fixed_names, values.tolist(), strict=True))


def _bootstrap(fit: MixedFit, draws: Estimates) -> Bootstrap:
    return Bootstrap(
        samples=len(draws.fixed),
        fixed=dict(zip(fit.fixed_names, map(interval, draws.fixed.T), strict=True)),
        standard_errors=_by_name(fit, draws.fixed.std(axis=0)),
        residual_variance=interval(draws.residual_variance),
        random_covariance=tuple(tuple(map(interval, row)) for row in draws.random_covariance.T),
    )
