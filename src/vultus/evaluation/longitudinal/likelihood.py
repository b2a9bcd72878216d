"""The deviance of a linear mixed model, and its gradient, from each subject's cross-products.

For one subject, y = Xβ + Zb + ε with b ~ N(0, σ²ΛΛ′) and ε ~ N(0, σ²I). With u = Z′(y − Xβ),
M = I + Λ′Z′ZΛ and v = M⁻¹Λ′u, the subject adds log|M| to the deviance and |y − Xβ|² − u′Λv to the penalised
sum of squares r². Profiling out σ² = r²/n leaves Σ log|M| + n(1 + log(2πr²/n)).

Nothing here depends on how many scores a subject has, and a bootstrap sample is only a weight a subject.
Every function works on a batch of samples, each with its own parameters: β, then the lower triangle of Λ by
rows.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from vultus.arrays import Floats, Integers

# Samples × subjects worked on at once: enough to hide the cost of a NumPy call, few enough to stay in cache.
_BLOCK = 65_536
_LEAST_SUBJECTS_IN_BLOCK = 1024


def _pairs(size: int) -> list[tuple[int, int]]:
    return list(combinations_with_replacement(range(size), 2))


def _positions(size: int) -> Integers:
    """Return where each entry of a symmetric matrix lies in its packed upper triangle."""
    positions = np.zeros((size, size), dtype=np.intp)
    for position, (row, column) in enumerate(_pairs(size)):
        positions[row, column] = positions[column, row] = position
    return positions


@dataclass(frozen=True)
class SubjectSums:
    """Cross-products with subjects on the last axis. D is [X y]; symmetric matrices are packed."""

    counts: Floats
    zz: Floats
    zd: Floats
    dd: Floats
    fixed_size: int
    random_size: int

    @classmethod
    def of(cls, subjects: Integers, data: Floats, random: Floats) -> "SubjectSums":
        """Sum `data`, (p + 1, rows), and `random`, (q, rows), over rows sorted by subject."""
        starts = np.flatnonzero(np.diff(subjects, prepend=-1))

        def sums(left: Floats, right: Floats, pairs: list[tuple[int, int]]) -> Floats:
            totals = np.empty((len(pairs), len(starts)))
            for total, (a, b) in zip(totals, pairs, strict=True):
                np.add.reduceat(left[a] * right[b], starts, out=total)
            return totals

        every_pair = [(a, b) for a in range(len(random)) for b in range(len(data))]
        return cls(
            counts=np.diff(starts, append=len(subjects)).astype(np.float64),
            zz=sums(random, random, _pairs(len(random))),
            zd=sums(random, data, every_pair),
            dd=sums(data, data, _pairs(len(data))),
            fixed_size=len(data) - 1,
            random_size=len(random),
        )

    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return β, (samples, p), and Λ, (samples, q, q)."""
        factor = np.zeros((len(parameters), self.random_size, self.random_size))
        factor[:, *np.tril_indices(self.random_size)] = parameters[:, self.fixed_size :]
        return parameters[:, : self.fixed_size], factor

    def by_subject(self) -> tuple[Floats, Floats]:
        """Return Z′Z, (subjects, q, q), and Z′D, (subjects, q, p + 1)."""
        zd = self.zd.T.reshape(-1, self.random_size, self.fixed_size + 1)
        return self.zz.T[:, _positions(self.random_size)], zd


class Evaluation(NamedTuple):
    deviance: Floats
    gradient: Floats
    residual_variance: Floats


