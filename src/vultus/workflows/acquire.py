"""Entries to faces: the one path by which every workflow reads media."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vultus.arrays import Pixels
from vultus.cores import usable_cores
from vultus.errors import InputError, Refused, Status
from vultus.face.choosing import FaceChoice
from vultus.face.describing import describe, head_crop
from vultus.face.people import Person, choose_person
from vultus.face.record import Box, Face
from vultus.face.stills import SeveralFaces, everyone_in, subject_of
from vultus.media.an2 import FaceRecord, face_records, is_transaction
from vultus.media.containers import HEAD_BYTES, video_container
from vultus.media.photo import NotAPhoto, Photo, read_photo
from vultus.media.source import Media, open_media
from vultus.models.pack import Pack
from vultus.models.roles import Detection
from vultus.output import NOT_IN_JSON
from vultus.progress import Progress, silent
from vultus.quality.utility import Predictor, load_utility
from vultus.tables.entry import Entry, Kind
from vultus.workflows.parallel import map_in_order

if TYPE_CHECKING:
    from vultus.media.video import Clip

# In a larger batch, a bar for each clip would bury the bar for the batch.
_FEW_ENTRIES = 8
# Photos read together, and the largest whose pixels are held meanwhile.
_TOGETHER = 8
_HELD_PIXELS = 2_000_000
# Only a hint for grouping: a clip in such a group would hold up the others.
_PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".pgm")


@dataclass(frozen=True, slots=True)
class Choice:
    """One of the people in a photo or clip; `number` is what `--face` takes.

    In a clip they are first seen at `start` and last at `end`, and in view for `seconds` in all; `box` and
    `thumbnail` (a JPEG) are from their best frame, at `time`.
    """

    number: int
    box: Box
    thumbnail: bytes = field(repr=False, metadata=NOT_IN_JSON)
    start: float | None = None
    end: float | None = None
    seconds: float | None = None
    time: float | None = None


@dataclass(frozen=True, slots=True)
class Acquired:
    """What one entry gave: one person's `faces`, or the reason for none.

    A clip gives several faces, the best first, and so may a transaction, where `records` numbers each
    face's record and `message` names any that was left out. `choices` are the people to choose from.
    """

    entry: Entry
    status: Status = Status.OK
    message: str = ""
    faces: tuple[Face, ...] = ()
    choices: tuple[Choice, ...] = ()
    records: tuple[int, ...] = ()

    def picture(self, position: int = 0) -> Photo:
        """Decode again, at full size, the photo, frame or record that one of the faces was found in."""
        entry, time = self.entry, self.faces[position].time
        if time is not None:
            return Photo(_clip(entry).frame_at(time).pixels)
        if self.records:
            images = {record.number: record.image for record in _records(entry)}
            return read_photo(images[self.records[position]], entry.name)
        return read_photo(entry.media, entry.name)


@dataclass(frozen=True, slots=True)
class _Found:
    """A face that waits to be embedded."""

    entry: Entry
    name: str
    photo: Photo
    face: Detection


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads faces with one pack. `crop` keeps each head as a JPEG; `aligned` keeps what was embedded.

    `predictor` gives each face its quality; it is the pack's own unless another is given.
    """

    pack: Pack
    face: FaceChoice = None
    min_quality: float | None = None
    crop: bool = False
    aligned: bool = False
    predictor: Predictor | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "predictor", load_utility(self.pack, self.predictor))
        if self.min_quality and self.predictor is None:
            raise InputError(
                f"--min-quality: the pack {self.pack.name} has no quality predictor; see `vultus train quality`"
            )

    def read(self, entry: Entry, progress: Progress = silent) -> Acquired:
        """Return the faces of the person that an entry shows. A bad file is an outcome, not an error."""
        return self._finished(self._begun(entry, progress))

    def read_together(self, entries: Sequence[Entry], progress: Progress = silent) -> list[Acquired]:
        """`read` each entry. Finding all the faces before embedding any keeps each step in the processor's cache."""
        return [self._finished(step) for step in [self._begun(entry, progress) for entry in entries]]

    def _begun(self, entry: Entry, progress: Progress) -> Acquired | _Found:
        if isinstance(entry.media, Acquired):
            return replace(entry.media, entry=replace(entry, media=entry.media.entry.media))
        try:
            try:
                found = self._found(entry, entry.media, entry.name)
                return found if found.photo.pixels.size <= 3 * _HELD_PIXELS else self._finished(found)
            except NotAPhoto:
                records = _records(entry)
            return self._transaction(entry, records) if records else self._filmed(entry, progress)
        except Refused as refusal:
            return _refused(entry, refusal)

    def _found(self, entry: Entry, media: Media, name: str) -> _Found:
        return _Found(entry, name, *subject_of(media, name, self.pack.detector, choice=self.face, eyes=entry.eyes))

    def _finished(self, step: Acquired | _Found) -> Acquired:
        if isinstance(step, Acquired):
            return step
        return self._accepted(step.entry, step.name, [self._in_still(step.entry, step.photo, step.face)])

    def read_everyone(self, entry: Entry, progress: Progress = silent) -> list[Acquired]:
        """Return one outcome for each person in an entry, as `--face N` counts them, with their one `choices`."""
        try:
            try:
                everyone = self._everyone_in_still(entry)
            except NotAPhoto:
                everyone = self._everyone_in_other_media(entry, progress)
        except Refused as refusal:
            return [_refused(entry, refusal)]
        return everyone or [Acquired(entry, Status.NO_FACE, f"{entry.name}: no face found")]

    def _everyone_in_still(self, entry: Entry) -> list[Acquired]:
        photo, found = everyone_in(entry.media, entry.name, self.pack.detector)
        return [
            replace(self._accepted(entry, entry.name, [self._in_still(entry, photo, face)]), choices=(choice,))
            for face, choice in zip(found, _photo_choices(photo, found), strict=True)
        ]

    def _everyone_in_other_media(self, entry: Entry, progress: Progress) -> list[Acquired]:
        if records := _records(entry):
            # A transaction is about one person.
            read = replace(self, crop=True)._transaction(entry, records)
            choices = tuple(Choice(1, face.box, _thumbnail(face)) for face in read.faces[:1])
            return [replace(read, faces=tuple(map(self._trimmed, read.faces)), choices=choices)]
        people = self._people(entry, progress)
        return [
            replace(self._accepted(entry, entry.name, person.faces), choices=(choice,))
            for person, choice in zip(people, _clip_choices(people), strict=True)
        ]

    def _transaction(self, entry: Entry, records: list[FaceRecord]) -> Acquired:
        if entry.eyes and len(records) > 1:
            raise Refused(Status.UNREADABLE, f"{entry.name}: eyes cannot be placed on {len(records)} photos at once")
        read = {}
        for record in records:
            try:
                name = f"{entry.name}: record {record.number}"
                read[record.number] = self._finished(self._found(entry, record.image, name))
            except Refused as refusal:
                read[record.number] = _refused(entry, refusal)
        message = "; ".join(outcome.message for outcome in read.values() if outcome.message)
        faces = {number: outcome.faces[0] for number, outcome in read.items() if outcome.faces}
        if not faces:
            return replace(read[records[0].number], message=message)
        return Acquired(entry, message=message, faces=tuple(faces.values()), records=tuple(faces))

    def _filmed(self, entry: Entry, progress: Progress) -> Acquired:
        if entry.eyes:
            raise Refused(Status.UNREADABLE, f"{_clip(entry).name}: eyes can be placed on a photo, not on a video")
        people = self._people(entry, progress)
        try:
            person = choose_person(people, self.face, entry.name)
        except Refused as refusal:
            return Acquired(entry, refusal.status, refusal.message, choices=_clip_choices(people))
        return self._accepted(entry, entry.name, person.faces)

    def _people(self, entry: Entry, progress: Progress) -> list[Person]:
        clip = _clip(entry)
        from vultus.workflows.clips import people_in

        def embed(pixels: Pixels, found: Detection, time: float) -> Face:
            return self._rated(describe(Photo(pixels), found, self.pack.recogniser, kind="video", time=time, crop=True))

        return people_in(clip, self.pack, embed, progress=progress)

    def _in_still(self, entry: Entry, photo: Photo, found: Detection) -> Face:
        kind: Kind = "sketch" if entry.kind == "sketch" else "photo"
        # Placed eyes are the user's word, and are not moved.
        detector = None if entry.eyes else self.pack.detector
        return self._rated(describe(photo, found, self.pack.recogniser, kind=kind, crop=self.crop, detector=detector))

    def _rated(self, face: Face) -> Face:
        return replace(face, quality=self.predictor.predict(face)) if self.predictor else face

    def _accepted(self, entry: Entry, name: str, faces: Sequence[Face]) -> Acquired:
        """Keep those of one person's faces, given best first, that are good enough."""
        good = [face for face in faces if (face.quality or 0) >= (self.min_quality or 0)]
        if not good and self.predictor:
            shortfall = f"quality {faces[0].quality:.1f} is below {self.min_quality:g}"
            return Acquired(entry, Status.LOW_QUALITY, f"{name}: {shortfall}: {self.predictor.reason(faces[0])}")
        return Acquired(entry, faces=tuple(map(self._trimmed, good)))

    def _trimmed(self, face: Face) -> Face:
        return replace(
            face,
            crop=face.crop if self.crop else None,
            aligned=face.aligned if self.aligned else None,
            traits=face.traits if self.aligned else None,
        )


