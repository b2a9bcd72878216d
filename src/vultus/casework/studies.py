"""Studies, their trials and the answers, inside the caller's transaction."""

import json
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from vultus.casework import study_design as design
from vultus.casework.register import Conflict, NotFound, now
from vultus.casework.study_design import Enrolled, StudyKind, Trial
from vultus.gallery.database import last_id
from vultus.gallery.rows import storable
from vultus.gallery.schema import crops, embeddings, faces
from vultus.gallery.schema_casework import studies, study_items, study_trials


@dataclass(frozen=True, slots=True)
class Study:
    """Each rater is shown `pairs` pairs, besides the tutorial, the repeats and the round with `cues`."""

    id: int
    name: str
    kind: StudyKind
    pairs: int
    cues: tuple[str, ...]
    seed: int
    created: str


def _study(row: Row[Any]) -> Study:
    return Study(row.id, row.name, row.kind, row.pairs, tuple(json.loads(row.cues)), row.seed, row.created)


def listed(connection: Connection) -> list[Study]:
    return [_study(row) for row in connection.execute(select(studies).order_by(studies.c.id.desc()))]


def find(connection: Connection, study: int | str) -> Study:
    """Look a study up by its id or its name."""
    which = studies.c.id == study if isinstance(study, int) else studies.c.name == storable(study)
    found = connection.execute(select(studies).where(which)).first()
    if found is None:
        raise NotFound(f"there is no study {study!r}")
    return _study(found)


def create(
    connection: Connection, name: str, kind: StudyKind, *, pairs: int, photos: int, cues: Sequence[str], seed: int
) -> Study:
    if connection.scalar(select(studies.c.id).where(studies.c.name == name)):
        raise Conflict(f"a study is named {name!r} already")
    pictured = (
        select(faces.c.id, faces.c.subject_id, faces.c.source_id)
        .join(crops, crops.c.id == faces.c.id)
        .where(crops.c.jpeg.is_not(None))
        .order_by(faces.c.id)
    )
    enrolled, chance = [Enrolled(*row) for row in connection.execute(pictured)], random.Random(seed)
    items: Sequence[tuple[int, int | None]]
    if kind == "quality":
        items = [(face_id, None) for face_id in design.draw_faces(enrolled, photos, chance)]
        pairs = min(pairs, len(items) * (len(items) - 1) // 2)
    else:
        items = design.draw_pairs(enrolled, pairs, chance)
        pairs = len(items)
    study_id = last_id(connection, studies) + 1
    row = {"name": name, "kind": kind, "pairs": pairs, "cues": json.dumps(list(cues)), "seed": seed}
    connection.execute(studies.insert().values(id=study_id, created=now(), **row))
    rows = [
        {"study_id": study_id, "position": position, "face_id": face_id, "other_face_id": other}
        for position, (face_id, other) in enumerate(items)
    ]
    connection.execute(study_items.insert(), rows)
    return find(connection, study_id)


def remove(connection: Connection, study: Study) -> None:
    connection.execute(studies.delete().where(studies.c.id == study.id))


def _of(study: Study, rater: str) -> ColumnElement[bool]:
    return (study_trials.c.study_id == study.id) & (study_trials.c.rater == rater)


def progress(connection: Connection, study: Study, rater: str) -> tuple[int, int]:
    """Return the trials that a rater has answered, and all of theirs: none before they join."""
    answered, trials = connection.execute(
        select(func.count(study_trials.c.answer), func.count()).where(_of(study, rater))
    ).one()
    return answered, trials


def join(connection: Connection, study: Study, rater: str) -> None:
    """Draw a rater's trials, unless they have some."""
    if progress(connection, study, rater)[1]:
        return
    items = connection.execute(
        select(study_items.c.face_id, study_items.c.other_face_id, embeddings.c.quality, embeddings.c.yaw)
        .join(embeddings, embeddings.c.id == study_items.c.face_id)
        .where(study_items.c.study_id == study.id)
        .order_by(study_items.c.position)
    ).all()
    if len(items) < (2 if study.kind == "quality" else 1):
        return
    chance = random.Random(f"{study.seed} {rater}")
    if study.kind == "quality":
        best = [item.face_id for item in sorted(items, key=lambda item: (-(item.quality or 0), abs(item.yaw)))]
        trials = design.quality_trials([item.face_id for item in items], best, study.pairs, chance)
    else:
        pairs = [(item.face_id, item.other_face_id) for item in items]
        trials = design.pair_trials(pairs, cued=bool(study.cues), chance=chance)
    rows = [
        {"position": position, "stage": trial.stage, "left_id": trial.left_id, "right_id": trial.right_id}
        for position, trial in enumerate(trials)
    ]
    connection.execute(study_trials.insert().values(study_id=study.id, rater=rater), rows)


def next_trial(connection: Connection, study: Study, rater: str) -> tuple[int, Trial] | None:
    """Return the position and the trial that a rater has reached."""
    waiting = select(study_trials).where(_of(study, rater), study_trials.c.answer.is_(None))
    row = connection.execute(waiting.order_by(study_trials.c.position).limit(1)).first()
    return None if row is None else (row.position, Trial(row.stage, row.left_id, row.right_id))


def record(connection: Connection, study: Study, rater: str, position: int, answer: int, seconds: float | None) -> None:
    this = study_trials.update().where(_of(study, rater), study_trials.c.position == position)
    connection.execute(this.values(answer=answer, seconds=seconds))


def trials_by_rater(connection: Connection, study: Study) -> dict[str, list[Trial]]:
    """Return everyone's trials in order."""
    everyone = defaultdict(list)
    query = select(study_trials).where(study_trials.c.study_id == study.id)
    for row in connection.execute(query.order_by(study_trials.c.rater, study_trials.c.position)):
        everyone[row.rater].append(Trial(row.stage, row.left_id, row.right_id, row.answer, row.seconds))
    return everyone
