"""The fitted map from raw embeddings to templates."""

from dataclasses import dataclass

import numpy as np

from vultus.arrays import Flags, Floats

# The standard normal deviate that one impostor in 10,000 exceeds.
_REACH = 3.72
_FEW_ROWS = 64


def unit(vectors: Floats) -> Floats:
    """Return (n, d) vectors as float32 of length 1; a zero vector stays zero."""
    vectors = np.asarray(vectors, np.float32)
    lengths = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))
    scaled: Floats = vectors / np.maximum(lengths, 1e-20)[:, None]
    return scaled


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


@dataclass(frozen=True, slots=True, eq=False)
class Projection:
    """Takes out of an embedding what tells nothing of who it is.

    `mean` (D,) comes off first; `basis` (D, d) narrows a wide embedding and is empty otherwise; `sketch_shift` (d,)
    comes off drawings. `gate` (d, k) and `gate_bias` (k,) say how far a face belongs to each of k conditions, such
    as infancy or a profile, whose `shifts` (k, d) come off in proportion. `whitening` (d, d) then plays down the
    directions in which one person's faces vary.
    """

    mean: Floats
    basis: Floats
    sketch_shift: Floats
    gate: Floats
    gate_bias: Floats
    shifts: Floats
    whitening: Floats

    def centred(self, embeddings: Floats) -> Floats:
        centred = unit(embeddings) - self.mean
        return centred @ self.basis if self.basis.size else centred

    def vectors(self, embeddings: Floats, sketch: Flags) -> Floats:
        """Return (n, d) unit vectors."""
        centred = self.centred(embeddings)
        centred[sketch] -= self.sketch_shift
        centred -= softmax(centred @ self.gate + self.gate_bias) @ self.shifts
        return unit(centred @ self.whitening)


@dataclass(frozen=True, slots=True, eq=False)
class Reach:
    """Predicts how high a face's impostors score, in whichever of p populations is most like it.

    A population is a Gaussian: its `centres` column (d, p), its r main `axes` (d, p × r), each scaled by its
    deviation, and the variance left in every direction, `floors` (p,).
    """

    centres: Floats
    axes: Floats
    floors: Floats

    def including(self, other: "Reach") -> "Reach":
        """Return the populations of both."""
        return Reach(np.c_[self.centres, other.centres], np.c_[self.axes, other.axes], np.r_[self.floors, other.floors])

    def terms(self, vectors: Floats) -> Floats:
        # A few rows go one by one: as one product they wake BLAS's threads, which then spin on a needed core.
        rows = vectors[:, None] if len(vectors) <= _FEW_ROWS else vectors
        along = (rows @ self.axes).reshape(len(vectors), len(self.floors), -1)
        deviations = np.sqrt(np.einsum("npr,npr->np", along, along) + self.floors)
        return np.asarray((vectors @ self.centres + _REACH * deviations).max(axis=1))
