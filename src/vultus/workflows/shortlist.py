"""From a whole gallery to the few subjects worth scoring in full."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags, Integers
from vultus.matching.collections import Enrolled
from vultus.matching.pooling import Sightings
from vultus.matching.templates import Templates
from vultus.workflows.session import Bound

# A subject's pooled score can pass that of a subject with a better single face, so more are kept than asked for.
_SPARE_SUBJECTS = 10


def shortlist(
    gallery: Bound, queries: Templates, count: int, *, excluded: Flags | None = None, unless_from: float | None = None
) -> list[Integers]:
    """Return, for each query, the ids of at least `count` subjects with the best faces, where there are so many.

    Subjects flagged in `excluded` are listed only for a face that scores `unless_from` or more.
    """
    faces, subjects = gallery.state.faces, gallery.state.subjects
    wanted = min(count + (_SPARE_SUBJECTS if faces > subjects else 0), subjects)
    # Excluded subjects come on top of those wanted, so such a list is not cut.
    kept = wanted if faces > subjects and excluded is None else None
    index = gallery.store.index(gallery.calibration)
    lists: list[Integers] = [np.zeros(0, np.int64)] * len(queries)
    waiting = list(range(len(queries) if wanted else 0))
    depth = math.ceil(wanted * min(faces / max(subjects, 1), 4))
    while waiting:
        found = index.owners_of_best(queries[waiting], depth, excluded=excluded, unless_from=unless_from)
        for query, owners in zip(waiting, found, strict=True):
            lists[query] = np.array(list(dict.fromkeys(owners.tolist()))[:kept], np.int64)
        # A few subjects with many faces can fill a list, which must then go deeper.
        waiting = [
            query
            for query, owners in zip(waiting, found, strict=True)
            if len(owners) >= depth and len(lists[query]) < wanted
        ]
        depth *= 4
    return lists


@dataclass(frozen=True, slots=True, eq=False)
class Fetched:
    """The faces of all the subjects on a batch's shortlists, by subject."""

    subject_ids: Integers
    face_ids: Integers
    faces: Sightings
    templates: Templates

    def of(self, subject_ids: Integers) -> tuple[Integers, Integers, Enrolled]:
        """Return those of the subjects who are still enrolled, their faces' ids, and the faces."""
        firsts, ends = (np.searchsorted(self.subject_ids, subject_ids, side) for side in ("left", "right"))
        present = ends > firsts
        firsts, sizes = firsts[present], (ends - firsts)[present]
        starts = np.cumsum(sizes) - sizes
        rows = np.repeat(firsts - starts, sizes) + np.arange(sizes.sum())
        return (
            subject_ids[present],
            self.face_ids[rows],
            Enrolled(self.faces[rows], self.templates[rows], starts),
        )


def fetch(gallery: Bound, shortlists: Sequence[Integers]) -> Fetched:
    arrays = gallery.store.arrays_of(np.unique(np.concatenate(shortlists)).tolist())
    faces = Sightings(arrays.embeddings, arrays.quality, arrays.yaw, arrays.kinds == "sketch")
    return Fetched(arrays.subject_ids, arrays.face_ids, faces, faces.templates(gallery.calibration))
