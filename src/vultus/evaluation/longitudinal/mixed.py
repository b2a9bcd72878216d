"""Fit a linear mixed model by maximum likelihood, and refit it to bootstrap samples of subjects."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.evaluation.longitudinal.likelihood import Likelihood, SubjectSums
from vultus.evaluation.longitudinal.optimise import Minima, inverse_curvature, minimise

MAX_FIXED = 40
MAX_RANDOM = 8

# lme4's limit for a singular fit, here on decorrelated terms so that their units do not matter.
_SINGULAR = 1e-4
# How much deviance may be left to gain. A sample's 1e-3 is 3% of a standard error.
_FIT_TOLERANCE = 1e-11
_SAMPLE_TOLERANCE = 1e-3
_COLLINEAR = 1e-7
_WEIGHTS_IN_BATCH = 1 << 20


@dataclass(frozen=True)
class Design:
    """The columns of a model by name. `subjects` numbers each row's subject from 0, in rising order."""

    scores: Floats
    subjects: Integers
    fixed: dict[str, Floats]
    random: dict[str, Floats]


@dataclass(frozen=True)
class Estimates:
    """Fixed effects (samples, p), random covariance (samples, q, q) and residual variance (samples,)."""

    fixed: Floats
    random_covariance: Floats
    residual_variance: Floats


@dataclass(frozen=True)
class SubjectEffects:
    """Each subject's predicted random effects, (subjects, q), and how surprising its scores make them.

    Under the model, `distance` is χ² with `degrees` degrees of freedom, however few scores the subject has.
    """

    effects: Floats
    distance: Floats
    degrees: Integers


