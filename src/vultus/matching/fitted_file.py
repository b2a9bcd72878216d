"""The file form of what `vultus train` makes: named arrays and a JSON description in one .npz, without pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vultus.errors import InputError
from vultus.output import atomic_path

MAX_BYTES = 1_000_000_000
_FORMAT = 1


def save_fitted(
    target: str | os.PathLike[str], kind: str, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    header = json.dumps({"kind": kind, "format": _FORMAT, **description})
    with atomic_path(target) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, description=header, **arrays)


@contextmanager
def open_fitted(path: str | os.PathLike[str], kind: str) -> Iterator[tuple[Any, dict[str, NDArray[Any]]]]:
    """Yield a file's description and arrays. Whatever the block finds amiss in them becomes one clear error."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            if saved.zip and sum(member.file_size for member in saved.zip.infolist()) > MAX_BYTES:
                raise InputError(f"{os.fspath(path)}: holds more than {MAX_BYTES // 10**6:,} MB")
            arrays = dict(saved)
        description = json.loads(arrays.pop("description").item())
        if description["kind"] != kind or not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError(kind)
        if description["format"] > _FORMAT:
            raise InputError(f"{os.fspath(path)}: made by a newer vultus")
        yield description, arrays
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: {(error.strerror or str(error)).lower()}") from error
    except (ValueError, TypeError, LookupError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{os.fspath(path)}: not a whole file made by `vultus train {kind}`") from error
