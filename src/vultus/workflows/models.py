"""The packs and model files on this machine."""

from dataclasses import dataclass
from pathlib import Path

from vultus.errors import MissingModel
from vultus.matching.calibration import load_calibration
from vultus.models.files import MODEL_FILES, ModelFile
from vultus.models.pack import BUILT_IN, PackChoice, load_pack


@dataclass(frozen=True, slots=True)
class PackInfo:
    name: str
    fingerprint: str
    dimension: int
    calibration: str | None


@dataclass(frozen=True, slots=True)
class FileInfo:
    """`state` is ready, missing or damaged; `message` says what to do about it."""

    name: str
    state: str
    licence: str
    path: Path
    url: str
    sha256: str
    message: str = ""


@dataclass(frozen=True, slots=True)
class Inventory:
    packs: tuple[PackInfo, ...]
    files: tuple[FileInfo, ...]


def list_models(*, pack: PackChoice = None, download: bool = False) -> Inventory:
    """Describe the built-in packs, or `pack`, and the model files; with `download`, fetch those that are missing."""
    packs = []
    for loaded in map(load_pack, BUILT_IN if pack is None else [pack]):
        calibration = load_calibration(loaded)
        name = calibration.name if calibration.calibrated else None
        packs.append(PackInfo(loaded.name, loaded.fingerprint, loaded.dimension, name))
    return Inventory(tuple(packs), tuple(_described(model, download) for model in MODEL_FILES))


def _described(model: ModelFile, download: bool) -> FileInfo:
    state, message = "missing", ""
    if download or model.path.exists():
        try:
            model.fetch()
            state = "ready"
        except MissingModel as error:
            state, message = "damaged" if model.path.exists() else "missing", str(error)
    return FileInfo(model.name, state, model.licence, model.path, model.url, model.sha256, message)
