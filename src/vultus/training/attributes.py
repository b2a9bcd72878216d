"""Training one column's estimator in one of three ways, and judging it on people it never saw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from vultus.arrays import Floats, Integers
from vultus.matching.attributes import Estimator, Method
from vultus.training.attribute_labels import Classes
from vultus.training.attribute_networks import AttributeNetwork
from vultus.training.graphs import Graph


class Trained(Protocol):
    def logits(self, inputs: Floats, rows: Integers, /) -> Floats: ...

    def to_onnx(self) -> bytes: ...


@dataclass(frozen=True, slots=True, eq=False)
class LinearHead:
    """Logistic regression on unit embeddings. Its logits are also its features."""

    weights: Floats
    biases: Floats

    def logits(self, embeddings: Floats, rows: Integers) -> Floats:
        return np.asarray(embeddings[rows] @ self.weights + self.biases)

    def to_onnx(self) -> bytes:
        graph = Graph((1, len(self.weights)))
        logits = graph.add("Gemm", self.weights, self.biases)
        return graph.finished(logits, graph.add("Tanh"))


def fit(
    method: Method,
    inputs: Floats,
    classes: Classes,
    used: Integers,
    *,
    epochs: int,
    seed: int,
    tick: Callable[[], None],
) -> Trained:
    """Train on the `used` examples of `classes`. `inputs` are every entry's unit embedding or levelled face."""
    rows, labels, count = classes.rows[used], classes.labels[used], len(classes.names)
    if method == "embedding":
        return _linear_head(inputs[rows], labels, count)
    network = AttributeNetwork(count, half=method == "half-face", seed=seed)
    network.learn(inputs, rows, labels, epochs, tick)
    return network


def _linear_head(embeddings: Floats, labels: Integers, count: int) -> LinearHead:
    mean = embeddings.mean(axis=0)
    # Packs' embeddings differ in how widely they spread, which must not change the penalty.
    spread = np.sqrt(embeddings.var(axis=0).sum()) + 1e-9
    weights, biases = np.zeros((len(mean), count)), np.full(count, -20.0)
    present = np.unique(labels)
    biases[present] = 0
    if len(present) > 1:
        head = LogisticRegression(C=3, max_iter=1000).fit((embeddings - mean) / spread, labels)
        # For two classes there is one row of coefficients, that of the second.
        fitted = present[-len(head.coef_) :]
        weights[:, fitted] = head.coef_.T / spread
        biases[fitted] = head.intercept_ - mean @ weights[:, fitted]
    return LinearHead(weights - weights.mean(axis=1, keepdims=True), biases - biases.mean())


@dataclass(frozen=True, slots=True)
class Confusion:
    """`counts[true][estimated]` over the five folds, with the accuracy and its deviation from fold to fold.

    `kappa` is Cohen's: how far the accuracy lies from chance (0) toward perfect (1).
    """

    method: str
    accuracy: float
    deviation: float
    kappa: float
    counts: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, method: str, classes: Classes, estimated: Integers, folds: Integers) -> "Confusion":
        size = len(classes.names)
        counts = np.bincount(classes.labels * size + estimated, minlength=size**2).reshape(size, size)
        right = classes.labels == estimated
        chance = counts.sum(axis=0) @ counts.sum(axis=1) / len(right) ** 2
        deviation = np.std([right[folds == fold].mean() for fold in np.unique(folds)], ddof=1)
        kappa = (right.mean() - chance) / (1 - chance)
        return cls(method, float(right.mean()), float(deviation), float(kappa), tuple(map(tuple, counts.tolist())))


def majority(classes: Classes, folds: Integers) -> Integers:
    """Return, for each example, the commonest class of the other folds."""
    commonest = [np.bincount(classes.labels[folds != fold]).argmax() for fold in range(folds.max() + 1)]
    return np.asarray(np.array(commonest)[folds])


def estimator_of(trained: Trained, classes: Classes, held_out_logits: Floats, kappa: float) -> Estimator:
    """Return a model of all the examples, made as sure of itself as its twins deserved to be on strangers."""

    def loss(log_temperature: float) -> float:
        chances = log_softmax(held_out_logits / np.exp(log_temperature), axis=1)
        return -float(np.take_along_axis(chances, classes.labels[:, None], axis=1).mean())

    temperature = float(np.exp(minimize_scalar(loss, bounds=(-1, 3), method="bounded").x))
    priors = (np.bincount(classes.labels) / len(classes.labels)).tolist()
    return Estimator(classes.column, classes.names, priors, temperature, max(kappa, 0.0), trained.to_onnx())
