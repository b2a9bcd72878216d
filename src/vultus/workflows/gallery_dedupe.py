"""Finding one person under two names, and two people under one."""

import math
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import get_type_hints

import numpy as np
from sqlalchemy import select

from vultus.errors import InputError
from vultus.gallery import all_pairs
from vultus.gallery.all_pairs import Block, Population, SubjectPairs, Wanted
from vultus.gallery.mixed_subjects import splits_below
from vultus.gallery.records import Event
from vultus.gallery.schema_casework import distinct_subjects
from vultus.matching.strength import DEFAULT_FMR, checked_rate
from vultus.progress import Progress, silent
from vultus.workflows.gallery_blocks import map_blocks
from vultus.workflows.session import Bound

DEFAULT_TOP = 5000
MOST_PAIRS = 1_000_000
# Two groups of a subject's faces are in doubt when strangers score as high this often.
_MIXED_FMR = 0.01
_PAIRS_AT_ONCE = 500


@dataclass(frozen=True, slots=True)
class Duplicate:
    """Two subjects who may be one person, and their most alike faces.

    `typical_score` is the median over all their faces: far below `score`, it points to one misfiled photo
    rather than to a second name. `by_chance` is how many of the gallery's pairs of strangers score this high.
    """

    first: str
    second: str
    score: float
    fmr: float
    extrapolated: bool
    by_chance: float
    typical_score: float
    same_file: bool
    first_file: str
    second_file: str
    first_id: int
    second_id: int
    first_face: int
    second_face: int


@dataclass(frozen=True, slots=True)
class Mixed:
    """A subject whose `odd_faces` score, on average, like strangers against the other `faces`."""

    subject: str
    subject_id: int
    score: float
    fmr: float
    faces: tuple[int, ...]
    odd_faces: tuple[int, ...]
    odd_files: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Dedupe:
    """Leads for review, the strongest first. `truncated` says that `top` cut a list short."""

    faces: int
    duplicates: tuple[Duplicate, ...]
    mixed: tuple[Mixed, ...]
    truncated: bool

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the duplicates as a CSV, TSV or Parquet table."""
        import polars as pl

        from vultus.tables.writer import write_table

        write_table(pl.DataFrame([asdict(pair) for pair in self.duplicates], schema=get_type_hints(Duplicate)), path)


def find_duplicates(
    bound: Bound,
    *,
    fmr: float = DEFAULT_FMR,
    top: int = DEFAULT_TOP,
    scheduler: str | None = None,
    actor: str | None = None,
    case: str | None = None,
    progress: Progress = silent,
) -> Dedupe:
    """Score every pair of faces, and list the `top` pairs of subjects that match at `fmr`.

    Pairs that an examiner has ruled to be different people are left out. Without a calibration there is no
    threshold, so both lists are simply the `top` most suspect.
    """
    store, calibration = bound.store, bound.calibration
    checked_rate(fmr, "fmr")
    if not 1 <= top <= MOST_PAIRS:
        raise InputError(f"--top must be between 1 and {MOST_PAIRS:,}")
    floor = bound.scale.threshold(fmr) if calibration.calibrated else -math.inf
    ceiling = calibration.threshold(_MIXED_FMR) if calibration.calibrated else math.inf
    with store.database.connected() as connection:
        distinct = {(min(pair), max(pair)) for pair in connection.execute(select(distinct_subjects))}
    population = all_pairs.read_population(store.database, calibration, progress, kind=np.float16)
    count, mixed = len(population), _mixed(bound, population, ceiling, top + 1)
    blocks = all_pairs.quantised_blocks(population)
    del population
    alike = _alike(blocks, Wanted.among(blocks, top + 1 + len(distinct), floor), scheduler, progress)
    pairs = [pair for pair in map(tuple, alike.ids.tolist()) if pair not in distinct]
    duplicates = _examined(bound, pairs, floor, comparisons=count * (count - 1) / 2)
    found = Dedupe(count, duplicates[:top], mixed[:top], max(len(duplicates), len(mixed)) > top)
    store.record([Event("dedupe", details={"faces": count, "duplicates": len(found.duplicates)})], actor, case)
    return found


def _alike(blocks: list[Block], wanted: Wanted, scheduler: str | None, progress: Progress) -> SubjectPairs:
    best = SubjectPairs.none()
    # Each task is made as a worker comes free, and so carries the floor as it has risen by then.
    for found in map_blocks(all_pairs.alike_subjects, blocks, lambda: wanted, scheduler, progress):  # noqa: B023
        best, wanted = wanted.sift([best, found])
    return best


def _examined(bound: Bound, pairs: list[tuple[int, ...]], floor: float, *, comparisons: float) -> tuple[Duplicate, ...]:
    """Score these pairs of subjects exactly, from the store, and describe those that reach `floor`."""
    found: list[Duplicate] = []
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        found += _described(bound, pairs[start : start + _PAIRS_AT_ONCE], floor, comparisons)
    return tuple(sorted(found, key=lambda pair: (-pair.score, pair.first_id, pair.second_id)))


def _described(bound: Bound, pairs: list[tuple[int, ...]], floor: float, comparisons: float) -> Iterator[Duplicate]:
    store, calibration = bound.store, bound.calibration
    arrays = store.arrays_of(np.unique(pairs))
    templates = calibration.templates(arrays.embeddings, sketch=arrays.kinds == "sketch")
    starts, stops = (np.searchsorted(arrays.subject_ids, pairs, side) for side in ("left", "right"))
    scored = []
    for start, stop in zip(starts, stops, strict=True):
        scores = templates[start[0] : stop[0]].against(templates[start[1] : stop[1]])
        if scores.size and scores.max() >= floor:
            best = arrays.face_ids[start + np.unravel_index(scores.argmax(), scores.shape)].tolist()
            scored.append((best, float(scores.max()), float(np.median(scores))))
    stored = store.faces([face_id for best, _, _ in scored for face_id in best])
    names = store.names({face.subject_id for face in stored.values()})
    for best, score, typical in scored:
        # Either may have been erased since the scan began.
        if all(face_id in stored and stored[face_id].subject_id in names for face_id in best):
            first, second = (stored[face_id] for face_id in best)
            rate = float(bound.scale.fmr(score))
            yield Duplicate(
                first=names[first.subject_id],
                second=names[second.subject_id],
                score=score,
                fmr=rate,
                extrapolated=calibration.extrapolated(rate),
                by_chance=rate * comparisons,
                typical_score=typical,
                same_file=first.source.sha256 == second.source.sha256,
                first_file=first.source.name,
                second_file=second.source.name,
                first_id=first.subject_id,
                second_id=second.subject_id,
                first_face=first.id,
                second_face=second.id,
            )


def _mixed(bound: Bound, population: Population, ceiling: float, top: int) -> tuple[Mixed, ...]:
    splits = splits_below(population, ceiling)[:top]
    names = bound.store.names(split.subject_id for split in splits)
    odd = bound.store.faces([face_id for split in splits for face_id in split.odd_faces])
    return tuple(
        Mixed(
            subject=names[split.subject_id],
            subject_id=split.subject_id,
            score=split.score,
            fmr=float(bound.calibration.fmr(split.score)),
            faces=split.main_faces,
            odd_faces=split.odd_faces,
            odd_files=tuple(dict.fromkeys(odd[i].source.name for i in split.odd_faces if i in odd)),
        )
        for split in splits
        if split.subject_id in names
    )
