"""What is pointed out after an enrolment: a photo unlike its subject, and a subject like another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vultus.matching.collections import Collection, Rule, score_subjects
from vultus.matching.consistency import outsiders, telling
from vultus.matching.strength import fmr_for, fpir_of
from vultus.progress import Progress
from vultus.workflows.session import Bound
from vultus.workflows.shortlist import fetch, shortlist

# Face id -> its subject's id and name, and its file.
NewFaces: TypeAlias = Mapping[int, tuple[int, str, str]]

_SUBJECTS_AT_ONCE = 256
# Of a subject with more faces than this, the newest are checked.
_FACES_CHECKED = 1_000
_DUPLICATES_SOUGHT = 3


@dataclass(frozen=True, slots=True)
class Contradiction:
    path: str
    subject: str
    face_id: int
    message: str


@dataclass(frozen=True, slots=True)
class Duplicate:
    """A newcomer who matches an `other` subject; `fpir` is the share of newcomers who would by chance."""

    subject: str
    other: str
    score: float
    fmr: float
    fpir: float


def contradictions(gallery: Bound, new: NewFaces) -> Iterator[Contradiction]:
    """Yield the new files that do not look like their subject's other faces."""
    subject_ids = np.unique([subject_id for subject_id, _, _ in new.values()])
    reported = set()
    for start in range(0, len(subject_ids), _SUBJECTS_AT_ONCE):
        fetched = fetch(gallery, [subject_ids[start : start + _SUBJECTS_AT_ONCE]])
        _, firsts, sizes = np.unique(fetched.subject_ids, return_index=True, return_counts=True)
        for first, end in zip(firsts[sizes > 1], (firsts + sizes)[sizes > 1], strict=True):
            rows = slice(max(first, end - _FACES_CHECKED), end)
            faces = fetched.faces[rows]
            odd = outsiders(fetched.templates[rows], telling(faces.quality, faces.sketch), gallery.calibration)
            ids = fetched.face_ids[rows]
            # Where the newcomers outnumber the faces that they contradict, it is still they that are in doubt.
            if odd.any() and not any(face_id in new for face_id in ids[odd].tolist()):
                odd = ~odd if all(face_id in new for face_id in ids[~odd].tolist()) else odd
            for face_id in ids[odd].tolist():
                if face_id in new and new[face_id] not in reported:
                    reported.add(new[face_id])
                    _, subject, path = new[face_id]
                    message = f"{path}: does not look like the other photos of {subject} (face {face_id})"
                    yield Contradiction(path, subject, face_id, message)


def duplicates_of(gallery: Bound, new: NewFaces, fpir: float, progress: Progress) -> list[Duplicate]:
    """Return the pairs of a subject with new faces and another subject that a search would match, best first."""
    calibration, others = gallery.calibration, max(gallery.state.subjects - 1, 1)
    threshold = gallery.scale.threshold(fmr_for(fpir, others))
    subject_ids = np.unique([subject_id for subject_id, _, _ in new.values()])
    found: dict[frozenset[int], tuple[float, int, int]] = {}
    for start in range(0, len(subject_ids), _SUBJECTS_AT_ONCE):
        own = fetch(gallery, [subject_ids[start : start + _SUBJECTS_AT_ONCE]])
        fresh = np.array([face_id in new for face_id in own.face_ids.tolist()], bool)
        owners, faces = own.subject_ids[fresh], own.faces[fresh]
        lists = shortlist(gallery, own.templates[fresh], _DUPLICATES_SOUGHT + 1)
        fetched = fetch(gallery, lists)
        for row, (owner, listed) in enumerate(zip(owners.tolist(), lists, strict=True)):
            ids, _, enrolled = fetched.of(listed[listed != owner])
            probe = Collection(faces[row : row + 1], np.zeros(1, int), ("photo",))
            for other, score in zip(
                ids.tolist(), score_subjects(probe, enrolled, calibration, Rule()).tolist(), strict=True
            ):
                if score >= threshold:
                    pair = frozenset((owner, other))
                    found[pair] = max(found.get(pair, (score, owner, other)), (score, owner, other))
        progress("Looking for duplicates", min(start + _SUBJECTS_AT_ONCE, len(subject_ids)), len(subject_ids))
    ranked = sorted(found.values(), reverse=True)
    names = gallery.store.names({subject_id for pair in found for subject_id in pair})
    rates = gallery.scale.fmr(np.array([score for score, _, _ in ranked]))
    return [
        Duplicate(names[one], names[other], score, fmr, chance)
        for (score, one, other), fmr, chance in zip(
            ranked, rates.tolist(), fpir_of(rates, others).tolist(), strict=True
        )
        if one in names and other in names
    ]
