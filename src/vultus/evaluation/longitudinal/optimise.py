"""Minimise many samples' deviances in step, so that each NumPy call serves them all."""

from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags, Floats
from vultus.evaluation.longitudinal.likelihood import Likelihood

_DIFFERENCE = 1e-6
# A deviance is a sum over all subjects, so changes below this share of it are rounding.
_ROUNDING = 1e-12
# Scores that lie exactly on each subject's line have no maximum: Λ grows without end as the residual shrinks.
_RUNAWAY = 1e5


@dataclass(frozen=True)
class Minima:
    """One row for each sample."""

    parameters: Floats
    deviance: Floats
    residual_variance: Floats
    converged: Flags


def inverse_curvature(likelihood: Likelihood, parameters: Floats) -> Floats:
    """Return the first sample's inverse Hessian, with downward curvature mirrored so that steps descend."""
    steps = _DIFFERENCE * np.maximum(1, np.abs(parameters))
    points = np.vstack([parameters, parameters + np.diag(steps)])
    gradients = likelihood(points, np.zeros(len(points), dtype=np.intp)).gradient
    hessian = np.nan_to_num((gradients[1:] - gradients[0]) / steps[:, None])
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    values = np.maximum(np.abs(values), 1e-12 * max(np.abs(values).max(), 1))
    return np.asarray((vectors / values) @ vectors.T)


def minimise(likelihood: Likelihood, start: Floats, inverse: Floats, *, tolerance: float, steps: int) -> Minima:
    """Run BFGS on each sample from `start` and its `inverse` Hessian, until under `tolerance` is to gain.

    Λ is not bounded: the deviance is even in each of its columns, so a variance of zero is an ordinary
    minimum.
    """
    count = len(likelihood.cross_products)
    parameters, inverses = np.tile(start, (count, 1)), np.tile(inverse, (count, 1, 1))
    deviance, gradient, variance = likelihood(parameters, np.arange(count))
    length = np.ones(count)
    for step in range(steps + 1):
        direction = -np.matvec(inverses, gradient)
        slope = np.vecdot(direction, gradient)
        size = np.abs(parameters).max(axis=1)
        converged = (-slope / 2 < tolerance) & (size < _RUNAWAY)
        active = np.flatnonzero(~converged & (length > 1e-12) & (size < _RUNAWAY))
        if step == steps or not len(active):
            break
        # No step more than doubles the parameters' size, which keeps trials out of overflow's reach.
        length[active] = np.minimum(length[active], (1 + size[active]) / np.abs(direction[active]).max(axis=1))
        move = length[active, None] * direction[active]
        trial = likelihood(parameters[active] + move, active)
        enough = 1e-4 * length[active] * slope[active] + _ROUNDING * np.abs(deviance[active])
        better = trial.deviance <= deviance[active] + enough
        length[active] = np.where(better, 1, length[active] / 3)

        moved = active[better]
        inverses[moved] = _updated(inverses[moved], move[better], trial.gradient[better] - gradient[moved])
        parameters[moved] += move[better]
        deviance[moved], gradient[moved], variance[moved] = (values[better] for values in trial)
    return Minima(parameters, deviance, variance, converged)


def _updated(inverses: Floats, move: Floats, change: Floats) -> Floats:
    """Apply the BFGS update. Where the deviance curves downward, lengthen the next step in its place."""
    curvature = np.vecdot(move, change)
    upward = curvature > 0
    scale = np.divide(1, curvature, out=np.zeros_like(curvature), where=upward)[:, None, None]
    projection = np.eye(move.shape[1]) - scale * move[:, :, None] * change[:, None, :]
    updated = projection @ inverses @ projection.mT + scale * move[:, :, None] * move[:, None, :]
    return np.where(upward[:, None, None], updated, 2 * inverses)