def acquire(
    entries: Sequence[Entry], reader: Reader, *, scheduler: str | None = None, progress: Progress = silent
) -> Iterator[Acquired]:
    """Yield each entry's outcome in order, reading on every core, or on the Dask cluster at `scheduler`."""
    return acquire_stream(entries, len(entries), reader, scheduler=scheduler, progress=progress)


def acquire_stream(
    entries: Iterable[Entry], total: int, reader: Reader, *, scheduler: str | None, progress: Progress
) -> Iterator[Acquired]:
    """`acquire`, for `total` entries that are worked out along the way."""
    abandoned = threading.Event()

    def within_clip(step: str, done: int, total: int) -> None:
        # Otherwise Ctrl-C would wait for the end of a long clip.
        if abandoned.is_set():
            raise CancelledError
        if total <= _FEW_ENTRIES:
            progress(step, done, total)

    if scheduler:
        outcomes = map_in_order(reader.read, map(_with_absolute_path, entries), scheduler=scheduler)
    else:
        # A small job is not grouped, so that it still spreads over every core.
        groups = _grouped(entries, min(_TOGETHER, 1 + total // (_TOGETHER * usable_cores())))
        read = partial(reader.read_together, progress=within_clip)
        outcomes = (one for group in map_in_order(read, groups, on_leaving=abandoned.set) for one in group)
    for done, acquired in enumerate(outcomes, start=1):
        progress("Reading faces", done, total)
        yield acquired


def _grouped(entries: Iterable[Entry], size: int) -> Iterator[list[Entry]]:
    group = []
    for entry in entries:
        group.append(entry)
        if len(group) == size or not entry.name.lower().endswith(_PHOTO_SUFFIXES):
            yield group
            group = []
    if group:
        yield group


def _with_absolute_path(entry: Entry) -> Entry:
    return replace(entry, media=entry.media.absolute()) if isinstance(entry.media, Path) else entry


def _records(entry: Entry) -> list[FaceRecord]:
    """Return the face records of a transaction, and none for any other file."""
    with open_media(entry.media, entry.name) as file:
        return face_records(file, entry.name) if is_transaction(file.read(HEAD_BYTES)) else []


def _clip(entry: Entry) -> "Clip":
    with open_media(entry.media, entry.name) as file:
        if not video_container(file.read(HEAD_BYTES)):
            cause = "not a photo, video or ANSI/NIST-ITL transaction in a known format"
            raise Refused(Status.UNREADABLE, f"{entry.name}: {cause}")
    # PyAV takes a tenth of a second to load, which photos should not pay.
    from vultus.media.video import Clip

    return Clip(entry.media, entry.name)


def _refused(entry: Entry, refusal: Refused) -> Acquired:
    choices = _photo_choices(refusal.photo, refusal.faces) if isinstance(refusal, SeveralFaces) else ()
    return Acquired(entry, refusal.status, refusal.message, choices=choices)


def _photo_choices(photo: Photo, faces: list[Detection]) -> tuple[Choice, ...]:
    return tuple(
        Choice(number, tuple(face.box.tolist()), head_crop(photo, face.landmarks).jpeg)
        for number, face in enumerate(faces, start=1)
    )


def _clip_choices(people: list[Person]) -> tuple[Choice, ...]:
    return tuple(
        Choice(number, best.box, _thumbnail(best), person.start, person.end, round(person.seconds, 1), best.time)
        for number, person in enumerate(people, start=1)
        for best in person.faces[:1]
    )


def _thumbnail(face: Face) -> bytes:
    return face.crop.jpeg if face.crop else b""
