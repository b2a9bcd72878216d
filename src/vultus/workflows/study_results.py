"""What studies have gathered: each rater's progress, and the tables that `train quality` and `evaluate` read."""

import io
import os
import tempfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from vultus.casework import studies
from vultus.casework.studies import Study
from vultus.casework.study_design import Trial
from vultus.errors import InputError
from vultus.gallery.records import Event, StoredFace
from vultus.gallery.store import Store
from vultus.matching.strength import DEFAULT_FMR
from vultus.output import atomic_path
from vultus.tables.writer import check_table_path, write_table
from vultus.training.ratings import RaterCheck, check_raters
from vultus.workflows.session import Bound
from vultus.workflows.studies import crop_of

_RATINGS = {-2: "left_much", -1: "left_slightly", 0: "similar", 1: "right_slightly", 2: "right_much"}
_PEOPLE = {"main": "people", "cued": "people with cues"}
Answers = Sequence[tuple[str, Trial]]


@dataclass(frozen=True, slots=True)
class Rater:
    """`check` is what `train quality` makes of their ratings so far."""

    name: str
    answered: int
    trials: int
    check: RaterCheck | None


@dataclass(frozen=True, slots=True)
class StudyResults:
    study: Study
    raters: tuple[Rater, ...]


@dataclass(frozen=True, slots=True)
class StudyExport:
    """`photos` is the folder of the pictures that the raters saw, which the table's paths point into."""

    table: Path
    photos: Path
    answers: int
    raters: int


def list_studies(store: Store) -> list[StudyResults]:
    """Return every study, newest first, with how far and how consistent each rater is."""
    with store.database.reading() as connection:
        everything = [(study, studies.trials_by_rater(connection, study)) for study in studies.listed(connection)]
    results = []
    for study, everyone in everything:
        rated = _answers(everyone) if study.kind == "quality" else []
        checks = {check.name: check for check in check_raters(_ratings(rated, str))} if rated else {}
        raters = (
            Rater(name, sum(trial.answer is not None for trial in trials), len(trials), checks.get(name))
            for name, trials in everyone.items()
        )
        results.append(StudyResults(study, tuple(raters)))
    return results


def export_study(
    gallery: Bound, study: int | str, output: str | os.PathLike[str], *, actor: str | None = None
) -> StudyExport:
    """Write a quality study's ratings table, or a same-or-different study's scores table, and its pictures.

    The scores table has a row for each answer, and for each pair a row of the gallery's own matcher.
    """
    check_table_path(output)
    store, table = gallery.store, Path(output)
    with store.database.reading() as connection:
        found = studies.find(connection, study)
        answers = _answers(studies.trials_by_rater(connection, found))
    faces = store.faces({face for _, trial in answers for face in (trial.left_id, trial.right_id)}, crops=True)
    answers = [(rater, trial) for rater, trial in answers if trial.left_id in faces and trial.right_id in faces]
    if not answers:
        raise InputError(f"the study {found.name!r} has no answers yet")
    folder = table.with_name(f"{table.stem}-photos")
    paths = {face_id: f"{folder.name}/{face_id}.jpg" for face_id in faces}
    frame = _ratings(answers, paths.__getitem__) if found.kind == "quality" else _scores(gallery, answers, faces, paths)
    subjects = sorted({stored.subject_id for stored in faces.values()})
    store.record([Event("export_study", subjects, {"study": found.id})], actor)
    folder.mkdir(mode=0o700, exist_ok=True)
    for face_id, stored in faces.items():
        with atomic_path(table.parent / paths[face_id]) as scratch:
            scratch.write_bytes(crop_of(stored))
    write_table(frame, table)
    return StudyExport(table, folder, len(answers), len({rater for rater, _ in answers}))


def zipped_study(gallery: Bound, study: int | str, *, actor: str | None = None) -> bytes:
    """Return a ZIP archive of answers.csv and answers-photos/."""
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w") as archive:
        written = export_study(gallery, study, Path(folder, "answers.csv"), actor=actor)
        for path in (written.table, *sorted(written.photos.iterdir())):
            archive.write(path, path.relative_to(folder))
    return packed.getvalue()


def _answers(everyone: Mapping[str, Sequence[Trial]]) -> Answers:
    """Leave out the tutorial: nobody gets past it with a wrong answer."""
    return [
        (rater, trial)
        for rater, trials in everyone.items()
        for trial in trials
        if trial.answer is not None and trial.stage != "tutorial"
    ]


def _ratings(answers: Answers, path_of: Callable[[int], str]) -> pl.DataFrame:
    rows = [
        (rater, path_of(trial.left_id), path_of(trial.right_id), _RATINGS[trial.answer or 0], trial.seconds)
        for rater, trial in answers
    ]
    text = dict.fromkeys(("rater", "left", "right", "answer"), pl.String)
    return pl.DataFrame(rows, schema=text | {"seconds": pl.Float64}, orient="row")


def _scores(
    gallery: Bound, answers: Answers, faces: Mapping[int, StoredFace], paths: Mapping[int, str]
) -> pl.DataFrame:
    calibration = gallery.calibration
    names = gallery.store.names({stored.subject_id for stored in faces.values()})

    def pair(left: int, right: int) -> tuple[object, ...]:
        first, second = faces[left].subject_id, faces[right].subject_id
        return paths[left], paths[right], names.get(first), names.get(second), first == second

    # "Cannot tell" accepts nobody.
    rows = [
        (
            *pair(trial.left_id, trial.right_id),
            trial.answer,
            (trial.answer or 0) > 0,
            _PEOPLE[trial.stage],
            rater,
            trial.seconds,
        )
        for rater, trial in answers
    ]
    judged = list(dict.fromkeys((trial.left_id, trial.right_id) for _, trial in answers))
    left, right = (
        calibration.templates(
            np.array([faces[face_id].face.embedding for face_id in side]),
            sketch=np.array([faces[face_id].face.kind == "sketch" for face_id in side]),
        )
        for side in zip(*judged, strict=True)
    )
    threshold = calibration.threshold(DEFAULT_FMR) if calibration.calibrated else None
    matcher = f"{gallery.pack.name}/{calibration.name}"
    for ids, score in zip(judged, left.paired_with(right).tolist(), strict=True):
        rows.append((*pair(*ids), score, None if threshold is None else score >= threshold, matcher, None, None))
    schema = {
        **dict.fromkeys(("reference", "probe", "reference_subject", "probe_subject"), pl.String),
        "mated": pl.Boolean,
        "score": pl.Float64,
        "match": pl.Boolean,
        "matcher": pl.String,
        "rater": pl.String,
        "seconds": pl.Float64,
    }
    return pl.DataFrame(rows, schema=schema, orient="row", strict=False)
