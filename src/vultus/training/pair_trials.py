"""One fold of the five-fold test of pair classifiers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.matching.pair_classifier import GENERAL, PairFaces
from vultus.matching.pair_features import BLOCKS, Cue, Labels, centre, group_names
from vultus.matching.pair_models import PAIR_METHODS, PairMethod, PairModel
from vultus.training.pair_models import fit_pair_model
from vultus.training.pair_sampling import PhotoPairs, balanced_pairs, strangers

# Of each kind, to fit any model.
LEAST_PAIRS = 20
# Of each kind, before a group does better by itself than with the general model.
_LEAST_FOR_A_GROUP = 100


@dataclass(frozen=True, slots=True, eq=False)
class PairTrial:
    """Labelled photos, and what is to be fitted to them. Only the `trainable` ones are trained on."""

    descriptions: Floats
    people: Integers
    folds: Integers
    trainable: Flags
    labels: Labels
    method: PairMethod
    cues: tuple[Cue, ...]
    per: str | None
    seed: int

    @property
    def informed(self) -> str:
        """What follows a method's name where it is given cues or has a model for each group."""
        cues = f" with {', '.join(cue.column for cue in self.cues)}" if self.cues else ""
        return cues + (f" per {self.per}" if self.per else "")

    def training_pairs(self, fold: int) -> PhotoPairs:
        rows = np.flatnonzero((self.folds != fold) & self.trainable)
        return balanced_pairs(self.people, rows, np.random.default_rng([self.seed, fold]))


@dataclass(frozen=True, slots=True, eq=False)
class FoldOutcome:
    """Every variant's `scores` of the `tested` pairs; and the `models` asked for, with their scores of `strangers`."""

    tested: PhotoPairs
    scores: Mapping[str, Floats]
    mean: Floats
    models: Mapping[str, PairModel]
    strangers: Floats


def run_fold(trial: PairTrial, fold: int) -> FoldOutcome:
    """Train every variant without the people of `fold`, and score pairs of those people."""
    training = trial.training_pairs(fold)
    mean = trial.descriptions.mean(axis=0, where=((trial.folds != fold) & trial.trainable)[:, None, None])
    centred = trial.descriptions.copy()
    centre(centred, mean)
    present = np.ones(len(centred), bool)
    plain = PairFaces(centred, present, trial.labels, (), None)
    informed = PairFaces(centred, present, trial.labels, trial.cues, trial.per)
    features = informed.features(training.first, training.second)

    random, rows = np.random.default_rng([trial.seed, fold, 1]), np.flatnonzero(trial.folds == fold)
    tested = balanced_pairs(trial.people, rows, random)
    scores, asked = {}, {}
    for method in PAIR_METHODS:
        models = {GENERAL: fit_pair_model(method, features[:, :BLOCKS], training.mated, trial.seed)}
        scores[str(method)] = plain.scores(models, tested.first, tested.second)
        if trial.informed:
            if trial.cues:
                models = {GENERAL: fit_pair_model(method, features, training.mated, trial.seed)}
            for group in sorted(set(group_names(trial.per, trial.labels)) - {GENERAL}) if trial.per else ():
                own = informed.within(group, training.first, training.second)
                if np.bincount(training.mated[own], minlength=2).min() >= _LEAST_FOR_A_GROUP:
                    models[group] = fit_pair_model(method, features[own], training.mated[own], trial.seed)
            scores[method + trial.informed] = informed.scores(models, tested.first, tested.second)
        if method == trial.method:
            asked = models
    return FoldOutcome(tested, scores, mean, asked, informed.scores(asked, *strangers(trial.people, rows, random)))
