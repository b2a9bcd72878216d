"""Utility, 0-100: how well a face is expected to match, learned from scores or from people's ratings."""

import math
import os
import zipfile
import zlib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypeAlias

import numpy as np

from vultus.arrays import Floats
from vultus.errors import InputError
from vultus.face.record import Face
from vultus.models.pack import Pack
from vultus.output import atomic_path
from vultus.quality.cues import cues_of, worst_fault

FILE_NAME = "utility.npz"


@dataclass(frozen=True, slots=True, eq=False)
class Predictor:
    """A regressor on a face's `inputs_of`, which are centred on `mean` and multiplied by `projection` (F, k).

    Without `support` vectors (m, k), k is 1 and that product is the prediction. With them the predictor is an
    RBF support-vector regressor, and describes real people. The prediction plus `bias` is a logit of the utility.
    """

    pack_fingerprint: str
    mean: Floats = field(repr=False)
    projection: Floats = field(repr=False)
    support: Floats = field(repr=False)
    weights: Floats = field(repr=False)
    bias: float

    def predict(self, face: Face) -> float:
        """Return the utility of a face that still has its aligned picture."""
        inputs = inputs_of(face)
        if inputs.shape != self.mean.shape:
            raise InputError("the quality predictor does not fit this pack's faces; see `vultus train quality`")
        return float(self.utilities(inputs))

    def reason(self, face: Face) -> str:
        """Say in plain words what is most wrong with a face."""
        return worst_fault(cues_of(face)) or "the recogniser finds little in this face to match on"

    def utilities(self, inputs: Floats) -> Floats:
        """Return the utilities of (n, F) inputs, or of one row."""
        projected = (inputs - self.mean) @ self.projection
        if len(self.support):
            lengths = np.square(projected).sum(axis=-1, keepdims=True) + np.square(self.support).sum(axis=1)
            logits = np.exp(2 * projected @ self.support.T - lengths) @ self.weights
        else:
            logits = projected[..., 0]
        utilities: Floats = 50 + 50 * np.tanh((logits.astype(float) + self.bias) / 2)
        return utilities

    def save(self, target: str | os.PathLike[str]) -> None:
        with atomic_path(target) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, **{part.name: getattr(self, part.name) for part in fields(self)})


PredictorChoice: TypeAlias = Predictor | str | os.PathLike[str] | None


def inputs_of(face: Face) -> Floats:
    """Return a face's cues, the direction of its embedding, and its traits if the recogniser gives any."""
    cues = cues_of(face)
    # The first cue is the logarithm of the embedding's length.
    parts = [cues, face.embedding * math.exp(-cues[0])]
    return np.concatenate(parts if face.traits is None else [*parts, face.traits], dtype=np.float32)


def load_utility(pack: Pack, choice: PredictorChoice = None) -> Predictor | None:
    """Return the predictor chosen, else the one in the pack's folder, else None."""
    if choice is None:
        choice = pack.folder / FILE_NAME
        if not choice.exists():
            return None
    name = "the quality predictor" if isinstance(choice, Predictor) else os.fspath(choice)
    predictor = choice if isinstance(choice, Predictor) else _read(Path(choice))
    if predictor.pack_fingerprint != pack.fingerprint:
        raise InputError(f"{name}: made for another pack than {pack.name}; see `vultus train quality`")
    return predictor


def _read(path: Path) -> Predictor:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            parts = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        predictor = Predictor(**parts)
        if not math.isfinite(predictor.utilities(predictor.mean)):
            raise ValueError("its values are not finite")
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a predictor made by `vultus train quality`") from error
    return predictor
