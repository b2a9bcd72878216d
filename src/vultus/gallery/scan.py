"""Approximate scores of queries against every row, in 8-bit integers: a quarter of the memory to stream."""

from collections.abc import Iterator
from dataclasses import dataclass

import numkong
import numpy as np
from numpy.typing import NDArray

from vultus.arrays import Flags, Floats, Integers
from vultus.matching.templates import Templates

# Added to every live row's score, so that an erased row, which is all zeros, ranks below any of them.
LIVE = 64.0
# Rounding moves a score by about 0.4 of a quantisation step (one standard deviation).
MARGIN_IN_STEPS = 3.0
# Up to this many queries, the rows are streamed as they lie; for more it pays to repack each tile.
_FEW = 4


@dataclass(frozen=True, slots=True, eq=False)
class Quantised:
    """Row `i` stands for the vector `codes[i] * scales[i]`; `offsets` are LIVE less half the term."""

    codes: NDArray[np.int8]
    scales: Floats
    offsets: Floats

    def __len__(self) -> int:
        return len(self.scales)


@dataclass(frozen=True, slots=True, eq=False)
class Candidates:
    queries: Integers
    rows: Integers
    scores: Floats

    @staticmethod
    def joined(parts: list["Candidates"]) -> "Candidates":
        return Candidates(
            np.concatenate([part.queries for part in parts]),
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    def __getitem__(self, which: Integers | Flags) -> "Candidates":
        return Candidates(self.queries[which], self.rows[which], self.scores[which])

    def ranked(self) -> tuple["Candidates", Integers]:
        """Return them by query, best first and then by row, with each one's rank from 0."""
        ordered = self[np.lexsort((self.rows, -self.scores, self.queries))]
        return ordered, np.arange(len(ordered.rows)) - np.searchsorted(ordered.queries, ordered.queries)


def code_width(dimension: int) -> int:
    return -(-dimension // 4) * 4


def rounded(vectors: Floats, scales: Floats | float) -> NDArray[np.int8]:
    codes = np.zeros((len(vectors), code_width(vectors.shape[1])), np.int8)
    codes[:, : vectors.shape[1]] = np.rint(vectors / scales)
    return codes


def quantise(templates: Templates) -> Quantised:
    scales = np.maximum(np.abs(templates.vectors).max(axis=1), 1e-12) / 127
    return Quantised(rounded(templates.vectors, scales[:, None]), scales, LIVE - templates.terms / 2)


@dataclass(frozen=True, slots=True, eq=False)
class Barred:
    """Subjects whose faces count only from the score `unless_from`. Ids past the end take the last flag."""

    flags: Flags
    unless_from: float

    def of(self, subject_ids: Integers) -> Flags:
        return self.flags.take(subject_ids, mode="clip")


class Shortlister:
    """Keeps, for each query, every row that rounding could have pushed out of its best `k`.

    A barred row may yet fail on its exact score, so it must not take another's place: such rows are kept
    apart, as if for a second set of queries numbered after the first.
    """

    def __init__(self, queries: Templates, k: int, barred: Barred | None) -> None:
        self._step = max(float(np.abs(queries.vectors).max()), 1e-12) / 127
        self._codes = rounded(queries.vectors, self._step)
        self._k, self._barred = k, barred
        self._margin = MARGIN_IN_STEPS * self._step
        self._bars = LIVE + queries.terms / 2 - self._margin + (barred.unless_from if barred else 0)

    def scan(self, rows: Quantised, subject_ids: Integers, start: int, stop: int) -> Candidates:
        """Return the candidates among some of the rows. Several threads may scan at once."""
        count, barred = len(self._codes), self._barred
        floors = np.full(count, LIVE / 2, np.float32)
        found: list[Candidates] = []
        waiting = 0
        for first, scores in self._tiles(rows, start, stop):
            owners = subject_ids[first : first + scores.shape[1]]
            if first == start:
                free = scores[:, ~barred.of(owners)] if barred else scores
                if free.shape[1] > self._k:
                    np.maximum(floors, np.partition(free, -self._k)[:, -self._k] - self._margin, out=floors)
            hopeful = np.flatnonzero(scores.max(axis=1) >= floors)
            scores = scores if len(hopeful) == count else scores[hopeful]
            passing = scores >= floors[hopeful, None]
            if barred and np.count_nonzero(passing) > len(owners) // 4:
                # Few subjects are left, so the floors stay low: it is cheaper to bar whole columns.
                passing &= ~barred.of(owners) | (scores >= self._bars[hopeful, None])
            places = np.flatnonzero(passing)
            queries, columns = np.divmod(places, len(owners))
            new = Candidates(hopeful[queries], columns + first, scores.ravel()[places])
            if barred:
                apart = barred.of(owners[columns])
                kept = ~apart | (new.scores >= self._bars[new.queries])
                new = Candidates(new.queries + count * apart, new.rows, new.scores)[kept]
            found.append(new)
            waiting += len(new.rows)
            if waiting > max(2 * self._k * count, 256):
                best, raised = self._best(found)
                found, waiting, floors = [best], 0, np.maximum(floors, raised)
        return Candidates.joined(found)

    def shortlist(self, parts: list[Candidates]) -> tuple[Integers, Integers]:
        """Return the query and the row of each candidate that is still within reach after all the scans."""
        best, _ = self._best(parts)
        return best.queries % len(self._codes), best.rows

    def _best(self, parts: list[Candidates]) -> tuple[Candidates, Floats]:
        """Return the candidates within reach, and the score that each query's further ones will need."""
        floors = np.zeros(2 * len(self._codes), np.float32)
        ordered, ranks = Candidates.joined(parts).ranked()
        last = ordered[ranks == self._k - 1]
        floors[last.queries] = last.scores - self._margin
        # Thousands of copies of one photo would all be within the margin.
        kept = (ordered.scores >= floors[ordered.queries]) & (ranks < 4 * self._k + 200)
        return ordered[kept], floors[: len(self._codes)]

    def _tiles(self, rows: Quantised, start: int, stop: int) -> Iterator[tuple[int, Floats]]:
        """Yield (queries, rows) scores in pieces that stay in the processor's cache."""
        count = len(self._codes)
        size = max(2**16 // count, 512)
        packed = numkong.dots_pack(self._codes, dtype="int8") if count <= _FEW else None
        for first in range(start, stop, size):
            tile = slice(first, min(first + size, stop))
            if packed is None:
                dots = np.asarray(numkong.dots_packed(self._codes, numkong.dots_pack(rows.codes[tile], dtype="int8")))
            else:
                dots = np.asarray(numkong.dots_packed(rows.codes[tile], packed)).T
            scores = dots.astype(np.float32, order="C")
            scores *= rows.scales[tile] * np.float32(self._step)
            scores += rows.offsets[tile]
            yield first, scores
