"""Fitting a utility predictor to labelled faces."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.svm import SVR
from sklearn.utils.extmath import randomized_svd

from vultus.arrays import Flags, Floats, Integers
from vultus.evaluation.discard import rank_correlation
from vultus.quality.cues import CUES
from vultus.quality.utility import Predictor

Model: TypeAlias = Literal["svr", "ridge"]

DEGRADED_WEIGHT = 0.3
_FOLDS = 3
# The ridge penalty on a cue; on each of the recogniser's values, it is the second times their number.
_CUE_PENALTY, _FEATURE_PENALTY = 30.0, 1.4
_SVR_AXES = 96
_SVR_MOST_FACES = 8000
_SVR_GAMMA = 0.4
# An average label gives a utility of 62, and one a standard deviation lower gives 25.
_LOGIT_MEAN, _LOGIT_SPREAD = 0.5, 1.6


@dataclass(frozen=True, slots=True, eq=False)
class Examples:
    """Rows of `inputs_of`, each with its label, its person's number, and whether it is a degraded copy."""

    inputs: Floats
    labels: Floats
    people: Integers
    degraded: Flags

    def __getitem__(self, rows: Flags | Integers) -> "Examples":
        return Examples(self.inputs[rows], self.labels[rows], self.people[rows], self.degraded[rows])


def fit_predictor(examples: Examples, model: Model, pack_fingerprint: str, *, seed: int = 0) -> Predictor:
    if model == "svr":
        examples = examples[np.random.default_rng(seed).permutation(len(examples.labels))[:_SVR_MOST_FACES]]
    weights = np.where(examples.degraded, DEGRADED_WEIGHT, 1).astype(np.float32)
    centre = np.average(examples.labels, weights=weights)
    deviation = np.average((examples.labels - centre) ** 2, weights=weights) ** 0.5
    logits = _LOGIT_MEAN + _LOGIT_SPREAD * (examples.labels - centre) / (deviation + 1e-9)
    mean, scale = examples.inputs.mean(axis=0), _scale(examples.inputs)
    inputs = (examples.inputs - mean) / scale
    if model == "ridge":
        learned = len(mean) - len(CUES)
        damping = np.sqrt(np.repeat([_CUE_PENALTY, _FEATURE_PENALTY * learned], [len(CUES), learned]), dtype=np.float32)
        ridge = Ridge(alpha=1).fit(inputs / damping, logits, sample_weight=weights)
        projection = (ridge.coef_ / damping / scale)[:, None].astype(np.float32)
        return Predictor(pack_fingerprint, mean, projection, np.empty((0, 1)), np.empty(0), float(ridge.intercept_))
    axes = _kernel_axes(inputs, seed)
    svr = SVR(gamma=1, epsilon=0.3, C=2).fit(inputs @ axes, logits, sample_weight=weights)
    support, duals = svr.support_vectors_.astype(np.float32), svr.dual_coef_[0].astype(np.float32)
    return Predictor(pack_fingerprint, mean, axes / scale[:, None], support, duals, float(svr.intercept_[0]))


def held_out_correlation(examples: Examples, model: Model, *, seed: int = 0) -> float:
    """Return Spearman's correlation of predictions with labels, for real photos of people left out of the fit."""
    people = np.unique(examples.people, return_inverse=True)[1]
    folds = np.random.default_rng(seed).permutation(people.max() + 1)[people] % _FOLDS
    correlations = []
    for fold in range(_FOLDS):
        predictor = fit_predictor(examples[folds != fold], model, "", seed=seed)
        test = examples[(folds == fold) & ~examples.degraded]
        correlations.append(rank_correlation(predictor.utilities(test.inputs), test.labels))
    return float(np.mean(correlations))


def _scale(inputs: Floats) -> Floats:
    scale: Floats = inputs.std(axis=0)
    # A channel that hardly ever fires must not be magnified, nor a cue that was constant in these photos.
    scale[len(CUES) :] += 0.1 * np.median(scale[len(CUES) :]) + 1e-6
    scale[: len(CUES)] += 0.01
    return scale


def _kernel_axes(inputs: Floats, seed: int) -> Floats:
    """Return the (F, k) map to the kernel's space: the cues, and the main axes of the rest with as much variance."""
    learned = inputs[:, len(CUES) :]
    _, spreads, directions = randomized_svd(learned, min(_SVR_AXES, len(learned) - 1), random_state=seed)
    axes = np.zeros((inputs.shape[1], len(CUES) + len(spreads)), np.float32)
    axes[: len(CUES), : len(CUES)] = np.eye(len(CUES)) * (_SVR_GAMMA / 2 / len(CUES)) ** 0.5
    axes[len(CUES) :, len(CUES) :] = directions.T * (_SVR_GAMMA / 2 * len(learned) / (spreads @ spreads + 1e-9)) ** 0.5
    return axes
