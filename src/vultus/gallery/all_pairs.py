"""Every pair of a gallery's faces, in independent blocks that threads or a cluster's workers can share out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from vultus.arrays import Floats, Integers
from vultus.gallery import queries
from vultus.gallery.database import Database
from vultus.gallery.index import Scoring, faces_at_once, read_templates, template_width
from vultus.gallery.scan import MARGIN_IN_STEPS, rounded
from vultus.gallery.schema import faces
from vultus.matching.templates import Templates
from vultus.progress import Progress

# Rows and columns of the scores that are worked out at once.
TILE = 1024


@dataclass(frozen=True, slots=True, eq=False)
class Population:
    """Faces in memory. To save room, `templates.vectors` may be float16; indexing gives float32."""

    face_ids: Integers
    subject_ids: Integers
    templates: Templates

    def __len__(self) -> int:
        return len(self.face_ids)

    def __getitem__(self, rows: slice | Integers) -> "Population":
        part = self.templates[rows]
        exact = Templates(part.vectors.astype(np.float32, copy=False), part.terms)
        return Population(self.face_ids[rows], self.subject_ids[rows], exact)


def read_population(
    database: Database, calibration: Scoring, progress: Progress, *, kind: type[np.floating[Any]]
) -> Population:
    with database.connected() as connection:
        state = queries.state(connection)
    width = template_width(calibration, state.pack.dimension)
    face_ids, subject_ids = np.empty((2, state.faces), np.int64)
    vectors, terms = np.empty((state.faces, width), kind), np.empty(state.faces, np.float32)
    count, step = 0, faces_at_once(state.pack.dimension)
    for start in range(0, state.last_face, step):
        stop = min(start + step, state.last_face)
        with database.reading() as connection:
            ids, owners, found = read_templates(database, connection, calibration, faces.c.id.between(start + 1, stop))
        part, count = slice(count, count + len(ids)), count + len(ids)
        face_ids[part], subject_ids[part], vectors[part], terms[part] = (
            ids,
            owners,
            found.vectors,
            found.terms,
        )
        progress("Reading faces", stop, state.last_face)
    return Population(face_ids[:count], subject_ids[:count], Templates(vectors[:count], terms[:count]))


def block_rows(population: Population) -> int:
    """Return a block's length: a second's work at most for a pair of them, and several pairs if possible."""
    most = 2**22 // population.templates.vectors.shape[1]
    return TILE * max(min(most, len(population) // 4) // TILE, 1)


def tiles(rows: int, columns: int, *, same: bool) -> Iterator[tuple[slice, slice]]:
    """Yield the tiles of two blocks, or of the upper half of one block against itself."""
    for left in range(0, columns, TILE):
        for top in range(0, left + 1 if same else rows, TILE):
            yield slice(top, top + TILE), slice(left, left + TILE)


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Faces in 8 bits, `codes * step`, in rising order of term."""

    subject_ids: Integers
    codes: NDArray[np.int8]
    step: float
    half_terms: Floats


def quantised_blocks(population: Population) -> list[Block]:
    """Sorting by term lets a tile's least term stand for all of its columns, so one pass screens it."""
    order, size = np.argsort(population.templates.terms), block_rows(population)
    blocks = []
    for start in range(0, len(order), size):
        part = population[order[start : start + size]]
        step = float(np.abs(part.templates.vectors).max()) / 127
        blocks.append(Block(part.subject_ids, rounded(part.templates.vectors, step), step, part.templates.terms / 2))
    return blocks


@dataclass(frozen=True, slots=True, eq=False)
class SubjectPairs:
    """Pairs of subjects, the lower id first, with the approximate score of their most alike faces."""

    ids: Integers
    scores: Floats

    @staticmethod
    def none() -> "SubjectPairs":
        return SubjectPairs(np.empty((0, 2), np.int64), np.empty(0, np.float32))


@dataclass(frozen=True, slots=True)
class Wanted:
    """The best `top` pairs of subjects that reach `floor`, and those that rounding by `margin` may hide."""

    top: int
    floor: float
    margin: float

    @staticmethod
    def among(blocks: list[Block], top: int, floor: float) -> "Wanted":
        margin = MARGIN_IN_STEPS * max((block.step for block in blocks), default=0.0)
        return Wanted(top, floor - margin, margin)

    def sift(self, parts: list[SubjectPairs]) -> tuple[SubjectPairs, "Wanted"]:
        """Return what is still wanted of these, each pair once, and the raised floor for any further ones."""
        ids, scores = np.concatenate([p.ids for p in parts]), np.concatenate([p.scores for p in parts])
        order = np.argsort(-scores, kind="stable")
        _, firsts = np.unique(ids[order, 0] << 32 | ids[order, 1], return_index=True)
        # Thousands of copies of one photo would all be within the margin.
        best = order[np.sort(firsts)][: 4 * self.top + 200]
        floor = self.floor if len(best) < self.top else max(self.floor, scores[best[self.top - 1]] - self.margin)
        best = best[scores[best] >= floor]
        return SubjectPairs(ids[best], scores[best]), Wanted(self.top, float(floor), self.margin)


def alike_subjects(task: tuple[Block, Block | None, Wanted]) -> SubjectPairs:
    """Return the wanted pairs between two blocks, or within one."""
    one, other, wanted = task
    same, other = other is None, other or one
    unit = np.float32(one.step * other.step)
    found, waiting = [SubjectPairs.none()], 0
    for rows, columns in tiles(len(one.codes), len(other.codes), same=same):
        if rows.start == 0:
            packed = numkong.dots_pack(other.codes[columns], dtype="int8")
        dots = np.asarray(numkong.dots_packed(one.codes[rows], packed))
        if same and rows == columns:
            np.fill_diagonal(dots, -(2**30))
        needed = one.half_terms[rows] + wanted.floor
        hopeful = np.flatnonzero(dots.max(axis=1) * unit - other.half_terms[columns.start] >= needed)
        if not len(hopeful):
            continue
        scores = dots[hopeful].astype(np.float32) * unit - other.half_terms[columns]
        across, down = np.nonzero(scores >= needed[hopeful, None])
        firsts = hopeful[across] + rows.start
        ids = np.column_stack([one.subject_ids[firsts], other.subject_ids[down + columns.start]])
        strangers = ids[:, 0] != ids[:, 1]
        found.append(SubjectPairs(np.sort(ids[strangers]), (scores[across, down] - one.half_terms[firsts])[strangers]))
        waiting += len(found[-1].scores)
        if waiting > 4 * wanted.top:
            kept, wanted = wanted.sift(found)
            found, waiting = [kept], 0
    return wanted.sift(found)[0]
