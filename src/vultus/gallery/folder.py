"""The folder beside a gallery file that holds what can be rebuilt from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from vultus.errors import GalleryError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other threads and processes from changing its files."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / "lock", mode=0o600).acquire(poll_interval=0.005):
            yield
    except OSError as error:
        raise GalleryError(f"{folder}: cannot be written: {error.strerror or error}") from error
