"""Fitting a calibration. Its rates come only from scores of people whom the scorer had not seen."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.errors import InputError
from vultus.matching.calibration import Fitted
from vultus.matching.projection import Projection, Reach
from vultus.matching.templates import Templates
from vultus.progress import Progress, silent
from vultus.training.labelled import LabelledFaces
from vultus.training.projection import LEAST_PEOPLE, fit_projection, fit_reach, with_own_sketches
from vultus.training.tail import beyond_impostors, fit_tail

NEEDED_PEOPLE = 30
NEEDED_WITH_PAIRS = 20
_FOLDS = 3
# Scores grow with the square of the faces, so no more than this many are compared at once.
_MOST_COMPARED = 4000
# With fewer faces the people are dealt into folds again, so that the rates depend little on who meets whom.
_ENOUGH_FOR_ONE_DEAL = 20_000


@dataclass(frozen=True, slots=True, eq=False)
class AllPairs:
    """The (n, n) `scores` of some faces, and which of them are `mated` and `non_mated`; each pair counts once."""

    faces: LabelledFaces
    scores: Floats
    mated: Flags
    non_mated: Flags

    @classmethod
    def of(cls, faces: LabelledFaces, templates: Templates) -> "AllPairs":
        people = faces.people
        # A degraded copy is too like its original to stand for a second photo.
        mated = np.triu(people[:, None] == people, 1) & ~faces.degraded & ~faces.degraded[:, None]
        return cls(faces, templates.against(templates), mated, people[:, None] < people)

    def within(self, rows: Flags, pairs: Flags) -> Floats:
        return np.asarray(self.scores[rows][:, rows][pairs[rows][:, rows]])

    def weighed_impostors(self, rows: Flags) -> Floats:
        """Return the (2, n) non-mated scores among `rows` and their weights, which add up to 1 for two people.

        Otherwise two much-photographed people who look alike would set the threshold for everyone.
        """
        people = self.faces.people[rows]
        shares = (1 / np.bincount(people)[people]).astype(np.float32)
        weights = np.outer(shares, shares)[self.non_mated[rows][:, rows]]
        return np.array([self.within(rows, self.non_mated), weights])


def require_enough(people: Integers, origin: str) -> None:
    """Refuse too few people or pairs; `people` holds the person of each photo."""
    counts = np.unique(people, return_counts=True)[1]
    if len(counts) < NEEDED_PEOPLE:
        raise InputError(f"{origin}: calibration needs photos of at least {NEEDED_PEOPLE} people, not {len(counts)}")
    if (with_pairs := int((counts > 1).sum())) < NEEDED_WITH_PAIRS:
        raise InputError(
            f"{origin}: calibration needs at least {NEEDED_WITH_PAIRS} people with two or more different photos, "
            f"not {with_pairs}"
        )


def few_enough(faces: LabelledFaces, random: np.random.Generator) -> LabelledFaces:
    """Return all the faces, or those of a random choice of people if there are too many to compare."""
    if len(faces) <= _MOST_COMPARED:
        return faces
    return faces[np.argsort(random.permutation(faces.people.max() + 1)[faces.people])[:_MOST_COMPARED]]


def fit_calibration(
    faces: LabelledFaces, random: np.random.Generator, *, base: Fitted | None = None, progress: Progress = silent
) -> Fitted:
    """Fit the scorer to everyone, and its rates to scorers that were each fitted without a third of the people.

    With a `base`, its projection is kept and its populations are added to, so it still guards those absent here.
    """
    deals = min(math.ceil(_ENOUGH_FOR_ONE_DEAL / len(faces)), 4)
    held_out = []
    for deal in range(deals):
        folds = faces.folds(_FOLDS, random)
        for fold in range(_FOLDS):
            progress("Fitting", deal * _FOLDS + fold, deals * _FOLDS)
            projection, reach = _scorer(faces[folds != fold], base)
            tested = few_enough(faces[folds == fold], random)
            vectors = projection.vectors(tested.embeddings, tested.sketch)
            held_out.append(AllPairs.of(tested, Templates(vectors, reach.terms(vectors))))
    _forget_repeats(held_out)

    bands = [(pairs, rows) for pairs in held_out for rows in pairs.faces.age_bands().values()]
    pairs_of_people = sum(math.comb(pairs.faces.count_people(rows), 2) for pairs, rows in bands)
    populations = defaultdict(list)
    for pairs in held_out:
        for name, rows in pairs.faces.populations(least_people=LEAST_PEOPLE).items():
            populations[name].append(pairs.weighed_impostors(rows))
    owners = np.concatenate([pairs.faces.people[np.nonzero(pairs.mated)[0]] for pairs in held_out])
    tail = fit_tail(
        np.concatenate([pairs.scores[pairs.mated] for pairs in held_out]),
        1 / np.bincount(owners)[owners],
        # People of unlike age are easily told apart, and would flatter the rates.
        np.concatenate([pairs.within(rows, pairs.non_mated) for pairs, rows in bands]),
        map(np.hstack, populations.values()),
        people=len(np.unique(owners)),
        # Later deals partly repeat the first one's pairs.
        pairs=round(pairs_of_people / deals * _FOLDS * (1 - (1 - 1 / _FOLDS) ** deals)),
    )
    progress("Fitting", deals * _FOLDS, deals * _FOLDS)
    return Fitted(*_scorer(faces, base), tail)


def _scorer(faces: LabelledFaces, base: Fitted | None) -> tuple[Projection, Reach]:
    projection = with_own_sketches(base.projection, faces) if base else fit_projection(faces)
    reach = fit_reach(projection.vectors(faces.embeddings, faces.sketch), faces)
    return projection, base.reach.including(reach) if base else reach


def _forget_repeats(held_out: list[AllPairs]) -> None:
    """Stop counting as impostors any two subjects who are evidently one person under two names."""
    typical = np.quantile(np.concatenate([pairs.scores[pairs.mated] for pairs in held_out]), 0.25)
    photos = np.concatenate([pairs.within(pairs.faces.photo, pairs.non_mated) for pairs in held_out])
    limit = max(float(typical), beyond_impostors(photos))
    for pairs in held_out:
        people, photo = pairs.faces.people, pairs.faces.photo
        evident = pairs.non_mated & (pairs.scores > limit) & photo & photo[:, None]
        for one, other in np.unique(people[np.argwhere(evident)], axis=0):
            pairs.non_mated[np.ix_(people == one, people == other)] = False
