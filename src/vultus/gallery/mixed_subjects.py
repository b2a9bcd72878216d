"""Subjects whose faces fall into two groups that look like different people."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.gallery.all_pairs import Population

# A subject with more faces is examined this many at a time.
_MOST_FACES = 2000
_FACES_AT_ONCE = 8192


@dataclass(frozen=True, slots=True)
class Split:
    """`score` is the mean between the two groups. `odd_faces` are the smaller group, or the later of equals."""

    subject_id: int
    score: float
    main_faces: tuple[int, ...]
    odd_faces: tuple[int, ...]


def splits_below(population: Population, ceiling: float) -> list[Split]:
    """Return each subject's weakest division, where its score is under `ceiling`; lowest first."""
    found = []
    for rows in _subjects_of_one_size(population.subject_ids):
        part = population[rows]
        vectors, half = part.templates.vectors, part.templates.terms / 2
        scores = vectors @ vectors.transpose(0, 2, 1) - half[:, :, None] - half[:, None, :]
        for place in np.flatnonzero(scores.min(axis=(1, 2)) < ceiling):
            odd = _odd_ones(scores[place])
            if (between := float(scores[place][odd][:, ~odd].mean())) < ceiling:
                ids = part.face_ids[place]
                subject_id = int(part.subject_ids[place, 0])
                found.append(Split(subject_id, between, tuple(ids[~odd].tolist()), tuple(ids[odd].tolist())))
    return sorted(found, key=lambda split: (split.score, split.subject_id))


def _subjects_of_one_size(subject_ids: Integers) -> Iterator[Integers]:
    """Yield (subjects, faces) arrays of rows, so that many subjects are scored with one product."""
    order = np.argsort(subject_ids, kind="stable")
    ordered = subject_ids[order]
    starts = np.flatnonzero((np.arange(len(order)) - np.searchsorted(ordered, ordered)) % _MOST_FACES == 0)
    sizes = np.diff(starts, append=len(order))
    for size in np.unique(sizes[sizes > 1]).tolist():
        rows = order[starts[sizes == size, None] + np.arange(size)]
        yield from np.array_split(rows, -(-rows.size // _FACES_AT_ONCE))


def _odd_ones(scores: Floats) -> Flags:
    """Divide by average linkage, under which a life's photos hold together through the years between them."""
    if len(scores) == 2:
        return np.array([False, True])
    from scipy.cluster import hierarchy

    distances = scores.max() - scores[np.triu_indices(len(scores), 1)]
    root = hierarchy.to_tree(hierarchy.linkage(distances, "average"))
    smaller = min(root.left.pre_order(), root.right.pre_order(), key=lambda group: (len(group), -min(group)))
    return np.isin(np.arange(len(scores)), smaller)
