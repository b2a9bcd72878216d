"""Folds that keep people apart, so that a model is always tested on strangers."""

import numpy as np

from vultus.arrays import Integers

FOLDS = 5


def folds_of_people(people: Integers, strata: Integers, seed: int) -> Integers:
    """Return each photo's fold. People are dealt out in turn, stratum by stratum, by their first photo's."""
    distinct, firsts, owners = np.unique(people, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(distinct))
    dealt = shuffled[np.argsort(strata[firsts][shuffled], kind="stable")]
    return np.asarray((np.argsort(dealt) % FOLDS)[owners])
