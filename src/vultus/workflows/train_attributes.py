"""Training estimators of sex, group, age or any other label, on the user's own labelled photos."""

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vultus.errors import InputError, MissingExtra
from vultus.face.asymmetry import SIDE, levelled_crop
from vultus.face.choosing import parse_face_choice
from vultus.matching.attributes import METHODS, Attributes, Method
from vultus.matching.conditions import listed, plain_column
from vultus.matching.projection import unit
from vultus.matching.reranking import step_of
from vultus.models.pack import PackChoice, load_pack
from vultus.output import NOT_IN_JSON
from vultus.progress import Progress, silent
from vultus.tables.entry import Entry
from vultus.training.attribute_labels import AGE_GROUPS, LEAST_PEOPLE, Classes, age_group_names, classes_of
from vultus.workflows.acquire import Reader
from vultus.workflows.sources import Source
from vultus.workflows.training_inputs import Unused, checked_output, labelled_entries, read_photos

if TYPE_CHECKING:
    from vultus.training.attributes import Confusion

MOST_FILES = 50_000
EPOCHS = 10
_NOT_LABELS = {"collection", "kind", "view", "taken", "born"}


@dataclass(frozen=True, slots=True)
class ColumnResult:
    """How the majority class and each method did on one column, in five folds of people."""

    column: str
    classes: tuple[str, ...]
    photos: int
    confusions: tuple["Confusion", ...]


@dataclass(frozen=True, slots=True)
class AttributesResult:
    """`attributes` are the estimators of the method `kept`, trained on all the photos."""

    attributes: Attributes = field(repr=False, metadata=NOT_IN_JSON)
    output: Path | None
    kept: Method
    pack: str
    columns: tuple[ColumnResult, ...]
    notes: tuple[str, ...]
    refused: tuple[Unused, ...]


def train_attributes(
    source: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    columns: str | Sequence[str] = (),
    keep: str = "best",
    age_groups: Sequence[int] = AGE_GROUPS,
    epochs: int = EPOCHS,
    pack: PackChoice = None,
    face: str | int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> AttributesResult:
    """Train an estimator for each of a manifest's label `columns` (all by default), and write them to `output`.

    Three methods are compared: the paper's network on the difference half-face, the same on the whole face, and
    a linear head on the embedding. `keep` names one, or is "best" for the most accurate. `age_groups` are the
    ages at which a new group starts.
    """
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        raise MissingExtra("train attributes", "train")
    if keep not in ("best", *METHODS):
        raise InputError(f"--keep must be best, {', '.join(METHODS[:-1])} or {METHODS[-1]}, not {keep!r}")
    if epochs < 1:
        raise InputError(f"--epochs must be at least 1, not {epochs}")
    age_group_names(age_groups)
    target, loaded = checked_output(output), load_pack(pack)
    origin, entries = labelled_entries(source, MOST_FILES)
    asked = list(dict.fromkeys(map(plain_column, [columns] if isinstance(columns, str) else columns)))
    # Refused now, before any photo is read, and again for what is left afterwards.
    _usable_classes(entries, asked, age_groups, origin)
    reader, room = Reader(loaded, parse_face_choice(face), crop=True), np.empty((len(entries), SIDE, SIDE), np.float16)
    photos = read_photos(entries, reader, levelled_crop, room, progress)
    usable, notes = _usable_classes(photos.entries, asked, age_groups, origin)

    from vultus.workflows.attribute_trials import Trials

    trials = Trials(photos.entries, photos.inputs, unit(photos.embeddings), usable, epochs, seed, progress)
    confusions = trials.cross_validate()
    accuracy = {method: sum(column[method].accuracy for column in confusions) for method in METHODS}
    kept = next((method for method in METHODS if method == keep), max(accuracy, key=accuracy.__getitem__))
    attributes = Attributes(kept, loaded.fingerprint, trials.estimators(kept))
    if target:
        attributes.save(target)
    results = tuple(
        ColumnResult(classes.column, classes.names, len(classes.rows), tuple(found.values()))
        for classes, found in zip(usable, confusions, strict=True)
    )
    return AttributesResult(attributes, target, kept, loaded.name, results, tuple(notes), photos.refused)


def _usable_classes(
    entries: Sequence[Entry], asked: Sequence[str], age_groups: Sequence[int], origin: str
) -> tuple[list[Classes], list[str]]:
    """Return the classes of each column, and notes on what was left out. A column asked for must be usable."""
    if not entries:
        raise InputError(f"{origin}: none of its files gave a face")
    present = sorted({column for entry in entries for column in entry.covariates}, key=lambda c: (step_of(c), c))
    if missing := [column for column in asked if column not in present]:
        raise InputError(f"{origin}: has no column {missing[0]}; it has {listed(present) or 'no labels'}")
    usable, notes = [], []
    for column in asked or [column for column in present if column not in _NOT_LABELS]:
        try:
            usable.append(classes := classes_of(entries, column, age_groups))
        except InputError as error:
            if asked:
                raise InputError(f"{origin}: {error}") from error
            notes.append(f"not learned: {error}")
            continue
        if classes.too_few:
            notes.append(f"{column}: left out, with fewer than {LEAST_PEOPLE} people: {listed(classes.too_few)}")
    if not usable:
        raise InputError(f"{origin}: {'; '.join(notes) or 'needs a manifest with label columns, such as sex or age'}")
    return usable, notes
