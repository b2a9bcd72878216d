"""Choosing pairs of photos to train and test on."""

from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags, Integers

# Beyond these, a few much-photographed people, or a large set, would only cost time.
_PHOTOS_A_PERSON = 30
_MOST_MATED = 10_000
_MOST_FOR_RATES = 640


@dataclass(frozen=True, slots=True, eq=False)
class PhotoPairs:
    first: Integers
    second: Integers
    mated: Flags


def balanced_pairs(people: Integers, rows: Integers, random: np.random.Generator) -> PhotoPairs:
    """Return the pairs of one person among the photos in `rows`, and as many random pairs of different people."""
    shuffled = random.permutation(rows)
    ordered = shuffled[np.argsort(people[shuffled], kind="stable")]
    owners = people[ordered]
    ordered = ordered[np.arange(len(owners)) - np.searchsorted(owners, owners) < _PHOTOS_A_PERSON]
    apart = np.hstack([np.stack([ordered[:-step], ordered[step:]]) for step in range(1, _PHOTOS_A_PERSON)])
    same = random.permutation(apart[:, people[apart[0]] == people[apart[1]]], axis=1)[:, :_MOST_MATED]
    drawn = np.unique(np.sort(random.choice(ordered, (2, 8 * same.shape[1])), axis=0), axis=1)
    others = random.permutation(drawn[:, people[drawn[0]] != people[drawn[1]]], axis=1)[:, : same.shape[1]]
    first, second = np.hstack([same, others])
    # In this order, pairs that are scored together share their photos.
    order = np.lexsort((second, first))
    return PhotoPairs(first[order], second[order], (people[first] == people[second])[order])


def strangers(people: Integers, rows: Integers, random: np.random.Generator) -> tuple[Integers, Integers]:
    """Return every pair of different people among the photos in `rows`, or among a sample of them."""
    rows = np.sort(random.permutation(rows)[:_MOST_FOR_RATES])
    first, second = (rows[side] for side in np.triu_indices(len(rows), 1))
    differ = people[first] != people[second]
    return first[differ], second[differ]
