"""Fitting a calibration to the user's own people."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from vultus.errors import InputError, Status
from vultus.face.choosing import parse_face_choice
from vultus.face.record import Face
from vultus.matching.calibration import Calibration, load_calibration
from vultus.matching.projection import unit
from vultus.matching.strength import DEFAULT_FMR, checked_rate
from vultus.models.pack import Pack, PackChoice, load_pack
from vultus.models.roles import Detection
from vultus.output import NOT_IN_JSON, atomic_path
from vultus.progress import Progress, silent
from vultus.tables.entry import Entry
from vultus.training.calibration import few_enough, fit_calibration, require_enough
from vultus.training.calibration_check import Check, check_calibration
from vultus.training.degrading import degraded_face
from vultus.training.labelled import LabelledFaces
from vultus.training.projection import LEAST_PEOPLE
from vultus.workflows.acquire import Acquired, Reader, acquire
from vultus.workflows.parallel import map_in_order
from vultus.workflows.sources import Source, path_as_text, read_source

MOST_FILES = 100_000
_MOST_FOR_A_PERSON = 30
_MOST_DEGRADED = 3000
_HELD_OUT_ONE_IN = 4


@dataclass(frozen=True, slots=True)
class Unused:
    """A file that gave no face."""

    path: str
    status: Status
    message: str


@dataclass(frozen=True, slots=True)
class CalibrationResult:
    """A calibration fitted to all `people`, and `checks` of a twin that was fitted without some of them.

    The checks are at the rate `fmr`; `before` names what they compare it with. `notes` say whom it may not serve.
    """

    calibration: Calibration = field(repr=False, metadata=NOT_IN_JSON)
    output: Path | None
    name: str
    pack: str
    people: int
    faces: int
    least_measured_fmr: float
    fmr: float
    before: str
    checks: tuple[Check, ...]
    notes: tuple[str, ...]
    refused: tuple[Unused, ...]


def calibrate(
    source: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    pack: PackChoice = None,
    face: str | int | None = None,
    fmr: float = DEFAULT_FMR,
    name: str | None = None,
    population: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> CalibrationResult:
    """Fit a calibration to a folder of subjects' folders or a manifest, and write it to `output`.

    A manifest's `age`, `sex`, `group` and `kind` are used where given. `population` says in words who these
    people are, and is quoted beside every likelihood ratio.
    """
    checked_rate(fmr, "fmr")
    target = None if output is None else _checked_target(Path(output))
    origin = path_as_text(source) if isinstance(source, str | os.PathLike) else "the source"
    loaded, random = load_pack(pack), np.random.default_rng(seed)
    entries = _chosen_entries(read_source(source), origin, random)
    read = list(acquire(entries, Reader(loaded, parse_face_choice(face)), progress=progress))
    faces = labelled_faces(read, loaded, origin=origin, seed=seed, progress=progress)

    name = name or (path_as_text(target.stem) if target else "own")
    people = faces.count_people()
    population = population or f"the {people:,} people of the calibration {name}"
    held_out = faces.folds(_HELD_OUT_ONE_IN, random) == 0
    twin = Calibration(name, loaded.fingerprint, population, fit_calibration(faces[~held_out], random, progress))
    before = _present_calibration(loaded)
    tested, known = few_enough(faces[held_out], random), few_enough(faces[~held_out], random)
    checks = check_calibration(tested, before, twin, fmr=fmr, cosine_from=known)
    fitted = fit_calibration(faces, random, progress)
    calibration = replace(twin, fitted=fitted)
    if target:
        with atomic_path(target) as scratch:
            scratch.write_bytes(calibration.to_bytes())
    return CalibrationResult(
        calibration=calibration,
        output=target,
        name=name,
        pack=loaded.name,
        people=people,
        faces=int((~faces.degraded).sum()),
        least_measured_fmr=fitted.tail.least_measured,
        fmr=fmr,
        before=before.name,
        checks=checks,
        notes=_notes(faces, calibration, checks[0], fmr),
        refused=tuple(Unused(one.entry.name, one.status, one.message) for one in read if not one.faces),
    )


def labelled_faces(
    read: Sequence[Acquired], pack: Pack, *, origin: str = "the source", seed: int = 0, progress: Progress = silent
) -> LabelledFaces:
    """Return each file's best face with its labels, followed by badly degraded copies of some."""
    # A photo filed twice would pass for a person who never changes.
    distinct = {(one.entry.subject, one.faces[0].embedding.tobytes()): one for one in read if one.faces}
    good = list(distinct.values())
    require_enough(_people([one.entry for one in good if one.faces[0].kind != "sketch"]), origin)
    found = [(one.entry, one.faces[0]) for one in good] + _degraded(good, pack, seed, progress)
    return LabelledFaces(
        embeddings=np.array([face.embedding for _, face in found], np.float32),
        people=_people([entry for entry, _ in found]),
        age=np.array([entry.age for entry, _ in found], float),
        yaw=np.array([face.yaw for _, face in found]),
        sketch=np.array([face.kind == "sketch" for _, face in found]),
        degraded=np.arange(len(found)) >= len(good),
        sex=np.array([entry.covariates.get("sex", "").strip().casefold() for entry, _ in found]),
        group=np.array([entry.covariates.get("group", "").strip().casefold() for entry, _ in found]),
    )


