"""Raw embeddings to scores whose false-match rate is known."""

import hashlib
import io
import math
import os
import zipfile
import zlib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.errors import InputError
from vultus.matching.projection import Projection, Reach, unit
from vultus.matching.tail import Tail
from vultus.matching.templates import Templates
from vultus.models.pack import Pack

FILE_NAME = "calibration.npz"
_FORMAT = 1
_LARGEST_FILE = 256 * 2**20
# Faces at a time: the products of a block stay in the processor's cache.
_BLOCK = 512
# Pooling averages noise away, so impostors' pools agree better too: by about this many deviations, for many photos.
_POOLING_GAIN = 0.4


@dataclass(frozen=True, slots=True, eq=False)
class Fitted:
    projection: Projection
    reach: Reach
    tail: Tail


@dataclass(frozen=True, slots=True, eq=False)
class Calibration:
    """How one pack's embeddings are scored, and what the scores mean among the `reference_population`."""

    name: str
    pack_fingerprint: str
    reference_population: str = ""
    fitted: Fitted | None = field(default=None, repr=False)
    # Changes whenever templates or rates would.
    digest: str = field(init=False)

    def __post_init__(self) -> None:
        content = hashlib.sha256(f"{_FORMAT} {self.pack_fingerprint}".encode())
        for array in self._arrays().values():
            content.update(array.tobytes())
        object.__setattr__(self, "digest", content.hexdigest()[:16])

    @classmethod
    def cosine(cls, pack_fingerprint: str) -> Self:
        """Return plain cosine, which gives scores; its rates, ratios and thresholds are NaN."""
        return cls("cosine", pack_fingerprint)

    @property
    def calibrated(self) -> bool:
        return self.fitted is not None

    def templates(
        self, embeddings: Floats, *, sketch: bool | Flags = False, pooled: float | Floats | Integers = 1
    ) -> Templates:
        """Return templates of (n, D) raw embeddings. `pooled` says how many photos each is the mean of."""
        count = len(embeddings)
        if not self.fitted:
            return Templates(unit(embeddings), np.zeros(count, np.float32))
        projection = self.fitted.projection
        drawn = np.broadcast_to(np.asarray(sketch, bool), count)
        vectors, terms = np.empty((count, len(projection.whitening)), np.float32), np.empty(count, np.float32)
        for start in range(0, count, _BLOCK):
            rows = slice(start, start + _BLOCK)
            vectors[rows] = projection.vectors(embeddings[rows], drawn[rows])
            terms[rows] = self.fitted.reach.terms(vectors[rows])
        terms += _POOLING_GAIN * self.fitted.tail.deviation * (1 - 1 / np.maximum(pooled, 1))
        return Templates(vectors, terms)

    def fmr(self, scores: Floats | float) -> Floats:
        """Return the share of pairs of different people that score at least as high."""
        return self.fitted.tail.fmr(scores) if self.fitted else np.full(np.shape(scores), np.nan)

    def threshold(self, fmr: float) -> float:
        """Return the score from which the false-match rate is at most `fmr`."""
        return self.fitted.tail.threshold(fmr) if self.fitted else math.nan

    def extrapolated(self, fmr: float) -> bool:
        """Say whether a rate is below what the calibration's data could show."""
        return not self.fitted or bool(fmr < self.fitted.tail.least_measured)

    def log10_lr(self, scores: Floats | float) -> Floats:
        """Return how much likelier each score is for one person than for two, capped at what the data supports."""
        return self.fitted.tail.likelihood(scores) if self.fitted else np.full(np.shape(scores), np.nan)

    def to_bytes(self) -> bytes:
        """Return an .npz file's content. The same calibration always gives the same bytes."""
        labels = np.array([self.name, self.pack_fingerprint, self.reference_population, self.digest])
        arrays: dict[str, Any] = {"calibration_format": _FORMAT, "labels": labels} | self._arrays()
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, origin: str = "the stored calibration") -> Self:
        """Read what `to_bytes` made; `origin` names it in an error."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive, np.load(io.BytesIO(content)) as stored:
                if sum(member.file_size for member in archive.infolist()) > _LARGEST_FILE:
                    raise ValueError("too large")
                if stored["calibration_format"] > _FORMAT:
                    raise InputError(f"{origin}: made by a newer vultus; upgrade to use it")
                name, fingerprint, population, digest = stored["labels"].tolist()
                calibration = cls(name, fingerprint, population, _read_fitted(stored) if "scores" in stored else None)
        except (ValueError, TypeError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{origin}: not a file made by `vultus calibrate`, or damaged") from error
        if calibration.digest != digest:
            raise InputError(f"{origin}: changed since `vultus calibrate` made it")
        return calibration

    def _arrays(self) -> dict[str, Floats]:
        parts = (self.fitted.projection, self.fitted.reach, self.fitted.tail) if self.fitted else ()
        return {item.name: np.asarray(getattr(part, item.name)) for part in parts for item in fields(part)}


CalibrationChoice: TypeAlias = Calibration | str | os.PathLike[str] | None


def load_calibration(pack: Pack, choice: CalibrationChoice = None) -> Calibration:
    """Return the calibration chosen, else the pack's own, else plain cosine. One for another pack is refused."""
    if choice is None:
        choice = pack.folder / FILE_NAME
        if not choice.exists():
            return Calibration.cosine(pack.fingerprint)
    if isinstance(choice, Calibration):
        found, origin = choice, f"the calibration {choice.name}"
    else:
        found, origin = _read_file(Path(choice)), os.fspath(choice)
    if found.pack_fingerprint != pack.fingerprint:
        raise InputError(
            f"{origin}: made for another pack than {pack.name}; fit one with `vultus calibrate --pack {pack.location}`"
        )
    return found


def _read_file(path: Path) -> Calibration:
    try:
        with path.open("rb") as file:
            return Calibration.from_bytes(file.read(_LARGEST_FILE), str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def _read_fitted(stored: Any) -> Fitted:
    def values(part: type[Projection | Reach | Tail]) -> list[Any]:
        arrays = (stored[item.name] for item in fields(part))
        return [array if array.ndim else array.item() for array in arrays]

    return Fitted(Projection(*values(Projection)), Reach(*values(Reach)), Tail(*values(Tail)))
