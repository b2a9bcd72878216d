"""Studies in which people rate the quality of faces, or judge whether two faces are one person's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2

from vultus.casework import studies
from vultus.casework import study_design as design
from vultus.casework.register import Conflict, checked_name
from vultus.casework.studies import Study
from vultus.casework.study_design import Stage, StudyKind
from vultus.errors import InputError
from vultus.gallery import audit
from vultus.gallery.records import Event, StoredFace
from vultus.gallery.store import Store
from vultus.media.photo import encode_jpeg, read_photo
from vultus.output import NOT_IN_JSON

DEFAULT_PAIRS = 100
DEFAULT_PHOTOS = 200
MAX_PAIRS = 10_000
MAX_SEED = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Participation:
    """One rater's progress in a study; `trials` is 0 until they start."""

    study: Study
    answered: int
    trials: int


@dataclass(frozen=True, slots=True)
class Side:
    """All that a rater sees of a face."""

    jpeg: bytes = field(repr=False, metadata=NOT_IN_JSON)
    cues: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Question:
    """The trial that a rater has reached. `stage` never gives a repeat away."""

    position: int
    stage: Stage
    left: Side
    right: Side


def create_study(
    store: Store,
    name: str,
    kind: StudyKind,
    *,
    pairs: int = DEFAULT_PAIRS,
    photos: int = DEFAULT_PHOTOS,
    cues: Sequence[str] = (),
    seed: int = 0,
    actor: str | None = None,
) -> Study:
    """Draw a study from the enrolled faces.

    In a "quality" study each rater gets their own `pairs` of one sample of `photos`. In a "pairs" study
    everyone judges the same `pairs`, and then again with the recorded labels named in `cues`, such as sex.
    """
    name = checked_name(name, "a study's name")
    if kind not in ("quality", "pairs"):
        raise InputError(f"a study's kind is quality or pairs, not {kind!r}")
    if not (2 <= pairs <= MAX_PAIRS and 2 <= photos <= MAX_PAIRS and 0 <= seed <= MAX_SEED):
        raise InputError(f"a study takes 2 to {MAX_PAIRS:,} pairs and photos, and a seed from 0 to {MAX_SEED}")
    if cues and kind == "quality":
        raise InputError("only a same-or-different study can show cues")
    recorded = store.label_columns()
    for cue in cues:
        if cue not in recorded:
            raise InputError(f"no face has the label {cue!r}; the labels are: {', '.join(recorded) or 'none'}")
    with store.database.writing() as connection:
        study = studies.create(connection, name, kind, pairs=pairs, photos=photos, cues=cues, seed=seed)
        audit.append(connection, [Event("create_study", details={"study": study.id, "kind": kind})], actor=actor)
    return study


def delete_study(store: Store, study: int | str, *, actor: str | None = None) -> Study:
    """Remove a study with all its answers."""
    with store.database.writing() as connection:
        found = studies.find(connection, study)
        studies.remove(connection, found)
        audit.append(connection, [Event("delete_study", details={"study": found.id})], actor=actor)
    return found


def studies_for(store: Store, rater: str) -> list[Participation]:
    with store.database.reading() as connection:
        return [
            Participation(study, *studies.progress(connection, study, rater)) for study in studies.listed(connection)
        ]


def join_study(store: Store, study: int | str, rater: str) -> Participation:
    """Draw the rater's trials the first time; after that, nothing changes."""
    with store.database.writing() as connection:
        found = studies.find(connection, study)
        studies.join(connection, found, rater)
        return Participation(found, *studies.progress(connection, found, rater))


def next_question(store: Store, study: int | str, rater: str) -> tuple[Participation, Question | None]:
    """Return a rater's progress and their next pair: none before they join, and none once they have finished."""
    with store.database.reading() as connection:
        found = studies.find(connection, study)
        progress = Participation(found, *studies.progress(connection, found, rater))
        reached = studies.next_trial(connection, found, rater)
    if reached is None:
        return progress, None
    position, trial = reached
    faces = store.faces([trial.left_id, trial.right_id], crops=True)
    if not {trial.left_id, trial.right_id} <= faces.keys():
        # Erased this instant, and the trial with it.
        return next_question(store, study, rater)
    cues = found.cues if trial.stage == "cued" else ()
    better = design.TUTORIAL[position] if trial.stage == "tutorial" else 0
    left = _side(faces[trial.left_id], cues, fault=position if better > 0 else None)
    right = _side(faces[trial.right_id], cues, fault=position if better < 0 else None)
    return progress, Question(position, "main" if trial.stage == "repeat" else trial.stage, left, right)


def answer_question(
    store: Store, study: int | str, rater: str, position: int, answer: int, *, seconds: float | None = None
) -> bool:
    """Record an answer from -2 to 2. Return False, and record nothing, for a wrong answer in the tutorial."""
    if answer not in design.ANSWERS:
        raise InputError(f"an answer is a whole number from -2 to 2, not {answer}")
    with store.database.writing() as connection:
        found = studies.find(connection, study)
        reached = studies.next_trial(connection, found, rater)
        if reached is None or reached[0] != position:
            raise Conflict("that pair has been answered already, or is not the next one")
        if reached[1].stage == "tutorial" and not design.passes_tutorial(position, answer):
            return False
        studies.record(connection, found, rater, position, answer, seconds)
    return True


def crop_of(stored: StoredFace) -> bytes:
    assert stored.face.crop, "studies draw only faces that have a crop"
    return stored.face.crop.jpeg


def _side(stored: StoredFace, cues: Sequence[str], *, fault: int | None) -> Side:
    jpeg = crop_of(stored) if fault is None else _spoiled(crop_of(stored), fault)
    return Side(jpeg, {cue: stored.source.covariates.get(cue, "not recorded") for cue in cues})


def _spoiled(jpeg: bytes, fault: int) -> bytes:
    """Return a copy that anyone would call worse: blurred, dark or coarse."""
    pixels = read_photo(jpeg, "a stored face").pixels
    height, width = pixels.shape[:2]
    if fault % 3 == 0:
        return encode_jpeg(cv2.GaussianBlur(pixels, (0, 0), width / 40))
    if fault % 3 == 1:
        return encode_jpeg(cv2.convertScaleAbs(pixels, alpha=0.18))
    coarse = cv2.resize(pixels, (18, round(18 * height / width)), interpolation=cv2.INTER_AREA)
    return encode_jpeg(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_NEAREST))
