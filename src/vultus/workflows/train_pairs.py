"""Training a classifier of pairs of faces, and testing it on people that it never saw."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from vultus.arrays import Flags, Floats, Integers
from vultus.errors import InputError
from vultus.face.choosing import parse_face_choice
from vultus.face.record import Face
from vultus.matching.conditions import Condition, listed, parse_conditions, plain_column, plain_label
from vultus.matching.pair_classifier import GENERAL, PairClassifier
from vultus.matching.pair_features import Cue, described, empty_descriptions, group_names
from vultus.matching.pair_models import PAIR_METHODS, PairModel
from vultus.matching.people import number_people
from vultus.matching.projection import unit
from vultus.models.pack import PackChoice, load_pack
from vultus.output import NOT_IN_JSON
from vultus.progress import Progress, silent
from vultus.tables.entry import Entry
from vultus.training.folds import FOLDS, folds_of_people
from vultus.training.pair_models import false_match_table
from vultus.training.pair_sampling import PhotoPairs
from vultus.training.pair_tables import Breakdown, breakdowns
from vultus.training.pair_trials import LEAST_PAIRS, FoldOutcome, PairTrial, run_fold
from vultus.workflows.acquire import Reader
from vultus.workflows.parallel import map_in_order
from vultus.workflows.sources import Source, path_as_text
from vultus.workflows.training_inputs import Photos, Unused, checked_output, labelled_entries, read_photos

MOST_FILES = 20_000
# Two in each fold, so that every fold has pairs of both kinds.
LEAST_PEOPLE = 2 * FOLDS


@dataclass(frozen=True, slots=True, eq=False)
class HeldOut:
    """The tested `pairs`, as positions in `entries`, with each matcher's `scores`; and the pack's raw embeddings."""

    entries: Sequence[Entry]
    embeddings: Floats
    pairs: PhotoPairs
    scores: Mapping[str, Floats]


@dataclass(frozen=True, slots=True)
class PairsResult:
    """`classifier` is the mean of the five folds' models of the variant `kept`; `tables` compare all `matchers`.

    It can decide at any rate from `least_fmr` up. `groups` are those with a model of their own.
    """

    classifier: PairClassifier = field(repr=False, metadata=NOT_IN_JSON)
    held_out: HeldOut = field(repr=False, metadata=NOT_IN_JSON)
    output: Path | None
    kept: str
    pack: str
    people: int
    photos: int
    least_fmr: float
    groups: tuple[str, ...]
    matchers: tuple[str, ...]
    tables: tuple[Breakdown, ...]
    notes: tuple[str, ...]
    refused: tuple[Unused, ...]


def train_pairs(
    source: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    method: str = "adaboost",
    cues: str | Sequence[str] = (),
    per: str | None = None,
    by: str | Sequence[str] = (),
    train_on: str | Sequence[str] = (),
    pack: PackChoice = None,
    face: str | int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> PairsResult:
    """Train a classifier on the block-wise HLBP differences of a source's pairs, and write it to `output`.

    `method` is adaboost, linear or nonlinear; all three are tested. `cues` are manifest columns that it may use,
    and `per` gives each group of a column a model of its own. `by` adds a table for a column. With `train_on`,
    such as "view=front", other photos are tested but not trained on. The pack finds and aligns the faces.
    """
    chosen = next((known for known in PAIR_METHODS if known == method), None)
    if chosen is None:
        raise InputError(f"--method must be {', '.join(PAIR_METHODS[:-1])} or {PAIR_METHODS[-1]}, not {method!r}")
    cues, by, per = _columns(cues), _columns(by), plain_column(per) if per else None
    conditions = parse_conditions(train_on)
    target, loaded = checked_output(output), load_pack(pack)
    origin, given = labelled_entries(source, MOST_FILES)
    _check(origin, given, [*cues, *by, *filter(None, [per])], conditions)
    cued = [entry for entry in given if all(plain_label(cue, entry.covariates.get(cue, "")) for cue in cues)]
    notes = [f"{len(given) - len(cued):,} photos without every cue were left out"] if len(cued) < len(given) else []
    _people(origin, cued)
    reader = Reader(loaded, parse_face_choice(face), aligned=True)
    photos = read_photos(cued, reader, _described, empty_descriptions(len(cued)), progress)

    people, labels = _people(origin, photos.entries), [entry.covariates for entry in photos.entries]
    folds = folds_of_people(people, np.minimum(np.bincount(people), 4)[people], seed)
    trainable = np.array([all(c.accepts(one.get(c.column, "")) for c in conditions) for one in labels])
    fitted_cues = tuple(Cue.fitted(cue, labels) for cue in cues)
    trial = PairTrial(photos.inputs, people, folds, trainable, labels, chosen, fitted_cues, per, seed)
    _require_pairs(origin, trial, trainable)
    outcomes = []
    with threadpool_limits(1):
        for outcome in map_in_order(partial(run_fold, trial), range(FOLDS)):
            outcomes.append(outcome)
            progress("Training five folds", len(outcomes), FOLDS)

    name = path_as_text(target.stem) if target else "pairs"
    classifier = _joined(name, loaded.fingerprint, trial, outcomes)
    if target:
        classifier.save(target)
    if per and (general := sorted(set(group_names(per, labels)) - {GENERAL, *classifier.models})):
        notes.append(f"{per}: too few pairs for a model of their own, so the general one serves: {listed(general)}")
    held_out = _held_out(photos, outcomes, f"{loaded.name} cosine")
    ages = np.array([entry.age for entry in photos.entries], float)
    return PairsResult(
        classifier=classifier,
        held_out=held_out,
        output=target,
        kept=chosen + trial.informed,
        pack=loaded.name,
        people=len(np.unique(people)),
        photos=len(people),
        least_fmr=classifier.least_fmr,
        groups=tuple(filter(None, classifier.models)),
        matchers=tuple(held_out.scores),
        tables=breakdowns(held_out.pairs, held_out.scores, ages, labels, [*by, *filter(None, [per])]),
        notes=tuple(notes),
        refused=photos.refused,
    )


def _described(face: Face) -> Floats:
    assert face.aligned is not None
    return described(face.aligned)


def _columns(names: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(plain_column, [names] if isinstance(names, str) else names)))


def _check(origin: str, entries: Sequence[Entry], columns: Sequence[str], conditions: Sequence[Condition]) -> None:
    if nameless := next((entry for entry in entries if entry.subject is None), None):
        raise InputError(f"{origin}: {nameless.name} has no subject; give each person a folder, or a subject column")
    present = sorted({column for entry in entries for column in entry.covariates})
    for column in (*columns, *(condition.column for condition in conditions)):
        if column not in present:
            raise InputError(f"{origin}: has no column {column}; it has {listed(present) or 'no labels'}")
    for condition in conditions:
        condition.check_against([entry.covariates.get(condition.column, "") for entry in entries])


def _people(origin: str, entries: Sequence[Entry]) -> Integers:
    people = number_people([entry.subject for entry in entries])
    several = np.count_nonzero(np.bincount(people) > 1)
    if several < LEAST_PEOPLE:
        raise InputError(f"{origin}: needs {LEAST_PEOPLE} people with two usable photos or more, and has {several}")
    return people


def _require_pairs(origin: str, trial: PairTrial, trainable: Flags) -> None:
    fewest = min(np.bincount(trial.training_pairs(fold).mated, minlength=2).min() for fold in range(FOLDS))
    if fewest < LEAST_PAIRS:
        among = "" if trainable.all() else " among the photos of --train-on"
        raise InputError(
            f"{origin}: needs {LEAST_PAIRS} pairs of one person, and of two, to train each fold on{among}; "
            f"one has {fewest}"
        )


def _joined(name: str, fingerprint: str, trial: PairTrial, outcomes: Sequence[FoldOutcome]) -> PairClassifier:
    """Average the folds' models. A fresh fit to everyone would score on a scale that nobody held out had tested."""
    groups = sorted({group for outcome in outcomes for group in outcome.models})
    models = {
        group: PairModel.mean_of([one.models.get(group, one.models[GENERAL]) for one in outcomes]) for group in groups
    }
    mean = np.mean([outcome.mean for outcome in outcomes], axis=0)
    table = false_match_table(np.concatenate([outcome.strangers for outcome in outcomes]))
    return PairClassifier(name, fingerprint, mean, trial.cues, trial.per, models, *table)


def _held_out(photos: Photos, outcomes: Sequence[FoldOutcome], pack_name: str) -> HeldOut:
    tested = [outcome.tested for outcome in outcomes]
    pairs = PhotoPairs(
        np.concatenate([one.first for one in tested]),
        np.concatenate([one.second for one in tested]),
        np.concatenate([one.mated for one in tested]),
    )
    scores = {name: np.concatenate([one.scores[name] for one in outcomes]) for name in outcomes[0].scores}
    units = unit(photos.embeddings)
    scores[pack_name] = np.array([units[a] @ units[b] for a, b in zip(pairs.first, pairs.second, strict=True)])
    return HeldOut(photos.entries, photos.embeddings, pairs, scores)
