"""Estimators of labels such as sex, group and age, as `vultus train attributes` makes them."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, get_args

import numpy as np

from vultus.arrays import Floats
from vultus.errors import InputError
from vultus.face.asymmetry import difference_half_face, levelled_crop
from vultus.face.record import Face
from vultus.matching.conditions import Condition
from vultus.matching.fitted_file import open_fitted, save_fitted
from vultus.matching.reranking import Clue
from vultus.models.pack import Pack
from vultus.models.runtime import Network

# What an estimator looks at.
Method: TypeAlias = Literal["half-face", "whole-face", "embedding"]
METHODS: tuple[Method, ...] = get_args(Method)
_KIND = "attributes"


def inputs_of(method: Method, levelled: Floats, embeddings: Floats) -> Floats:
    """Return what a method's models take, from (n, 128, 128) levelled faces and (n, d) raw embeddings."""
    if method == "embedding":
        return np.asarray(embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True))
    return (difference_half_face(levelled) if method == "half-face" else levelled)[:, None]


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


class Estimator:
    """One column's model: an ONNX graph that gives a face's logits and features.

    `priors` are the classes' shares in training. `temperature` makes held-out probabilities honest, and
    `reliability` is Cohen's kappa on held-out people: 0 is guessing, 1 is never wrong.
    """

    def __init__(
        self,
        column: str,
        classes: Sequence[str],
        priors: Sequence[float],
        temperature: float,
        reliability: float,
        graph: bytes,
    ) -> None:
        if not (len(classes) == len(priors) and min(priors) > 0 and temperature > 0 and 0 <= reliability <= 1):
            raise ValueError("an estimator's parts do not fit together")
        self.column, self.classes, self.priors = column, tuple(classes), tuple(priors)
        self.temperature, self.reliability, self.graph = temperature, reliability, graph
        folder = Path(tempfile.mkdtemp(prefix="vultus-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        # The runtime reads models from files.
        path = folder / "estimator.onnx"
        path.write_bytes(graph)
        self._network = Network(lambda: path)

    def __call__(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return each face's probabilities (n, classes) and its features, of unit length."""
        logits, features = map(np.vstack, zip(*(self._network(one[None]) for one in inputs), strict=True))
        features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
        return softmax(logits / self.temperature), features

    def clue(self, probabilities: Floats, clarity: float) -> Clue:
        """Return an estimate as a clue. It is trusted less for a poor picture, whose `clarity` is nearer 0 than 1."""
        options = [Condition(self.column, "=", name) for name in self.classes]
        ratios = (probabilities / self.priors).tolist()
        return Clue(
            options[probabilities.argmax()], tuple(zip(options, ratios, strict=True)), 1.0, clarity * self.reliability
        )


@dataclass(frozen=True, slots=True, eq=False)
class Attributes:
    """An estimator for each column. Only those of the `embedding` method are bound to a pack."""

    method: Method
    pack_fingerprint: str
    estimators: tuple[Estimator, ...]

    def can_read(self, face: Face) -> bool:
        return self.method == "embedding" or face.crop is not None

    def inputs(self, faces: Sequence[Face]) -> Floats:
        """Return what the estimators take, for faces that they can read."""
        crops = () if self.method == "embedding" else faces
        levelled = np.array([levelled_crop(face) for face in crops])
        return inputs_of(self.method, levelled, np.array([face.embedding for face in faces]))

    def save(self, target: str | os.PathLike[str]) -> None:
        columns = [(one.column, one.classes, one.priors, one.temperature, one.reliability) for one in self.estimators]
        graphs = {f"graph_{i}": np.frombuffer(one.graph, np.uint8) for i, one in enumerate(self.estimators)}
        save_fitted(target, _KIND, {"method": self.method, "pack": self.pack_fingerprint, "columns": columns}, graphs)


AttributesChoice: TypeAlias = Attributes | str | os.PathLike[str]


def load_attributes(pack: Pack, choice: AttributesChoice) -> Attributes:
    found = choice if isinstance(choice, Attributes) else _read(choice)
    if found.method == "embedding" and found.pack_fingerprint != pack.fingerprint:
        name = "the estimators" if isinstance(choice, Attributes) else os.fspath(choice)
        raise InputError(f"{name}: made for the embeddings of another pack than {pack.name}")
    return found


def _read(path: str | os.PathLike[str]) -> Attributes:
    with open_fitted(path, _KIND) as (described, arrays):
        estimators = tuple(
            Estimator(column, classes, priors, temperature, reliability, arrays[f"graph_{i}"].tobytes())
            for i, (column, classes, priors, temperature, reliability) in enumerate(described["columns"])
        )
        return Attributes(METHODS[METHODS.index(described["method"])], described["pack"], estimators)