class Likelihood:
    """The deviance of several samples of the same subjects; `weights` is (samples, subjects)."""

    def __init__(self, sums: SubjectSums, weights: Floats) -> None:
        self.sums = sums
        self._weights = weights
        self._scores = weights @ sums.counts
        self.cross_products: Floats = (weights @ sums.dd.T)[:, _positions(sums.fixed_size + 1)]

    def __call__(self, parameters: Floats, samples: Integers) -> Evaluation:
        """Evaluate row i of `parameters` on sample `samples[i]`."""
        size = self.sums.random_size
        fixed, factor = self.sums.split(parameters)
        contrast = np.column_stack([-fixed, np.ones(len(fixed))])  # D·contrast = y − Xβ
        log_determinant, with_zz, with_zd = self._moments(factor, contrast, samples)

        positions = _positions(size)
        inverse_zz, outer_zz = (part[positions][..., positions] for part in np.split(with_zz, 2))
        v_zd = with_zd.reshape(size, len(fixed), size, -1)
        u_v = np.einsum("asbj,sj->sba", v_zd, contrast)
        dd_contrast = np.einsum("sij,sj->si", self.cross_products[samples], contrast)
        squares = (dd_contrast * contrast).sum(axis=1) - (factor * u_v).sum(axis=(1, 2))
        # Rounding can leave nothing of a near-perfect fit: NaN makes the optimiser step back.
        variance = np.where(squares > 0, squares, np.nan) / self._scores[samples]

        by_fixed = (np.einsum("sba,asbj->sj", factor, v_zd) - dd_contrast)[:, :-1] / variance[:, None]
        spread = inverse_zz + outer_zz / variance[:, None, None]
        by_factor = np.einsum("dbsac,scd->sab", spread, factor) - u_v / variance[:, None, None]
        return Evaluation(
            deviance=log_determinant + self._scores[samples] * (1 + np.log(2 * np.pi * variance)),
            gradient=2 * np.column_stack([by_fixed, by_factor[:, *np.tril_indices(size)]]),
            residual_variance=variance,
        )

    def _moments(self, factor: Floats, contrast: Floats, samples: Integers) -> tuple[Floats, Floats, Floats]:
        """Return the weighted sums over subjects of log|M|, of M⁻¹ and vv′ times Z′Z, and of v times Z′D."""
        sums, count = self.sums, len(samples)
        size, packed = sums.random_size, len(sums.zz)
        # M and Λ′u are linear in the cross-products, so one matrix product gives each for a whole block.
        unpack = np.eye(packed)[_positions(size)]
        to_m = np.einsum("sca,cdk,sdb->absk", factor, unpack, factor)[np.triu_indices(size)]
        to_minus_u = np.einsum("sba,sj->asbj", factor, -contrast).reshape(size, count, -1)

        log_determinant = np.zeros(count)
        with_zz, with_zd = np.zeros((2 * packed, count, packed)), np.zeros((size, count, len(sums.zd)))
        width = min(len(sums.counts), max(_LEAST_SUBJECTS_IN_BLOCK, _BLOCK // count))
        height = max(1, _BLOCK // width)
        for left in range(0, len(sums.counts), width):
            columns = slice(left, left + width)
            zz, zd = sums.zz[:, columns], sums.zd[:, columns]
            for top in range(0, count, height):
                rows = slice(top, top + height)
                weights = self._weights[samples[rows], columns]
                matrix = to_m[:, rows] @ zz
                log_determinant[rows] += np.vecdot(np.log(_sweep(matrix, size)), weights)
                v = _multiply(matrix, to_minus_u[:, rows] @ zd)
                matrix *= weights
                with_zz[:packed, rows] -= matrix @ zz.T
                weighted = v * weights
                with_zd[:, rows] += weighted @ zd.T
                for entry, (a, b) in zip(matrix, _pairs(size), strict=True):
                    np.multiply(weighted[a], v[b], out=entry)
                with_zz[packed:, rows] += matrix @ zz.T
        return log_determinant, with_zz, with_zd


def _entries(packed: Floats, size: int) -> dict[tuple[int, int], Floats]:
    """Return views of a packed symmetric matrix by row and column."""
    upper = dict(zip(_pairs(size), packed, strict=True))
    return upper | {(b, a): entry for (a, b), entry in upper.items()}


def _sweep(packed: Floats, size: int) -> Floats:
    """Replace each matrix S by −(I + S)⁻¹ and return |I + S|.

    One NumPy call works on an entry of all the matrices: LAPACK's cost for each call is many times the
    arithmetic of matrices this small.
    """
    m = _entries(packed, size)
    determinant = np.ones_like(m[0, 0])
    for k in range(size):
        pivot, others = m[k, k], [a for a in range(size) if a != k]
        pivot += 1
        determinant *= pivot
        np.divide(-1, pivot, out=pivot)
        for index, a in enumerate(others):
            ratio = m[a, k] * pivot
            for b in others[index:]:
                m[a, b] += ratio * m[k, b]
            np.negative(ratio, out=m[a, k])
    return determinant


def _multiply(packed: Floats, vectors: Floats) -> Floats:
    m = _entries(packed, len(vectors))
    product = np.empty_like(vectors)
    for a, total in enumerate(product):
        np.multiply(m[a, 0], vectors[0], out=total)
        for b in range(1, len(vectors)):
            total += m[a, b] * vectors[b]
    return product
