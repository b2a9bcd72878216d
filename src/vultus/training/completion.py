"""Every rater's rating of every face, from a few answers to "which is better?" (Yi et al., 2013)."""

import numpy as np
from scipy import optimize, sparse, special

from vultus.arrays import Floats, Integers

_MOST_TASTES = 6
# The trace norm's weight, as a share of the largest singular value that chance answers would give.
_PENALTY = 0.3
_MOST_STEPS = 150


def complete_ratings(raters: Integers, left: Integers, right: Integers, preference: Floats) -> Floats:
    """Return the (raters, faces) matrix of low rank that best explains the answers.

    Each answer is a rater's and two faces' numbers, and a `preference`: 1 for left, 0 for right, 0.5 for similar.
    The loss is logistic. The matrix is kept as two factors, whose squared norms stand for its trace norm.
    """
    rows, columns = int(raters.max()) + 1, int(max(left.max(), right.max())) + 1
    rank = min(_MOST_TASTES, rows)
    by_rater = sparse.eye_array(rows, format="csr")[raters]
    faces = sparse.eye_array(columns, format="csr")
    by_pair = faces[left] - faces[right]
    penalty = _PENALTY * np.sqrt(len(raters) / (2 * rows * columns)) * (np.sqrt(rows) + np.sqrt(columns))

    def cost(factors: Floats) -> tuple[float, Floats]:
        tastes, traits = np.split(factors.reshape(-1, rank), [rows])
        taste, gap = by_rater @ tastes, by_pair @ traits
        margin = np.einsum("ij,ij->i", taste, gap)
        error = (special.expit(margin) - preference)[:, None]
        loss = np.logaddexp(0, margin).sum() - preference @ margin + penalty / 2 * factors @ factors
        return loss, np.vstack([by_rater.T @ (error * gap), by_pair.T @ (error * taste)]).ravel() + penalty * factors

    # From a start where the raters agree, so that their shared taste is found first.
    start = np.random.default_rng(0).normal(0, 0.01, (rows + columns, rank))
    start[:rows, 0] = 1
    found = optimize.minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": _MOST_STEPS})
    tastes, traits = np.split(found.x.reshape(-1, rank), [rows])
    ratings: Floats = tastes @ traits.T
    return ratings


def median_rating(ratings: Floats) -> Floats:
    """Return each face's median rating, once every rater's are scaled to run from 0 to 1."""
    lowest, spread = ratings.min(axis=1, keepdims=True), np.ptp(ratings, axis=1, keepdims=True)
    labels: Floats = np.median((ratings - lowest) / np.maximum(spread, np.finfo(float).tiny), axis=0)
    return labels
