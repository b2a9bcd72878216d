"""Entries to faces: the one path by which every workflow reads media."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from vultus.errors import Refused, Status
from vultus.face.choosing import FaceChoice
from vultus.face.describing import describe, head_crop
from vultus.face.record import Box, Face
from vultus.face.stills import SeveralFaces, everyone_in, subject_of
from vultus.media.photo import Photo
from vultus.models.pack import Pack
from vultus.models.roles import Detection
from vultus.output import NOT_IN_JSON
from vultus.progress import Progress, silent
from vultus.tables.entry import Entry
from vultus.workflows.parallel import map_in_order


@dataclass(frozen=True, slots=True)
class Choice:
    """One of several people in a photo or clip; `number` is what `--face` takes. Times are in seconds."""

    number: int
    box: Box
    thumbnail: bytes = field(repr=False, metadata=NOT_IN_JSON)
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Acquired:
    """What one entry gave: one person's `faces` (several from a clip), or the reason for none."""

    entry: Entry
    status: Status = Status.OK
    message: str = ""
    faces: tuple[Face, ...] = ()
    choices: tuple[Choice, ...] = ()


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads faces with one pack. `crop` keeps each head as a JPEG; `aligned` keeps what was embedded."""

    pack: Pack
    face: FaceChoice = None
    min_quality: float | None = None
    crop: bool = False
    aligned: bool = False

    def read(self, entry: Entry) -> Acquired:
        """Return the faces of the person that an entry shows. A bad file is an outcome, not an error."""
        try:
            photo, found = subject_of(
                entry.media, entry.name, self.pack.detector, choice=self.face, eyes=entry.eyes
            )
        except SeveralFaces as several:
            choices = tuple(
                Choice(number, tuple(face.box.tolist()), head_crop(several.photo, face.landmarks).jpeg)
                for number, face in enumerate(several.faces, start=1)
            )
            return Acquired(entry, several.status, several.message, choices=choices)
        except Refused as refusal:
            return Acquired(entry, refusal.status, refusal.message)
        return self._described(entry, photo, found)

    def read_everyone(self, entry: Entry) -> list[Acquired]:
        """Return one outcome for each person in an entry, numbered as `--face N` counts them."""
        try:
            photo, found = everyone_in(entry.media, entry.name, self.pack.detector)
        except Refused as refusal:
            return [Acquired(entry, refusal.status, refusal.message)]
        everyone = [self._described(entry, photo, face) for face in found]
        return everyone or [Acquired(entry, Status.NO_FACE, f"{entry.name}: no face found")]

    def _described(self, entry: Entry, photo: Photo, found: Detection) -> Acquired:
        kind = "sketch" if entry.kind == "sketch" else "photo"
        face = describe(photo, found, self.pack.recogniser, kind=kind, crop=self.crop)
        return Acquired(entry, faces=(face if self.aligned else replace(face, aligned=None),))


def acquire(entries: Sequence[Entry], reader: Reader, *, progress: Progress = silent) -> Iterator[Acquired]:
    """Yield each entry's outcome in order, reading on every core."""
    for done, acquired in enumerate(map_in_order(reader.read, entries), start=1):
        progress("Reading faces", done, len(entries))
        yield acquired
