"""Fitting a calibration to the user's own people."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from vultus.arrays import Integers
from vultus.errors import InputError
from vultus.face.choosing import parse_face_choice
from vultus.face.record import Face
from vultus.matching.calibration import Calibration, load_calibration
from vultus.matching.projection import unit
from vultus.matching.strength import DEFAULT_FMR, checked_rate
from vultus.models.pack import BUILT_IN, Pack, PackChoice, load_pack
from vultus.models.roles import Detection
from vultus.output import NOT_IN_JSON, atomic_path, check_output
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
from vultus.workflows.training_inputs import Unused

MOST_FILES = 100_000
_MOST_FOR_A_PERSON = 30
_MOST_DEGRADED = 3000
_HELD_OUT_ONE_IN = 4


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
    fresh: bool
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
    fresh: bool = False,
    degraded: int = _MOST_DEGRADED,
    name: str | None = None,
    population: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> CalibrationResult:
    """Fit a calibration to a folder of subjects' folders or a manifest, and write it to `output`.

    A manifest's `age`, `sex`, `group` and `kind` are used where given. `population` says in words who these
    people are, and is quoted beside every likelihood ratio. The fit builds on a built-in pack's own calibration
    unless it is to be `fresh`, when it holds nothing but what these people gave. Up to `degraded` photos
    are spoiled on purpose, to learn how bad ones score.
    """
    checked_rate(fmr, "fmr")
    target = None if output is None else _checked_target(Path(output))
    origin = path_as_text(source) if isinstance(source, str | os.PathLike) else "the source"
    loaded, random = load_pack(pack), np.random.default_rng(seed)
    entries = _chosen_entries(read_source(source), origin, random)
    read = list(acquire(entries, Reader(loaded, parse_face_choice(face)), progress=progress))
    # A photo filed twice would pass for a person who never changes.
    distinct = list({(one.entry.subject, one.faces[0].embedding.tobytes()): one for one in read if one.faces}.values())
    require_enough(_people([one.entry for one in distinct if one.faces[0].kind != "sketch"]), origin)
    faces, _ = labelled_faces(distinct, loaded, degraded=max(degraded, 0), seed=seed, progress=progress)

    name = name or (path_as_text(target.stem) if target else "own")
    people = faces.count_people()
    population = population or f"the {people:,} people of the calibration {name}"
    held_out = faces.folds(_HELD_OUT_ONE_IN, random) == 0
    before = Calibration.cosine(loaded.fingerprint) if fresh else _present_calibration(loaded)
    base = before.fitted if loaded.location in BUILT_IN else None
    trial = fit_calibration(faces[~held_out], random, base=base, progress=progress)
    twin = Calibration(name, loaded.fingerprint, population, trial)
    tested, known = few_enough(faces[held_out], random), few_enough(faces[~held_out], random)
    checks = check_calibration(tested, before, twin, fmr=fmr, cosine_from=known)
    fitted = fit_calibration(faces, random, base=base, progress=progress)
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
        fresh=base is None,
        checks=checks,
        notes=tuple(_notes(faces, calibration, fmr, fresh=base is None)),
        refused=tuple(Unused.of(one) for one in read if not one.faces),
    )


def labelled_faces(
    read: Sequence[Acquired], pack: Pack, *, degraded: int = _MOST_DEGRADED, seed: int = 0, progress: Progress = silent
) -> tuple[LabelledFaces, Integers]:
    """Return each file's best face, then bad copies from up to `degraded` photos; and each one's place in `read`."""
    found = [(row, one.faces[0]) for row, one in enumerate(read) if one.faces]
    originals = len(found)
    found += _degraded(read, pack, degraded, seed, progress)
    entries = [read[row].entry for row, _ in found]
    faces = LabelledFaces(
        embeddings=np.array([face.embedding for _, face in found], np.float32),
        people=_people(entries),
        age=np.array([entry.age for entry in entries], float),
        yaw=np.array([face.yaw for _, face in found]),
        sketch=np.array([face.kind == "sketch" for _, face in found]),
        degraded=np.arange(len(found)) >= originals,
        sex=np.array([entry.covariates.get("sex", "").strip().casefold() for entry in entries]),
        group=np.array([entry.covariates.get("group", "").strip().casefold() for entry in entries]),
    )
    return faces, np.array([row for row, _ in found])


def _checked_target(target: Path) -> Path:
    if target.suffix.lower() != ".npz":
        raise InputError(f"{target}: a calibration's name must end in .npz")
    check_output(target)
    return target


def _people(entries: Sequence[Entry]) -> Integers:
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


def _degraded(read: Sequence[Acquired], pack: Pack, most: int, seed: int, progress: Progress) -> list[tuple[int, Face]]:
    """Spoil some photos at random, and return the third of the copies that are least like their originals."""
    photos = [row for row, one in enumerate(read) if one.faces and one.faces[0].kind == "photo"]
    chosen = np.random.default_rng(seed).permutation(photos)[:most].tolist()

    def spoil(row: int) -> Face | None:
        original = read[row].faces[0]
        found = Detection(np.array(original.box), original.landmarks, original.confidence)
        copy = degraded_face(read[row].picture().pixels, found, pack, np.random.default_rng([seed, row]))
        return copy and replace(copy, aligned=None)

    copies = []
    for done, (row, copy) in enumerate(zip(chosen, map_in_order(spoil, chosen), strict=True), start=1):
        progress("Degrading copies", done, len(chosen))
        if copy:
            pair = unit(np.array([read[row].faces[0].embedding, copy.embedding]))
            copies.append((float(pair[0] @ pair[1]), row, copy))
    return [(row, copy) for _, row, copy in sorted(copies)[: len(copies) // 3]]


def _present_calibration(pack: Pack) -> Calibration:
    try:
        return load_calibration(pack)
    except InputError:
        # The pack's file is stale or damaged, which is what calibrating again is for.
        return Calibration.cosine(pack.fingerprint)


def _notes(faces: LabelledFaces, calibration: Calibration, fmr: float, *, fresh: bool) -> Iterator[str]:
    kinds = {
        "children under 4": faces.age < 4,
        "children of 4 to 9": (faces.age >= 4) & (faces.age < 10),
        "profiles": faces.profile,
        "sketches": faces.sketch,
    }
    few = [kind for kind, rows in kinds.items() if faces.count_people(rows) < 3 * LEAST_PEOPLE]
    if few and fresh:
        yield f"Its rates do not hold for what it saw too little of: {', '.join(few)}."
        if few[0].startswith("children"):
            yield "To a calibration that has not learnt them, unrelated young children match each other very often."
    if calibration.extrapolated(fmr):
        yield f"These people are too few to measure a false-match rate of {fmr:g}, so it is extrapolated."
