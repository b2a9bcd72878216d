"""A matcher that classes a pair of faces as one person or two, as `vultus train pairs` makes it."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from vultus.arrays import Flags, Floats, Integers, Pixels
from vultus.errors import InputError
from vultus.matching.fitted_file import open_fitted, save_fitted
from vultus.matching.pair_features import (
    BLOCKS,
    Cue,
    Labels,
    block_likeness,
    centre,
    described,
    empty_descriptions,
    group_names,
)
from vultus.matching.pair_models import PAIR_METHODS, PairModel
from vultus.models.pack import Pack

# The model for pairs that share no group with a model of its own.
GENERAL = ""
_PAIRS_AT_ONCE = 16_384
_KIND = "pairs"


class PairFaces:
    """Faces made ready for their pairs to be scored. `usable` marks those with a face and every cue."""

    def __init__(self, centred: Floats, present: Flags, labels: Labels, cues: Sequence[Cue], per: str | None) -> None:
        self._centred = centred
        self._cues = [(cue, cue.values(labels)) for cue in cues]
        self._groups = np.array(group_names(per, labels) if per else [GENERAL] * len(labels))
        self.usable: Flags = np.all([present, *(~np.isnan(values) for _, values in self._cues)], axis=0)

    def features(self, first: Integers, second: Integers) -> Floats:
        """Return the blocks' features, followed by the cues'."""
        blocks = block_likeness(self._centred, first, second)
        cues = [cue.features(values[first], values[second]) for cue, values in self._cues]
        return np.hstack([blocks, *cues]) if cues else blocks

    def within(self, group: str, first: Integers, second: Integers) -> Flags:
        members = self._groups == group
        return np.asarray(members[first] & members[second])

    def scores(self, models: Mapping[str, PairModel], first: Integers, second: Integers) -> Floats:
        """Return each pair's log odds, by its group's model if there is one; NaN if either face is not usable."""
        scores = np.full(len(first), np.nan, np.float32)
        wanted = np.flatnonzero(self.usable[first] & self.usable[second])
        for start in range(0, len(wanted), _PAIRS_AT_ONCE):
            pairs = wanted[start : start + _PAIRS_AT_ONCE]
            features = self.features(first[pairs], second[pairs])
            scores[pairs] = models[GENERAL].log_odds(features)
            for group in models.keys() - {GENERAL}:
                own = self.within(group, first[pairs], second[pairs])
                scores[pairs[own]] = models[group].log_odds(features[own])
        return scores


@dataclass(frozen=True, slots=True, eq=False)
class PairClassifier:
    """`models` holds the general model and one for each group of the column `per`.

    At most `rates[i]` of the pairs of different people score above `levels[i]` (95% confidence), judging by people
    whom training never saw. There is no rate below the last, and so no decision either.
    """

    name: str
    pack_fingerprint: str
    mean: Floats
    cues: tuple[Cue, ...]
    per: str | None
    models: Mapping[str, PairModel]
    levels: Floats
    rates: Floats

    calibrated = True

    @property
    def least_fmr(self) -> float:
        return float(self.rates[-1])

    def threshold(self, fmr: float) -> float:
        """Return the lowest score known to keep to `fmr`; NaN if too few pairs were held out to know one."""
        known = self.levels[self.rates <= fmr]
        return float(np.nextafter(known[0], np.float32(np.inf))) if len(known) else math.nan

    def undecided(self, fmr: float) -> str:
        """Return why there is no decision at `fmr`, or "" if there is one."""
        if fmr >= self.least_fmr:
            return ""
        return (
            f"{self.name} was tested on too few pairs to promise --fmr {fmr:g}, so there is no decision; "
            f"use --fmr {self.least_fmr:.2g} or more, or train it on more people"
        )

    def fmr(self, scores: Floats) -> Floats:
        rates = np.append(1.0, self.rates)[np.searchsorted(self.levels, scores)]
        return np.where(np.isnan(scores), np.nan, rates)

    def log10_lr(self, scores: Floats) -> Floats:
        """A classifier's odds are not calibrated likelihood ratios, so it gives none."""
        return np.full(np.shape(scores), np.nan)

    def scorer(self, aligned: Sequence[Pixels | None], labels: Labels) -> "PairScorer":
        """Prepare aligned faces (None where none was acquired), each with its manifest's covariates."""
        for column in filter(None, (*(cue.column for cue in self.cues), self.per)):
            if not any(column in one for one in labels):
                raise InputError(f"{self.name}: was trained with the column {column}; compare a manifest that has it")
        descriptions = empty_descriptions(len(aligned))
        for row, face in enumerate(aligned):
            if face is not None:
                descriptions[row] = described(face)
        centre(descriptions, self.mean)
        present = np.array([face is not None for face in aligned])
        return PairScorer(PairFaces(descriptions, present, labels, self.cues, self.per), self.models)

    def save(self, target: str | os.PathLike[str]) -> None:
        description = {
            "pack": self.pack_fingerprint,
            "cues": [astuple(cue) for cue in self.cues],
            "per": self.per,
            "models": [(group, model.method, len(model.parts)) for group, model in self.models.items()],
        }
        arrays = {"mean": self.mean, "levels": self.levels, "rates": self.rates}
        for number, model in enumerate(self.models.values()):
            arrays |= {f"model_{number}_{i}": part for i, part in enumerate(model.parts)}
        save_fitted(target, _KIND, description, arrays)


@dataclass(frozen=True, slots=True, eq=False)
class PairScorer:
    faces: PairFaces
    models: Mapping[str, PairModel]

    def __call__(self, first: Integers, second: Integers) -> Floats:
        """Return the scores of pairs of positions; NaN where a face or a cue is missing."""
        return self.faces.scores(self.models, first, second)


ClassifierChoice: TypeAlias = PairClassifier | str | os.PathLike[str]


def load_classifier(pack: Pack, choice: ClassifierChoice) -> PairClassifier:
    """Return a classifier, unless it was trained on faces that another pack aligned."""
    found = choice if isinstance(choice, PairClassifier) else _read(Path(choice))
    if found.pack_fingerprint != pack.fingerprint:
        name = found.name if isinstance(choice, PairClassifier) else os.fspath(choice)
        raise InputError(f"{name}: made for another pack than {pack.name}; use the --pack that it was trained with")
    return found


def _read(path: Path) -> PairClassifier:
    with open_fitted(path, _KIND) as (saved, arrays):
        models = {
            group: PairModel(
                PAIR_METHODS[PAIR_METHODS.index(method)], tuple(arrays[f"model_{number}_{i}"] for i in range(parts))
            )
            for number, (group, method, parts) in enumerate(saved["models"])
        }
        cues = tuple(Cue(*cue) for cue in saved["cues"])
        mean, levels, rates = arrays["mean"], arrays["levels"], arrays["rates"]
        if len(mean) != BLOCKS or GENERAL not in models or not len(levels) == len(rates) > 0:
            raise ValueError("its parts do not fit together")
        return PairClassifier(path.stem, saved["pack"], mean, cues, saved["per"], models, levels, rates)
