"""The forms in which media arrives, and their bytes."""

import hashlib
import io
import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

from vultus.arrays import Pixels
from vultus.errors import Refused, Status

Media: TypeAlias = str | os.PathLike[str] | bytes | Pixels | Image.Image


def open_media(media: str | os.PathLike[str] | bytes, name: str) -> io.BytesIO | io.BufferedReader:
    """Open a file, or a file's bytes, for reading."""
    if isinstance(media, bytes):
        return io.BytesIO(media)
    path = Path(media)
    try:
        # Opening a named pipe would wait for ever.
        if path.exists() and not path.is_file():
            raise Refused(Status.UNREADABLE, f"{name}: not a regular file")
        return path.open("rb")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise Refused(Status.UNREADABLE, f"{name}: {cause.lower()}") from error


def media_sha256(media: Media, name: str) -> str:
    """Return the SHA-256 of a file, or of the pixels of a picture that has no file."""
    if isinstance(media, np.ndarray | Image.Image):
        pixels = np.asarray(media)
        return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
    with open_media(media, name) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
