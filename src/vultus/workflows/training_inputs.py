"""What the `train` commands check before they start, and how they read their photos."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vultus.arrays import Floats
from vultus.errors import InputError, Status
from vultus.face.record import Face
from vultus.output import check_output
from vultus.progress import Progress
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Acquired, Reader, acquire
from vultus.workflows.sources import Source, path_as_text, read_source

# What a slip of the hand might name as the output, and must not lose.
_INPUT_SUFFIXES = {".csv", ".tsv", ".xlsx", ".parquet", ".vultus", ".jpg", ".jpeg", ".png"}


@dataclass(frozen=True, slots=True)
class Unused:
    """A file that gave no face."""

    path: str
    status: Status
    message: str

    @classmethod
    def of(cls, acquired: Acquired) -> "Unused":
        return cls(acquired.entry.name, acquired.status, acquired.message)


def checked_output(output: str | os.PathLike[str] | None) -> Path | None:
    """Refuse now a file that could not be written after minutes of training."""
    if output is None:
        return None
    target = Path(output)
    if target.suffix.lower() in _INPUT_SUFFIXES or target.is_dir():
        raise InputError(f"{target}: not a name for a trained model; end it in .npz")
    check_output(target)
    return target


def labelled_entries(source: Source, most: int) -> tuple[str, list[Entry]]:
    """Return what messages call a source, and its entries."""
    origin = path_as_text(source) if isinstance(source, str | os.PathLike) else "the source"
    entries = read_source(source)
    if len(entries) > most:
        raise InputError(f"{origin}: has {len(entries):,} files; train on a sample of at most {most:,}")
    return origin, entries


@dataclass(frozen=True, slots=True, eq=False)
class Photos:
    """The `entries` that gave a face, each with what is learned from (`inputs`) and its raw embedding."""

    entries: list[Entry]
    inputs: Floats
    embeddings: Floats
    refused: tuple[Unused, ...]


def read_photos(
    entries: Sequence[Entry], reader: Reader, input_of: Callable[[Face], Floats], room: Floats, progress: Progress
) -> Photos:
    """Read each entry's best face into `room`, which has a row for each, so that no picture is kept."""
    used: list[Entry] = []
    embeddings, refused = [], []
    for acquired in acquire(entries, reader, progress=progress):
        if acquired.faces:
            room[len(used)] = input_of(acquired.faces[0])
            embeddings.append(acquired.faces[0].embedding)
            used.append(acquired.entry)
        else:
            refused.append(Unused.of(acquired))
    return Photos(used, room[: len(used)], np.array(embeddings), tuple(refused))
