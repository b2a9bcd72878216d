"""What users point at (folders, manifests, files, pictures in memory) to a list of entries."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from vultus.errors import InputError
from vultus.media.source import Media
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Acquired

# Media, an Entry, a folder, a manifest, a pandas or Polars table, what a `Reader` has read, or a list of those.
# The tables' libraries are too slow to import just to name their types.
Source: TypeAlias = Any

_MANIFEST_SUFFIXES = {".csv", ".tsv", ".xlsx", ".parquet"}
# What lies beside photos without being one. Any other file is tried, whatever its name.
_OTHER_SUFFIXES = _MANIFEST_SUFFIXES | {".txt", ".md", ".json", ".xmp", ".aae", ".ini", ".db", ".html"}


def read_source(source: Source) -> list[Entry]:
    """Return a source's entries in a stable order. In a folder, each subfolder is a subject."""
    entries = list(_entries(source, 1))
    if not entries:
        raise InputError(f"{source if isinstance(source, str | os.PathLike) else 'the source'}: holds no media")
    return entries


def single_entry(media: Media | Entry | Acquired, name: str) -> Entry:
    """Return one photo or clip as an entry; `name` stands in where it has no path."""
    if isinstance(media, Entry):
        return media
    if isinstance(media, Acquired):
        return replace(media.entry, media=media)
    if isinstance(media, str | os.PathLike):
        return Entry(path_as_text(media), Path(media))
    if isinstance(media, bytes | np.ndarray | Image.Image):
        return Entry(name, media)
    raise InputError(f"{name}: must be a path, bytes, an RGB array or a Pillow image, not {type(media).__name__}")


def is_manifest(source: Source) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in _MANIFEST_SUFFIXES and not os.path.isdir(source)  # noqa: PTH112
    return hasattr(source, "columns")


def is_listing(source: Source) -> bool:
    """Say whether a source lists media (a manifest or folder) in place of being media."""
    # Unlike Path.is_dir, this does not raise for a name that is too long.
    return is_manifest(source) or (isinstance(source, str | os.PathLike) and os.path.isdir(source))  # noqa: PTH112


def root_of(source: Source) -> Path:
    """Return the folder that a source's entry names are relative to."""
    if isinstance(source, str | os.PathLike) and is_listing(source):
        return Path(source) if Path(source).is_dir() else Path(source).parent
    return Path()


def path_as_text(path: str | os.PathLike[str]) -> str:
    """Return a path as valid text, though a file's name may be any bytes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _entries(source: Source, position: int) -> Iterator[Entry]:
    if isinstance(source, list | tuple):
        for inner, part in enumerate(source, start=1):
            yield from _entries(part, inner)
    elif not is_listing(source):
        yield single_entry(source, f"image {position}")
    elif not is_manifest(source):
        yield from _folder_entries(Path(source))
    else:
        from vultus.tables.manifest import read_manifest

        yield from read_manifest(source)


def _folder_entries(root: Path) -> Iterator[Entry]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be listed: {error.strerror}")

    visited = set()
    for folder, inner, names in os.walk(root, followlinks=True, onerror=refuse):
        # Links are followed, but a loop of them only once.
        real = os.path.realpath(folder)
        if real in visited:
            inner.clear()
            continue
        visited.add(real)
        inner[:] = sorted(name for name in inner if not _is_hidden(name))
        parts = [path_as_text(part) for part in Path(folder).relative_to(root).parts]
        for name in sorted(names):
            suffix = Path(name).suffix.lower()
            if not (_is_hidden(name) or suffix in _OTHER_SUFFIXES):
                relative = "/".join([*parts, path_as_text(name)])
                yield Entry(relative, Path(folder, name), subject=parts[0] if parts else None)


def _is_hidden(name: str) -> bool:
    # A gallery's files are among these: opening and closing one would drop this process's SQLite locks on it.
    return name.startswith((".", "__MACOSX")) or ".vultus" in name
