"""Fitting the three kinds of pair model, and the table of a model's false-match rates."""

import numpy as np
from scipy import sparse
from scipy.special import gammaincinv
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from vultus.arrays import Flags, Floats
from vultus.matching.pair_models import BINS, PairMethod, PairModel, binned

_ROUNDS = 400
_SHRINKAGE = 0.15
_PENALTY = 0.003
_UNITS = 32
_PASSES = 15
_LEVELS = 400


def fit_pair_model(method: PairMethod, features: Floats, mated: Flags, seed: int) -> PairModel:
    if method == "adaboost":
        return PairModel(method, (boosted_stumps(features, mated),))
    mean, spread = features.mean(axis=0), features.std(axis=0) + 0.01
    standard = (features - mean) / spread
    if method == "linear":
        line = LogisticRegression(C=_PENALTY, class_weight="balanced", max_iter=1000).fit(standard, mated)
        layers = [line.coef_[0], line.intercept_[0]]
    else:
        random = np.random.RandomState(seed)
        network = MLPClassifier((_UNITS,), alpha=3, batch_size=min(128, len(mated)), random_state=random)
        for _ in range(_PASSES):
            network.partial_fit(standard, mated, classes=[False, True], sample_weight=_balanced(mated) * len(mated))
        layers = [network.coefs_[0], network.intercepts_[0], network.coefs_[1][:, 0], network.intercepts_[1][0]]
    # Standardising becomes part of the first layer.
    layers[0] = (layers[0].T / spread).T
    layers[1] = layers[1] - mean @ layers[0]
    return PairModel(method, tuple(np.asarray(layer, np.float32) for layer in layers))


def boosted_stumps(features: Floats, mated: Flags, *, rounds: int = _ROUNDS, shrinkage: float = _SHRINKAGE) -> Floats:
    """Run Gentle AdaBoost (Friedman, Hastie and Tibshirani, 2000) and return its (features, 32) table of log odds.

    scikit-learn's AdaBoost sorts every feature again for each stump, which takes some thirty times as long.
    """
    count, width = features.shape
    places = binned(features)
    starts = np.arange(count + 1) * width
    in_bin = sparse.csr_array((np.ones(places.size, np.float32), places.ravel(), starts), (count, width * BINS)).T
    sign, weights = np.where(mated, 1.0, -1.0), _balanced(mated)
    table = np.zeros((width, BINS))
    for _ in range(rounds):
        sums = in_bin @ np.column_stack([weights, weights * sign]).astype(np.float32)
        below = sums.reshape(width, BINS, 2).cumsum(axis=1, dtype=float)
        above = below[:, -1:] - below
        votes = [side[..., 1] / (side[..., 0] + 1e-4) for side in (below, above)]
        feature, cut = divmod(int(np.argmax(votes[0] * below[..., 1] + votes[1] * above[..., 1])), BINS)
        stump = shrinkage * np.where(np.arange(BINS) <= cut, votes[0][feature, cut], votes[1][feature, cut])
        table[feature] += stump
        weights *= np.exp(-sign * stump[places[:, feature] - feature * BINS])
        weights /= weights.sum()
    # The sum of the stumps is half the log odds.
    return (2 * table).astype(np.float32)


def false_match_table(non_mated: Floats) -> tuple[Floats, Floats]:
    """Return rising scores, and an upper 95% bound on the share of non-mated pairs that exceed each."""
    falling = np.sort(non_mated)[::-1]
    exceeding = np.unique(np.geomspace(1, len(falling), _LEVELS).astype(int) - 1)[::-1]
    bounds = np.minimum(gammaincinv(exceeding + 1, 0.95) / len(falling), 1)
    # Rounded up to the two digits that messages quote.
    unit = 10 ** (np.floor(np.log10(bounds)) - 1)
    return falling[exceeding], np.array([float(f"{rate:.2g}") for rate in np.ceil(bounds / unit) * unit])


def _balanced(mated: Flags) -> Floats:
    return np.asarray(np.where(mated, 0.5 / mated.sum(), 0.5 / (~mated).sum()))