def _checked_target(target: Path) -> Path:
    if target.suffix.lower() != ".npz":
        raise InputError(f"{target}: a calibration's name must end in .npz")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{target}: cannot be written: its folder is missing or read-only")
    return target


def _people(entries: Sequence[Entry]) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
    numbers: dict[str | None, int] = {}
    return np.array([numbers.setdefault(entry.subject, len(numbers)) for entry in entries], np.intp)


def _chosen_entries(entries: list[Entry], origin: str, random: np.random.Generator) -> list[Entry]:
    """Refuse what cannot be fitted before any photo is read, and keep a few people from outweighing the rest."""
    if len(entries) > MOST_FILES:
        raise InputError(f"{origin}: has {len(entries):,} files; calibrate on a sample of at most {MOST_FILES:,}")
    if nameless := next((entry for entry in entries if entry.subject is None), None):
        raise InputError(
            f"{origin}: {nameless.name} has no subject; give a folder for each person, or a subject column"
        )
    people = _people(entries)
    require_enough(people, origin)
    order = np.lexsort((random.random(len(people)), people))
    place = np.arange(len(people)) - np.searchsorted(people[order], people[order])
    return [entries[row] for row in np.sort(order[place < _MOST_FOR_A_PERSON])]


def _degraded(good: list[Acquired], pack: Pack, seed: int, progress: Progress) -> list[tuple[Entry, Face]]:
    """Spoil some photos at random, and return the third of the copies that are least like their originals."""
    photos = [row for row, one in enumerate(good) if one.faces[0].kind == "photo"]
    chosen = np.random.default_rng(seed).permutation(photos)[:_MOST_DEGRADED].tolist()

    def spoil(row: int) -> Face | None:
        original = good[row].faces[0]
        found = Detection(np.array(original.box), original.landmarks, original.confidence)
        copy = degraded_face(good[row].picture().pixels, found, pack, np.random.default_rng([seed, row]))
        return copy and replace(copy, aligned=None)

    copies = []
    for done, (row, copy) in enumerate(zip(chosen, map_in_order(spoil, chosen), strict=True), start=1):
        progress("Degrading copies", done, len(chosen))
        if copy:
            pair = unit(np.array([good[row].faces[0].embedding, copy.embedding]))
            copies.append((float(pair[0] @ pair[1]), row, copy))
    return [(good[row].entry, copy) for _, row, copy in sorted(copies)[: len(copies) // 3]]


def _present_calibration(pack: Pack) -> Calibration:
    try:
        return load_calibration(pack)
    except InputError:
        # The pack's file is stale or damaged, which is what calibrating again is for.
        return Calibration.cosine(pack.fingerprint)


def _notes(faces: LabelledFaces, calibration: Calibration, overall: Check, fmr: float) -> tuple[str, ...]:
    notes = []
    absent = {
        "children under 4": faces.age < 4,
        "children of 4 to 9": (faces.age >= 4) & (faces.age < 10),
        "profiles": faces.profile,
        "sketches": faces.sketch,
    }
    if few := [kind for kind, rows in absent.items() if faces.count_people(rows) < 3 * LEAST_PEOPLE]:
        notes.append(
            f"Too few faces are known to be {', '.join(few)}. Unless they are there unlabelled, "
            "such faces will match falsely more often than stated; young children far more often."
        )
    if calibration.extrapolated(fmr):
        notes.append(f"These people are too few to measure a false-match rate of {fmr:g}, so it is extrapolated.")
    if overall.before.eer < overall.after.eer:
        notes.append("The held-out people were told apart better before; more people would make a better fit.")
    return tuple(notes)
