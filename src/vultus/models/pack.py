"""A pack: a detector and a recogniser whose embeddings can be compared with each other."""

import hashlib
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from vultus.errors import InputError, MissingModel
from vultus.models.arcface import ArcFaceRecogniser, Preprocessing
from vultus.models.files import SFACE, sha256_of
from vultus.models.identity import PackIdentity
from vultus.models.roles import Detector, Recogniser
from vultus.models.yunet import YuNet

BUILT_IN = ("standard", "classic")
_FITTED = Path(__file__).with_name("fitted")
SFACE_RANGES = _FITTED / "standard" / "ranges.npz"
SFACE_HARD_FACES = _FITTED / "standard" / "hard_faces.npz"
_SFACE_TRAITS = ("conv_9_relu", "conv_12_relu", "conv_14_relu")
_RECOGNISER_KEYS: dict[str, type | tuple[type, ...]] = {
    "file": str,
    "channels": str,
    "mean": (int, float),
    "std": (int, float),
    "mirror": bool,
    "bfloat16": bool,
}


@dataclass(frozen=True, slots=True, eq=False)
class Pack:
    """`location` loads the pack again; `folder` holds what was fitted to it, such as its calibration."""

    name: str
    location: str
    folder: Path
    detector: Detector
    recogniser: Recogniser

    @property
    def fingerprint(self) -> str:
        parts = f"{self.detector.fingerprint} {self.recogniser.fingerprint}"
        return hashlib.sha256(parts.encode()).hexdigest()[:16]

    @property
    def dimension(self) -> int:
        return self.recogniser.dimension

    @property
    def identity(self) -> PackIdentity:
        return PackIdentity(self.name, self.location, self.fingerprint, self.dimension)

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster's workers load their own copy of the models.
        return load_pack, (self.location,)


PackChoice: TypeAlias = Pack | str | os.PathLike[str] | None


def load_pack(pack: PackChoice = None) -> Pack:
    """Return a built-in pack (`standard` by default) or the one in a folder. Models load on first use."""
    if isinstance(pack, Pack):
        return pack
    if pack is None or pack == "standard":
        steps = Preprocessing(mean=0.0, std=1.0)
        sface = ArcFaceRecogniser(
            SFACE.fetch,
            SFACE.sha256,
            steps,
            bfloat16=True,
            dimension=128,
            trait_layers=_SFACE_TRAITS,
            ranges=SFACE_RANGES,
            hard_faces=SFACE_HARD_FACES,
        )
        return Pack("standard", "standard", _FITTED / "standard", YuNet(), sface)
    if pack == "classic":
        from vultus.models.cascade import Cascade
        from vultus.models.hlbp import Hlbp

        return Pack("classic", "classic", _FITTED / "classic", Cascade(), Hlbp())
    return _read_pack(Path(pack))


def _read_pack(folder: Path) -> Pack:
    path = folder / "pack.toml"
    if not path.is_file():
        raise InputError(f"{folder}: not a pack; use {', '.join(BUILT_IN)} or a folder with a pack.toml")
    try:
        described = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    _check_keys(path, described, {"name": str, "recogniser": dict})
    settings = described.get("recogniser", {})
    _check_keys(path, settings, _RECOGNISER_KEYS)
    if "file" not in settings:
        raise InputError(f'{path}: needs a [recogniser] table with file = "NAME.onnx"')
    weights = folder.resolve() / settings["file"]
    if not weights.is_file():
        raise MissingModel(f"{weights}: not found; put the recogniser there or correct {path}")
    usual = Preprocessing()
    steps = Preprocessing(
        settings.get("channels", usual.channels).lower(),
        float(settings.get("mean", usual.mean)),
        float(settings.get("std", usual.std)),
        settings.get("mirror", usual.mirror),
    )
    if steps.channels not in ("rgb", "bgr") or not steps.std > 0:
        raise InputError(f"{path}: channels must be rgb or bgr, and std above 0")
    fast = settings.get("bfloat16", False)
    recogniser = ArcFaceRecogniser(lambda: weights, sha256_of(weights), steps, bfloat16=fast)
    folder = folder.resolve()
    return Pack(described.get("name", folder.name), str(folder), folder, YuNet(), recogniser)


def _check_keys(path: Path, table: dict[str, Any], known: dict[str, type | tuple[type, ...]]) -> None:
    for key, value in table.items():
        if key not in known:
            raise InputError(f"{path}: unknown key {key}; the keys there are {', '.join(known)}")
        if not isinstance(value, known[key]):
            raise InputError(f"{path}: {key} cannot be {value!r}")
