"""Putting people's photos and clips in a gallery."""

import itertools
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import numpy as np

from vultus.errors import InputError, Refused, Status
from vultus.face.choosing import parse_face_choice
from vultus.gallery.records import Enrolment, Outcome
from vultus.gallery.records import Source as SourceFile
from vultus.gallery.store import Store
from vultus.matching.strength import DEFAULT_FPIR, UNCALIBRATED, checked_rate
from vultus.media.source import media_sha256
from vultus.progress import Progress, silent
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Acquired, Choice, acquire_stream
from vultus.workflows.enroll_checks import Contradiction, Duplicate, contradictions, duplicates_of
from vultus.workflows.session import Bound, Session
from vultus.workflows.sources import Source, path_as_text, read_source

# A killed enrolment loses at most this much work.
_COMMIT_FILES = 256
_COMMIT_SECONDS = 2.0


class EnrollOptions(TypedDict, total=False):
    """The options of `vultus enroll`, under the same names."""

    subject: str | None
    face: str | int | None
    min_quality: float | None
    again: bool
    check_duplicates: bool
    fpir: float
    scheduler: str | None
    actor: str | None
    case: str | None
    progress: Progress


@dataclass(frozen=True, slots=True)
class EnrolledFile:
    """`outcome` is added, unchanged, relabelled or replaced (the file had changed), or None if refused."""

    path: str
    subject: str
    status: Status
    message: str = ""
    outcome: Outcome | None = None
    subject_id: int | None = None
    face_ids: tuple[int, ...] = ()
    choices: tuple[Choice, ...] = ()


@dataclass(frozen=True, slots=True)
class EnrollResult:
    """Counts of files by outcome; `subjects` and `faces` are the gallery's totals afterwards."""

    added: int
    unchanged: int
    relabelled: int
    replaced: int
    refused: int
    subjects: int
    faces: int
    files: tuple[EnrolledFile, ...]
    contradictions: tuple[Contradiction, ...]
    duplicates: tuple[Duplicate, ...]


@dataclass(frozen=True, slots=True)
class _Job:
    """A file to enrol. It is `settled` without being read when it is enrolled already or cannot be opened."""

    entry: Entry
    sha256: str = ""
    settled: Acquired | None = None
    replace: bool = False


def enroll(
    session: Session,
    source: Source,
    *,
    subject: str | None = None,
    face: str | int | None = None,
    min_quality: float | None = None,
    again: bool = False,
    check_duplicates: bool = False,
    fpir: float = DEFAULT_FPIR,
    scheduler: str | None = None,
    actor: str | None = None,
    case: str | None = None,
    progress: Progress = silent,
) -> EnrollResult:
    """Enrol a source, creating the gallery if need be. Files already there are skipped, unless `again`."""
    checked_rate(fpir, "fpir")
    entries, choice = _with_subjects(read_source(source), subject), parse_face_choice(face)
    if all(isinstance(entry.media, Path) and not os.path.lexists(entry.media) for entry in entries):
        raise InputError(f"{entries[0].media}: no such file or folder" + ", nor any of the others" * (len(entries) > 1))
    gallery = session.bound(create=True)
    if check_duplicates and not gallery.calibration.calibrated:
        raise InputError(f"--check-duplicates: {UNCALIBRATED}")
    reader = gallery.reader(choice, min_quality, crop=True)
    jobs, ahead = itertools.tee(_jobs(entries, gallery.store, again=again))
    wanted = (replace(job.entry, media=job.settled) if job.settled else job.entry for job in ahead)
    outcomes = acquire_stream(wanted, len(entries), reader, scheduler=scheduler, progress=progress)
    files: list[EnrolledFile] = []
    batch: list[tuple[_Job, Acquired]] = []
    committed = time.monotonic()
    for done, (read, job) in enumerate(zip(outcomes, jobs, strict=True), start=1):
        batch.append((job, read))
        if done == len(entries) or len(batch) >= _COMMIT_FILES or time.monotonic() - committed > _COMMIT_SECONDS:
            files += _commit(gallery, batch, actor, case)
            batch, committed = [], time.monotonic()
    gallery = session.bound()
    gallery.store.index(gallery.calibration).refresh(progress)
    counts = Counter(file.outcome for file in files)
    new = {
        face_id: (file.subject_id or 0, file.subject, file.path)
        for file in files
        if file.outcome in ("added", "replaced")
        for face_id in file.face_ids
    }
    return EnrollResult(
        added=counts["added"],
        unchanged=counts["unchanged"],
        relabelled=counts["relabelled"],
        replaced=counts["replaced"],
        refused=counts[None],
        subjects=gallery.state.subjects,
        faces=gallery.state.faces,
        files=tuple(files),
        contradictions=tuple(contradictions(gallery, new)),
        duplicates=tuple(duplicates_of(gallery, new, fpir, progress)) if check_duplicates else (),
    )


