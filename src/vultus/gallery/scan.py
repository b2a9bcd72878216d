"""Approximate scores of queries against every row, in 8-bit integers: a quarter of the memory to stream."""

import math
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
# Scores worked out at once, and how many rows are screened by their best score.
_TILE = 2**19
_LONGEST_TILE = 2**17
_GROUP = 16
# Rows from which the first floors are set.
_FIRST_SAMPLE = 2**14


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
        # NumPy sorts 16-bit keys in linear time; a scan has at most a few hundred queries.
        ordered = self[np.lexsort((self.rows, -self.scores, self.queries.astype(np.int16)))]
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
            owners = subject_ids[first : first + len(scores)]
            if first == start:
                sample = scores[:_FIRST_SAMPLE]
                self._raise_floors(floors, sample[~barred.of(owners[:_FIRST_SAMPLE])] if barred else sample)
            if barred and barred.of(owners[:: 1 + len(owners) // 64]).mean() > 0.95:
                # With few subjects left the floors stay low, and it is cheaper to bar whole rows.
                scores *= ~barred.of(owners)[:, None] | (scores >= self._bars)
            places, queries = _reaching(scores, floors)
            new = Candidates(queries, places + first, scores[places, queries])
            if barred:
                apart = barred.of(owners[places])
                kept = ~apart | (new.scores >= self._bars[queries])
                new = Candidates(queries + count * apart, new.rows, new.scores)[kept]
            found.append(new)
            waiting += len(new.rows)
            if waiting > max(self._k * count, 256):
                best, raised = self._best(found)
                found, waiting, floors = [best], 0, np.maximum(floors, raised)
        return Candidates.joined(found)

    def shortlist(self, parts: list[Candidates]) -> tuple[Integers, Integers]:
        """Return the query and row of each candidate still within reach after all the scans, best first."""
        best, _ = self._best(parts)
        if self._barred:
            best, _ = Candidates(best.queries % len(self._codes), best.rows, best.scores).ranked()
        return best.queries, best.rows

    def _raise_floors(self, floors: Floats, scores: Floats) -> None:
        if len(scores) > self._k:
            np.maximum(floors, np.partition(scores.T.copy(), -self._k)[:, -self._k] - self._margin, out=floors)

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
        """Yield (rows, queries) scores in pieces that stay in the processor's cache."""
        size = min(_TILE // len(self._codes) // _GROUP * _GROUP, _LONGEST_TILE)
        packed = numkong.dots_pack(self._codes, dtype="int8")
        room = np.empty((min(size, stop - start), len(self._codes)), np.float32)
        for first in range(start, stop, size):
            tile = slice(first, min(first + size, stop))
            dots = np.asarray(numkong.dots_packed(rows.codes[tile], packed))
            steps = rows.scales[tile, None] * np.float32(self._step)
            scores = np.multiply(dots, steps, out=room[: len(dots)], dtype=np.float32, casting="unsafe")
            scores += rows.offsets[tile, None]
            yield first, scores


def _reaching(scores: Floats, floors: Floats) -> tuple[Integers, Integers]:
    """Return the rows and columns of the few scores that reach their column's floor, in about one pass."""
    grouped = scores.reshape(math.gcd(len(scores), _GROUP), -1)
    hopeful = np.flatnonzero(grouped.max(axis=0).reshape(-1, len(floors)) >= floors)
    members, which = np.nonzero(grouped[:, hopeful] >= floors[hopeful % len(floors)])
    return np.divmod(members * grouped.shape[1] + hopeful[which], len(floors))
