"""A search made to be looked at: with each file's own choice of face, the pictures, and a place in a case."""

import getpass
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Unpack

import numpy as np

from vultus.casework import cases
from vultus.casework.case_reading import enrolled_pictures, picture_of
from vultus.casework.findings import Alone, Conditions, Findings, Lead, ProbeFile, Strength
from vultus.casework.register import checked_name, now
from vultus.errors import InputError
from vultus.gallery import audit
from vultus.gallery.records import Event
from vultus.matching.strength import DEFAULT_FPIR, fpir_of
from vultus.media.source import media_sha256
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Acquired
from vultus.workflows.search import SearchOptions, search_one
from vultus.workflows.search_results import Candidate, SearchResult
from vultus.workflows.session import Bound

MAX_SHOWN = 100
_RECORDED_APART = ("top", "fpir", "where", "actor", "case", "progress")


@dataclass(frozen=True, slots=True)
class Examination:
    result: SearchResult
    findings: Findings


def read_each(
    gallery: Bound,
    entries: Sequence[Entry],
    faces: Sequence[str | None],
    *,
    min_quality: float | None = None,
    crop: bool = True,
) -> list[Acquired]:
    """Read each entry with its own choice of face, as `--face` takes it."""
    return [
        gallery.reader(face, min_quality, crop=crop).read(entry) for entry, face in zip(entries, faces, strict=True)
    ]


def examine(
    gallery: Bound, entries: Sequence[Entry], faces: Sequence[str | None], **options: Unpack[SearchOptions]
) -> Examination:
    """Search with files of one person. Nothing of them is kept, unless the findings go to `save_to_case`."""
    if options.get("top", 1) > MAX_SHOWN:
        raise InputError(f"at most {MAX_SHOWN} candidates can be shown or saved")
    read = read_each(gallery, entries, faces, min_quality=options.get("min_quality"))
    result = search_one(gallery, read, **options)
    calibration, where = gallery.calibration, options.get("where")
    conditions = Conditions(
        *(gallery.pack.name, gallery.pack.fingerprint, calibration.name, calibration.digest),
        subjects=result.subjects,
        fpir=options.get("fpir", DEFAULT_FPIR),
        threshold=result.threshold,
        where=(where,) if isinstance(where, str) else tuple(where or ()),
        options=tuple(f"{name}={value}" for name, value in options.items() if name not in _RECORDED_APART),
        version=version("vultus"),
    )
    probes = tuple(map(_probe_file, read, faces))
    examiner = options.get("actor") or getpass.getuser()
    return Examination(result, Findings(examiner, now(), conditions, probes, _leads(gallery, result)))


def save_to_case(gallery: Bound, examination: Examination, reference: str) -> int:
    """Keep a search's head crops, file hashes and candidates in a case, which may be new. Return its id."""
    reference, findings = checked_name(reference, "a case's reference"), examination.findings
    if examination.result.status != "ok":
        raise InputError(f"a refused search cannot be saved: {examination.result.message}")
    with gallery.store.database.writing() as connection:
        case_id = cases.save(connection, reference, findings)
        subjects = [lead.subject_id for lead in findings.leads if lead.subject_id]
        audit.append(connection, [Event("save_search", subjects)], actor=findings.examiner, case=reference)
    return case_id


def _probe_file(read: Acquired, face: str | None) -> ProbeFile:
    entry = read.entry
    sha256, how = media_sha256(entry.media, entry.name), f"face {face} chosen" if face else ""
    if entry.eyes:
        how = "eyes placed by hand at ({:g}, {:g}) and ({:g}, {:g})".format(*entry.eyes.right, *entry.eyes.left)
    picture = picture_of(read.faces[0], entry.name, sha256) if read.faces else None
    return ProbeFile(entry.name, sha256, read.message, how, picture)


def _leads(gallery: Bound, result: SearchResult) -> tuple[Lead, ...]:
    listed = [(one, False) for one in result.candidates] + [(one, True) for one in result.excluded_matches]
    with gallery.store.database.connected() as connection:
        pictures = enrolled_pictures(connection, (one.face_id for one, _ in listed))
    return tuple(
        Lead(
            *(one.rank, one.subject, one.subject_id, one.face_id, pictures.get(one.face_id)),
            match=bool(one.match) or filtered_out,
            strength=_strength(gallery, one, result.subjects, filtered_out),
        )
        for one, filtered_out in listed
    )


def _strength(gallery: Bound, candidate: Candidate, subjects: int, filtered_out: bool) -> Strength:
    scores = [piece.score for piece in candidate.evidence]
    rates = [None] * len(scores)
    if scores and candidate.fpir is not None:
        rates = fpir_of(gallery.scale.fmr(np.array(scores)), subjects).tolist()
    evidence = tuple(map(Alone, scores, rates))
    return Strength(candidate.score, candidate.fmr, candidate.fpir, candidate.extrapolated, evidence, filtered_out)
