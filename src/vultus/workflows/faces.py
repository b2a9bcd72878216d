"""Listing the people in a photo or clip, so that one can be chosen."""

import os
from dataclasses import dataclass
from pathlib import Path

from vultus.errors import InputError, Status
from vultus.face.record import View
from vultus.media.source import Media
from vultus.models.pack import PackChoice, load_pack
from vultus.output import atomic_path
from vultus.progress import Progress, silent
from vultus.workflows.acquire import Choice, Reader
from vultus.workflows.sources import single_entry


@dataclass(frozen=True, slots=True)
class ListedPerson(Choice):
    """A choice, with the view and utility of its best face and how many frames a search would use."""

    view: View = "frontal"
    quality: float | None = None
    frames: int = 1
    thumbnail_file: Path | None = None


@dataclass(frozen=True, slots=True)
class FaceList:
    path: str
    status: Status
    message: str
    people: tuple[ListedPerson, ...]


def list_faces(
    media: Media,
    *,
    pack: PackChoice = None,
    thumbnails: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> FaceList:
    """List everyone in a photo, clip or transaction, under the numbers that `face=` takes.

    With `thumbnails`, a folder, each head is saved there as NAME-NUMBER.jpg.
    """
    entry = single_entry(media, "media")
    everyone = Reader(load_pack(pack)).read_everyone(entry, progress)
    people = []
    for person in everyone:
        if person.faces:
            choice, best = person.choices[0], person.faces[0]
            saved = None
            if thumbnails is not None:
                saved = output_folder(thumbnails) / f"{Path(entry.name).stem[:60]}-{choice.number}.jpg"
                with atomic_path(saved) as scratch:
                    scratch.write_bytes(choice.thumbnail)
            seen = (choice.start, choice.end, choice.seconds, choice.time)
            people.append(
                ListedPerson(
                    choice.number,
                    choice.box,
                    choice.thumbnail,
                    *seen,
                    best.view,
                    best.quality,
                    len(person.faces),
                    saved,
                )
            )
    return FaceList(entry.name, everyone[0].status, everyone[0].message, tuple(people))


def output_folder(folder: str | os.PathLike[str]) -> Path:
    """Return a folder for pictures of faces; if it is new, only its owner can open it."""
    try:
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder: {error.strerror}") from error
    return Path(folder)
