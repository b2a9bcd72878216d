"""Utility, 0-100: how well a face is expected to match, learned from scores or from people's ratings."""

import math
import os
import zipfile
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypeAlias

import numpy as np

from vultus.arrays import Floats
from vultus.errors import InputError
from vultus.face.record import Face
from vultus.models.pack import Pack
from vultus.output import atomic_path
from vultus.quality.cues import CUES, cues_of, worst_fault

FILE_NAME = "utility.npz"


@dataclass(frozen=True, slots=True, eq=False)
class Predictor:
    """One hidden layer on a face's cues and the direction of its embedding.

    The inputs are the cues, then the unit embedding times `projection` (D, k), less `mean` and over `scale`.
    With a `gamma` of 0 the layer is tanh(`units` · inputs + `offsets`). Otherwise `units` are the support
    vectors of an RBF regressor, and so describe real people. The output is a logit of the utility.
    """

    pack_fingerprint: str
    projection: Floats = field(repr=False)
    mean: Floats = field(repr=False)
    scale: Floats = field(repr=False)
    units: Floats = field(repr=False)
    offsets: Floats = field(repr=False)
    weights: Floats = field(repr=False)
    bias: float
    gamma: float

    def predict(self, face: Face) -> float:
        """Return the utility of a face that still has its aligned picture."""
        return float(self.utilities(cues_of(face), face.embedding))

    def reason(self, face: Face) -> str:
        """Say in plain words what is most wrong with a face."""
        return worst_fault(cues_of(face)) or "the recogniser finds little in this face to match on"

    def utilities(self, cues: Floats, embeddings: Floats) -> Floats:
        """Return the utilities of (n, cues) and (n, D) arrays, or of one row of each."""
        inputs = (inputs_of(cues, embeddings, self.projection) - self.mean) / self.scale
        layer = inputs @ self.units.T + self.offsets
        if self.gamma:
            # The offsets are minus half the support vectors' squared lengths.
            layer = np.exp(self.gamma * (2 * layer - (inputs * inputs).sum(axis=-1, keepdims=True)))
        else:
            layer = np.tanh(layer)
        utilities: Floats = 50 + 50 * np.tanh((layer @ self.weights + self.bias).astype(float) / 2)
        return utilities

    def save(self, target: str | os.PathLike[str]) -> None:
        with atomic_path(target) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, **{part.name: getattr(self, part.name) for part in fields(self)})


PredictorChoice: TypeAlias = Predictor | str | os.PathLike[str] | None


def inputs_of(cues: Floats, embeddings: Floats, projection: Floats) -> Floats:
    # The first cue is the logarithm of the embedding's length.
    return np.concatenate([cues, embeddings @ projection * np.exp(-cues[..., :1])], axis=-1)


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
        probe = predictor.utilities(np.zeros(len(CUES)), np.ones(len(predictor.projection)))
        if not math.isfinite(probe):
            raise ValueError("its values are not finite")
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a predictor made by `vultus train quality`") from error
    return predictor
