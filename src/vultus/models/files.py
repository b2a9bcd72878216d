"""The pretrained model files: where they come from and where they are kept."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from vultus.errors import MissingModel

_HUB = "https://huggingface.co"
_TIMEOUT_SECONDS = 30


def cache_folder() -> Path:
    """Return the folder for downloads and compiled models; all of it can be deleted."""
    return Path(os.environ.get("VULTUS_CACHE") or platformdirs.user_cache_dir("vultus"))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True, slots=True)
class ModelFile:
    name: str
    folder_url: str
    sha256: str
    licence: str

    @property
    def url(self) -> str:
        return f"{self.folder_url.replace(_HUB, os.environ.get('HF_ENDPOINT', _HUB))}/{self.name}"

    @property
    def path(self) -> Path:
        """Where the file is, or will be once downloaded."""
        return Path(os.environ.get("VULTUS_MODELS") or cache_folder() / "models") / self.name

    def check(self, path: Path) -> Path:
        if sha256_of(path) != self.sha256:
            raise MissingModel(f"{path}: damaged (wrong SHA-256); replace it with {self.url}")
        return path

    def fetch(self) -> Path:
        """Return the checked file, downloading it unless VULTUS_MODELS names the folder to use."""
        if self.path.exists():
            return self.check(self.path)
        if os.environ.get("VULTUS_MODELS"):
            raise MissingModel(f"{self.path}: not in the VULTUS_MODELS folder; save {self.url} there")
        import pooch

        try:
            # Pooch downloads beside the target, checks the sum and then renames.
            downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
            pooch.retrieve(self.url, self.sha256, self.name, self.path.parent, downloader=downloader)
        except (OSError, ValueError) as error:
            cause = "wrong SHA-256" if type(error) is ValueError else str(error).partition(" for url")[0][:100]
            raise MissingModel(
                f"{self.name}: the download failed ({cause}); save {self.url} in {self.path.parent}, "
                "or in any folder that VULTUS_MODELS names"
            ) from error
        return self.path


YUNET = ModelFile(
    "face_detection_yunet_2023mar_int8bq.onnx",
    f"{_HUB}/opencv/face_detection_yunet/resolve/main",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    "MIT",
)
SFACE = ModelFile(
    "face_recognition_sface_2021dec_int8bq.onnx",
    f"{_HUB}/opencv/face_recognition_sface/resolve/main",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    "Apache-2.0",
)
FACE_MESH = ModelFile(
    "face_landmark.tflite",
    "https://storage.googleapis.com/mediapipe-assets",
    "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
    "Apache-2.0",
)
MODEL_FILES = (YUNET, SFACE, FACE_MESH)
