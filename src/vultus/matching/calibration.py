"""Raw embeddings to scores whose false-match rate is known."""

import hashlib
import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.errors import InputError
from vultus.matching.templates import Templates
from vultus.models.pack import Pack

FILE_NAME = "calibration.npz"


@dataclass(frozen=True, slots=True, eq=False)
class Calibration:
    name: str
    pack_fingerprint: str
    reference_population: str = ""
    fitted: dict[str, Floats] = field(default_factory=dict, repr=False)

    @classmethod
    def cosine(cls, pack_fingerprint: str) -> "Calibration":
        """Return plain cosine, which gives scores but no rates."""
        return cls("cosine", pack_fingerprint)

    @property
    def calibrated(self) -> bool:
        return bool(self.fitted)

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(a.tobytes() for a in self.fitted.values())).hexdigest()[:16]

    def templates(
        self, embeddings: Floats, *, sketch: bool | Flags = False, pooled: int | Integers = 1
    ) -> Templates:
        x = np.asarray(embeddings, np.float32)
        x = x / np.linalg.norm(x, axis=1, keepdims=True)
        if not self.calibrated:
            return Templates(x, np.zeros(len(x), np.float32))
        f = self.fitted
        x = (x - np.where(np.reshape(sketch, (-1, 1)), f["sketch"], f["mean"])) @ f["matrix"]
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        reach = [x @ m + 3.7 * np.sqrt(((x @ c) * x).sum(1)) for m, c in zip(f["m"], f["c"], strict=True)]
        return Templates(x, np.max(reach, axis=0))

    def fmr(self, scores: Floats | float) -> Floats:
        if not self.calibrated:
            return np.full(np.shape(scores), np.nan)
        return np.asarray(10 ** np.interp(scores, self.fitted["scores"], self.fitted["rates"]))

    def threshold(self, fmr: float) -> float:
        if not self.calibrated:
            return float("nan")
        return float(np.interp(-np.log10(fmr), -self.fitted["rates"], self.fitted["scores"]))

    def extrapolated(self, fmr: float) -> bool:
        return bool(fmr < 1e-5)

    def log10_lr(self, scores: Floats | float) -> Floats:
        if not self.calibrated:
            return np.full(np.shape(scores), np.nan)
        return np.asarray(np.clip(np.polyval(self.fitted["line"], np.asarray(scores)), -2, 5))

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        labels = [self.name, self.pack_fingerprint, self.reference_population]
        np.savez(buffer, labels=labels, allow_pickle=False, **self.fitted)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Calibration":
        arrays = dict(np.load(io.BytesIO(data)))
        name, fingerprint, population = arrays.pop("labels").tolist()
        return cls(name, fingerprint, population, arrays)


CalibrationChoice: TypeAlias = Calibration | str | os.PathLike[str] | None


def load_calibration(pack: Pack, choice: CalibrationChoice = None) -> Calibration:
    """Return the calibration chosen, else the pack's own, else plain cosine."""
    if choice is None:
        choice = pack.folder / FILE_NAME
        if not choice.exists():
            return Calibration.cosine(pack.fingerprint)
    found = choice if isinstance(choice, Calibration) else Calibration.from_bytes(Path(choice).read_bytes())
    if found.pack_fingerprint != pack.fingerprint:
        raise InputError(f"{found.name}: made for another pack than {pack.name}")
    return found
