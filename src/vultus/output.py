"""Results on their way out: whole files or none, and JSON."""

import dataclasses
import json
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from vultus.errors import InputError

# Field metadata for what is too bulky or too sensitive to print, such as pixels and embeddings.
NOT_IN_JSON = {"json": False}


def check_output(output: str | os.PathLike[str] | None, inputs: Iterable[object] = ()) -> None:
    """Refuse, before the work, a file that could not be written or that would replace one of the inputs."""
    if output is None:
        return
    if Path(output).resolve() in {Path(one).resolve() for one in inputs if isinstance(one, str | os.PathLike)}:
        raise InputError(f"{output}: is one of the inputs, and would be overwritten")
    if not os.access(Path(output).parent, os.W_OK):
        raise InputError(f"{output}: cannot be written: its folder does not exist, or is read-only")


@contextmanager
def atomic_path(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, readable only by its owner, that replaces `target` if the block succeeds."""
    target = Path(target)
    if target.exists() and not target.is_file():
        raise InputError(f"{target}: cannot be written: it is not a regular file")
    try:
        handle, name = tempfile.mkstemp(dir=target.parent, prefix=".partial-", suffix=target.suffix)
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror}") from error
    os.close(handle)
    scratch = Path(name)
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)


def plain(value: Any) -> Any:
    """Return a result as dicts, lists, text and numbers. A number that is not finite becomes None."""
    if dataclasses.is_dataclass(value):
        shown = (field for field in dataclasses.fields(value) if field.metadata.get("json", True))
        return {field.name: plain(getattr(value, field.name)) for field in shown}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, date):
        return value.isoformat()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def to_json(result: Any) -> str:
    """Return a result as one line of JSON."""
    return json.dumps(plain(result))