class MixedFit:
    """The maximum-likelihood fit of a design. `estimates` holds one sample: the data themselves."""

    def __init__(self, design: Design) -> None:
        _check_size(design)
        # The optimiser sees orthonormal terms and scaled least-squares residuals, whatever the units.
        fixed, self._from_fixed = _orthonormal(design.fixed)
        random, self._from_random = _orthonormal(design.random)
        self._least_squares = fixed @ design.scores / len(design.scores)
        left = design.scores - self._least_squares @ fixed
        self._scale = float(left.std())
        if self._scale <= 1e-10 * np.abs(design.scores).max():
            raise InputError("the fixed effects explain the scores exactly, which leaves no variance to estimate")
        self._sums = SubjectSums.of(design.subjects, np.vstack([fixed, left / self._scale]), random)

        self.scores, self.subjects = len(design.scores), len(self._sums.counts)
        self.fixed_names, self.random_names = tuple(design.fixed), tuple(design.random)
        self._whole = Likelihood(self._sums, np.ones((1, self.subjects)))
        best = self._optimum()
        self._parameters, self._variance = best.parameters[0], float(best.residual_variance[0])
        self._factor = self._sums.split(best.parameters)[1][0]
        self.parameter_count = len(self._parameters) + 1
        self.deviance = float(best.deviance[0] + 2 * self.scores * np.log(self._scale))
        self.converged = bool(best.converged[0])
        self.singular = bool(np.linalg.svd(self._factor, compute_uv=False).min() < _SINGULAR)
        self.estimates = self._in_units(best.parameters, best.residual_variance)

    def _optimum(self) -> Minima:
        size = self._sums.random_size
        start = np.concatenate([np.zeros(self._sums.fixed_size), np.eye(size)[np.tril_indices(size)] / 2])
        # Restart from the true curvature until it, too, finds nothing to gain.
        for _ in range(30):
            inverse = inverse_curvature(self._whole, start)
            best = minimise(self._whole, start, inverse, tolerance=_FIT_TOLERANCE, steps=12)
            if np.array_equal(best.parameters[0], start):
                break
            start = best.parameters[0]
        return best

    def _in_units(self, parameters: Floats, variance: Floats) -> Estimates:
        fixed, factor = self._sums.split(parameters)
        factor = self._from_random @ factor
        variance = variance * self._scale**2
        return Estimates(
            fixed=(self._least_squares + self._scale * fixed) @ self._from_fixed.T,
            random_covariance=variance[:, None, None] * (factor @ factor.mT),
            residual_variance=variance,
        )

    def _shrinkage(self, zz: Floats) -> Floats:
        """Return Λ(I + Λ′Z′ZΛ)⁻¹Λ′ for each subject."""
        factor = self._factor
        return np.asarray(factor @ np.linalg.inv(np.eye(len(factor)) + factor.T @ zz @ factor) @ factor.T)

    def standard_errors(self) -> Floats:
        """Return the fixed effects' standard errors, given the estimated variances."""
        zz, zd = self._sums.by_subject()
        explained = np.tensordot(zd, self._shrinkage(zz) @ zd, axes=([0, 1], [0, 1]))
        information = (self._whole.cross_products[0] - explained)[:-1, :-1]
        covariance = self._from_fixed @ np.linalg.pinv(information, hermitian=True) @ self._from_fixed.T
        return np.asarray(np.sqrt(np.abs(np.diag(covariance)) * self.estimates.residual_variance[0]))

    def subject_effects(self) -> SubjectEffects:
        zz, zd = self._sums.by_subject()
        shrinkage = self._shrinkage(zz)
        residual = zd @ np.append(-self._parameters[: self._sums.fixed_size], 1)
        effects = np.matvec(shrinkage, residual)
        # Z′V⁻¹(y − Xβ) has covariance σ²Z′V⁻¹Z, whose rank is lower for a subject seen at only one time.
        values, vectors = np.linalg.eigh(zz - zz @ shrinkage @ zz)
        along = np.vecmat(residual - np.matvec(zz, effects), vectors)
        seen = values > 1e-9 * values[:, -1:]
        distance = np.divide(along**2, values, out=np.zeros_like(values), where=seen).sum(axis=1)
        return SubjectEffects(self._scale * effects @ self._from_random.T, distance / self._variance, seen.sum(axis=1))

    def refit(self, weights: Floats) -> Estimates:
        """Refit once for each row of `weights`, (samples, subjects); see `bootstrap` for what is left out."""
        return self._refit(weights, *self._warm_start())

    def bootstrap(self, samples: int, *, seed: int, advance: Callable[[int], None] | None = None) -> Estimates:
        """Refit to `samples` draws of as many subjects, with replacement; one drawn twice counts as two.

        Draws that do not converge, or that lack every subject who determines some coefficient, are left out.
        `advance` is told how many samples are done. The result does not depend on the number of cores.
        """
        start, inverse = self._warm_start()
        batch = min(1000, max(16, _WEIGHTS_IN_BATCH // self.subjects))

        def run(first: int) -> Estimates:
            generator = np.random.default_rng([seed, first])
            weights = np.empty((min(batch, samples - first), self.subjects))
            for row in weights:
                row[:] = np.bincount(generator.integers(self.subjects, size=len(row)), minlength=len(row))
            return self._refit(weights, start, inverse)

        firsts, parts = range(0, samples, batch), []
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            for first, part in zip(firsts, pool.map(run, firsts), strict=True):
                parts.append(part)
                if advance:
                    advance(min(first + batch, samples))
        return Estimates(
            np.concatenate([part.fixed for part in parts]),
            np.concatenate([part.random_covariance for part in parts]),
            np.concatenate([part.residual_variance for part in parts]),
        )

    def _warm_start(self) -> tuple[Floats, Floats]:
        """Return the optimum and its inverse Hessian, moved off zero variances, which have no gradient."""
        factor = self._factor.copy()
        np.fill_diagonal(
            factor,
            np.copysign(np.maximum(np.abs(np.diag(factor)), self.subjects**-0.25 / 2), np.diag(factor)),
        )
        start = np.concatenate([self._parameters[: self._sums.fixed_size], factor[np.tril_indices(len(factor))]])
        return start, inverse_curvature(self._whole, start)

    def _refit(self, weights: Floats, start: Floats, inverse: Floats) -> Estimates:
        likelihood = Likelihood(self._sums, weights)
        # With few subjects the deviance is far from quadratic, so the expected gain misleads.
        tolerance = _SAMPLE_TOLERANCE * min(1, self.subjects / 10_000) ** 2
        best = minimise(likelihood, start, inverse, tolerance=tolerance, steps=300)
        determined = np.linalg.eigvalsh(likelihood.cross_products[:, :-1, :-1])[:, 0] > 1e-10 * self.scores
        usable = best.converged & determined
        return self._in_units(best.parameters[usable], best.residual_variance[usable])


def _check_size(design: Design) -> None:
    for kind, names, limit in (("fixed", design.fixed, MAX_FIXED), ("random", design.random, MAX_RANDOM)):
        if not 1 <= len(names) <= limit:
            raise InputError(f"it has {len(names)} {kind} effects, and a model takes from 1 to {limit}")
    subjects = int(design.subjects[-1]) + 1 if len(design.subjects) else 0
    if subjects < 3:
        raise InputError(f"a model needs at least 3 subjects, and there are {subjects}")
    if len(design.scores) == subjects:
        raise InputError(
            "every subject has a single genuine score, so differences between people cannot be told from "
            "noise; some need three photos or more"
        )
    if len(design.scores) <= len(design.fixed) + len(design.random):
        raise InputError(f"{len(design.scores)} scores are too few for the model's coefficients")


def _orthonormal(columns: dict[str, Floats]) -> tuple[Floats, Floats]:
    """Return uncorrelated terms of mean square 1, (k, rows), and the matrix that undoes the change."""
    names, basis = list(columns), np.array(list(columns.values()), dtype=np.float64)
    rows, back = basis.shape[1], np.eye(len(names))
    for index, (name, column) in enumerate(zip(names, basis, strict=True)):
        if not np.isfinite(column).all():
            raise InputError(f"{name} is not a finite number in every row")
        before = np.linalg.norm(column)
        # Gram-Schmidt, twice: once is not enough for terms as alike as an age and its square.
        for _ in range(2):
            overlap = basis[:index] @ column / rows
            column -= overlap @ basis[:index]
            back[:, index] -= back[:, :index] @ overlap
        after = np.linalg.norm(column)
        if after <= _COLLINEAR * before:
            sizes = [abs(back[other, index]) * np.linalg.norm(columns[names[other]]) for other in range(index)]
            others = [other for other, size in zip(names, sizes, strict=False) if size > 1e-6 * before]
            if others in ([], ["intercept"]):
                raise InputError(f"{name} does not vary")
            raise InputError(f"{name} is collinear with {', '.join(others)}, so their effects cannot be told apart")
        column *= np.sqrt(rows) / after
        back[:, index] *= np.sqrt(rows) / after
    return basis, back
