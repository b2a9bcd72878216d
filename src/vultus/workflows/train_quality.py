"""vultus train quality: a utility predictor from the user's own scores, or from people's ratings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vultus.arrays import Floats
from vultus.errors import InputError, Status
from vultus.face.choosing import parse_face_choice
from vultus.face.record import Face
from vultus.matching.calibration import Calibration, CalibrationChoice, load_calibration
from vultus.matching.templates import Templates
from vultus.models.pack import PackChoice, load_pack
from vultus.models.roles import Detection
from vultus.output import NOT_IN_JSON
from vultus.progress import Progress, silent
from vultus.quality.utility import Predictor, inputs_of
from vultus.tables.entry import Entry
from vultus.tables.reader import open_table
from vultus.training import ratings
from vultus.training.degrading import degraded_face
from vultus.training.score_labels import best_photos, score_labels
from vultus.training.utility import Examples, Model, fit_predictor, held_out_correlation
from vultus.workflows.acquire import Reader
from vultus.workflows.parallel import map_in_order
from vultus.workflows.probes import Piece
from vultus.workflows.sources import Source, is_listing, read_source, root_of

MOST_PHOTOS = 50_000
FEWEST_PEOPLE = 10
FEWEST_RATED = 20


@dataclass(frozen=True, slots=True)
class QualityTraining:
    """`labels` is "scores" or "ratings". `faces` were labelled, and so were `degraded` copies of them.

    `spearman` is the rank correlation of predictions with labels on people left out of the fit (three folds);
    rated photos have no subjects, so there it is on photos left out.
    """

    predictor: Predictor = field(metadata=NOT_IN_JSON, repr=False)
    model: Model
    labels: str
    faces: int
    degraded: int
    spearman: float
    raters: tuple[ratings.RaterCheck, ...]
    refused: tuple[Piece, ...]


@dataclass(frozen=True, slots=True, eq=False)
class _Sample:
    """What training keeps of a face. `origin` is its entry's position."""

    origin: int
    inputs: Floats
    embedding: Floats
    confidence: float
    sketch: bool
    degraded: bool

    @classmethod
    def of(cls, origin: int, face: Face, *, degraded: bool = False) -> "_Sample":
        return cls(origin, inputs_of(face), face.embedding, face.confidence, face.kind == "sketch", degraded)


def train_quality(
    source: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    model: Model = "svr",
    degrade: bool = True,
    photos: str | os.PathLike[str] | None = None,
    pack: PackChoice = None,
    calibration: CalibrationChoice = None,
    face: str | int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> QualityTraining:
    """Fit a predictor to photos with subjects (by their scores) or to a table of pairwise ratings.

    `degrade` adds a spoiled copy of each photo, where labels come from scores. A ratings table's paths are
    relative to `photos`, or else to the table. An SVR's file describes real faces; a ridge model's does not.
    """
    if model not in ("svr", "ridge"):
        raise InputError(f"the model must be svr or ridge, not {model!r}")
    reader = Reader(load_pack(pack), parse_face_choice(face), aligned=True)
    rated = ratings.rate_faces(source) if _holds_ratings(source) else None
    if rated:
        folder = Path(photos) if photos else root_of(source)
        entries = [Entry(name, folder / name) for name in rated.photos]
        samples, refused = _read(entries, reader, None, progress)
        examples = _rated_examples(samples, rated.labels, refused)
    else:
        scorer = load_calibration(reader.pack, calibration)
        entries = read_source(source)
        for entry in entries:
            if entry.subject is None:
                raise InputError(f"{entry.name}: has no subject; give a folder for each person, or a manifest")
        samples, refused = _read(entries, reader, seed if degrade else None, progress)
        examples = _scored_examples(samples, entries, scorer)
    progress("Fitting", 0, 2)
    spearman = held_out_correlation(examples, model, seed=seed)
    progress("Fitting", 1, 2)
    predictor = fit_predictor(examples, model, reader.pack.fingerprint, seed=seed)
    if output is not None:
        predictor.save(output)
    degraded = int(examples.degraded.sum())
    labels, raters = ("ratings", rated.raters) if rated else ("scores", ())
    return QualityTraining(
        predictor, model, labels, len(examples.labels) - degraded, degraded, spearman, raters, refused
    )


def _holds_ratings(source: Source) -> bool:
    if not is_listing(source) or (isinstance(source, str | os.PathLike) and Path(source).is_dir()):
        return False
    columns = open_table(source, known=(*ratings.COLUMNS, "path", "subject")).columns
    return "path" not in columns and not set(ratings.COLUMNS).isdisjoint(columns)


def _read(
    entries: Sequence[Entry], reader: Reader, seed: int | None, progress: Progress
) -> tuple[list[_Sample], tuple[Piece, ...]]:
    """Read each entry's best face and, given a `seed`, a degraded copy of it."""
    if len(entries) > MOST_PHOTOS:
        raise InputError(f"{len(entries):,} photos are more than the {MOST_PHOTOS:,} that training takes")

    def read(origin: int) -> list[_Sample] | Piece:
        acquired = reader.read(entries[origin])
        if acquired.status is not Status.OK:
            return Piece.of(acquired)
        face = acquired.faces[0]
        copy = None
        if seed is not None and face.kind != "sketch":
            found = Detection(np.array(face.box), face.landmarks, face.confidence)
            copy = degraded_face(acquired.picture().pixels, found, reader.pack, np.random.default_rng([seed, origin]))
        return [_Sample.of(origin, face), *([_Sample.of(origin, copy, degraded=True)] if copy else [])]

    samples, refused = [], []
    for done, outcome in enumerate(map_in_order(read, range(len(entries))), start=1):
        if isinstance(outcome, Piece):
            refused.append(outcome)
        else:
            samples += outcome
        progress("Reading faces", done, len(entries))
    return samples, tuple(refused)


def _rated_examples(samples: list[_Sample], labels: Floats, refused: tuple[Piece, ...]) -> Examples:
    if len(samples) < FEWEST_RATED:
        first = f" ({refused[0].message}; --photos names their folder)" if refused else ""
        raise InputError(f"only {len(samples)} rated photos gave a face, and training needs {FEWEST_RATED}{first}")
    origins = np.array([sample.origin for sample in samples])
    return Examples(
        np.array([sample.inputs for sample in samples]), labels[origins], origins, np.zeros(len(samples), bool)
    )


def _scored_examples(samples: list[_Sample], entries: Sequence[Entry], calibration: Calibration) -> Examples:
    origins = np.array([sample.origin for sample in samples], int)
    degraded = np.array([sample.degraded for sample in samples], bool)
    people = np.unique([entries[origin].subject or "" for origin in origins], return_inverse=True)[1]
    real = np.flatnonzero(~degraded)
    enough = int((np.bincount(people[real]) > 1).sum())
    if enough < FEWEST_PEOPLE:
        raise InputError(f"only {enough} people have two usable photos or more, and training needs {FEWEST_PEOPLE}")
    templates: Templates = calibration.templates(
        np.array([sample.embedding for sample in samples]), sketch=np.array([sample.sketch for sample in samples])
    )
    best = real[best_photos(templates[real], people[real], np.array([samples[row].confidence for row in real]))]
    probes = np.flatnonzero(~np.isin(origins, origins[best]))
    labels = score_labels(templates[probes], people[probes], templates[best])
    return Examples(np.array([samples[row].inputs for row in probes]), labels, people[probes], degraded[probes])