def _with_subjects(entries: list[Entry], subject: str | None) -> list[Entry]:
    if subject is not None:
        if not subject.strip():
            raise InputError("--subject is empty")
        named = {entry.subject for entry in entries} - {None, subject.strip()}
        if named:
            raise InputError(
                f"--subject would put other subjects' files, such as {min(map(str, named))!r}, under one name"
            )
        return [replace(entry, subject=subject.strip()) for entry in entries]
    if not any(entry.subject for entry in entries):
        advice = "Give --subject ID, a subfolder for each subject, or a manifest with a subject column"
        raise InputError(f"{entries[0].name}: whose face is it? {advice}")
    return entries


def _jobs(entries: Sequence[Entry], store: Store, *, again: bool) -> Iterator[_Job]:
    for start in range(0, len(entries), _COMMIT_FILES):
        jobs = [_hashed(entry) for entry in entries[start : start + _COMMIT_FILES]]
        known = store.enrolled([(job.entry.subject or "", job.sha256) for job in jobs])
        for job, enrolled in zip(jobs, known, strict=True):
            if not enrolled:
                yield job
            elif again or _eyes_moved(job, store):
                yield replace(job, replace=True)
            else:
                yield replace(job, settled=Acquired(job.entry))


def _hashed(entry: Entry) -> _Job:
    if not entry.subject:
        message = f"{entry.name}: has no subject; put it in a subject's folder, or name one in the manifest"
        return _Job(entry, settled=Acquired(entry, Status.UNREADABLE, message))
    if isinstance(entry.media, Acquired):
        read = entry.media
        return replace(_hashed(replace(entry, media=read.entry.media)), settled=read)
    try:
        return _Job(entry, media_sha256(entry.media, entry.name))
    except Refused as refusal:
        return _Job(entry, settled=Acquired(entry, refusal.status, refusal.message))


def _eyes_moved(job: _Job, store: Store) -> bool:
    if not job.entry.eyes:
        return False
    stored = itertools.chain(*store.faces_of(store.subject_ids([job.entry.subject or ""]).values()).values())
    placed = (job.entry.eyes.right, job.entry.eyes.left)
    return not any(
        one.source.sha256 == job.sha256 and np.allclose(one.face.landmarks[:2], placed, atol=0.1) for one in stored
    )


def _commit(
    gallery: Bound, batch: Sequence[tuple[_Job, Acquired]], actor: str | None, case: str | None
) -> Iterator[EnrolledFile]:
    enrolments = [
        Enrolment(job.entry.subject or "", _source_file(job), read.faces, job.replace)
        for job, read in batch
        if read.status is Status.OK
    ]
    stored = iter(gallery.store.add(enrolments, pack_fingerprint=gallery.pack.fingerprint, actor=actor, case=case))
    for job, read in batch:
        file = EnrolledFile(job.entry.name, job.entry.subject or "", read.status, read.message, choices=read.choices)
        if read.status is not Status.OK:
            yield file
        elif (added := next(stored)).outcome == "absent":
            yield replace(file, status=Status.UNREADABLE, message=f"{file.path}: erased during this enrolment")
        else:
            yield replace(file, outcome=added.outcome, subject_id=added.subject_id, face_ids=added.face_ids)


def _source_file(job: _Job) -> SourceFile:
    entry = job.entry
    key = path_as_text(entry.media.resolve()) if isinstance(entry.media, Path) else None
    return SourceFile(entry.name, job.sha256, key, entry.age, entry.taken, entry.covariates)
