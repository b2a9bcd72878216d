"""The face photos of an ANSI/NIST-ITL transaction in the traditional (tagged) encoding."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from vultus.arrays import Pixels
from vultus.errors import Refused, Status

MAX_RECORD_BYTES = 500_000_000

_FIELD, _SUBFIELD, _ITEM, _RECORD = b"\x1d", b"\x1e", b"\x1f", b"\x1c"
_LENGTH = re.compile(rb"(\d{1,2})\.0*1:(\d{1,12})[\x1c\x1d]")
_TAG = re.compile(rb"\d{1,2}\.(\d{1,9}):")
_LONGEST_LENGTH_FIELD = 32
# Fingerprints and signatures of these types are binary: four bytes of length, and no tags.
_BINARY_TYPES = range(3, 9)
_PHOTO_TYPE = 10
_CONTENTS, _IMAGE_TYPE, _WIDTH, _HEIGHT, _COMPRESSION, _COLOUR_SPACE, _IMAGE = 3, 3, 6, 7, 11, 12, 999
_CHANNELS = {b"GRAY": 1, b"RGB": 3, b"SRGB": 3}


@dataclass(frozen=True, slots=True, eq=False)
class FaceRecord:
    """A Type-10 face image: a photo file's bytes, or pixels. `number` counts all records, from 1."""

    number: int
    image: bytes | Pixels = field(repr=False)


def is_transaction(head: bytes) -> bool:
    """Say whether a file's first bytes are those of a transaction."""
    opening = _LENGTH.match(head)
    return opening is not None and int(opening[1]) == 1


def face_records(file: BinaryIO, name: str) -> list[FaceRecord]:
    """Return a transaction's face images, or refuse it. Scars, marks and tattoos are not faces."""
    try:
        photos = list(_photo_records(file, name))
        faces = [
            FaceRecord(number, _image(fields))
            for number, fields in photos
            if fields.get(_IMAGE_TYPE, b"").strip().upper() == b"FACE"
        ]
    except ValueError as error:
        raise Refused(Status.UNREADABLE, f"{name}: damaged ANSI/NIST-ITL transaction: {error}") from error
    if not faces:
        others = " (its photos are of scars, marks, tattoos or other body parts)" if photos else ""
        raise Refused(Status.NO_FACE, f"{name}: the transaction has no face record{others}")
    return faces


def _photo_records(file: BinaryIO, name: str) -> Iterator[tuple[int, dict[int, bytes]]]:
    size = file.seek(0, 2)
    start = _record_length(file, 0, 1, 1, size)
    # The header lists every other record's type, which is the only way to tell binary records.
    listed = _fields(file, 0, start, name).get(_CONTENTS, b"").split(_SUBFIELD)[1:]
    for number, item in enumerate(listed, start=2):
        record_type = _integer(item.partition(_ITEM)[0], "a type in the list of records")
        length = _record_length(file, start, record_type, number, size)
        if record_type == _PHOTO_TYPE:
            yield number, _fields(file, start, length, name)
        start += length


def _record_length(file: BinaryIO, start: int, record_type: int, number: int, size: int) -> int:
    file.seek(start)
    head = file.read(_LONGEST_LENGTH_FIELD)
    if record_type in _BINARY_TYPES:
        length = int.from_bytes(head[:4], "big")
    else:
        opening = _LENGTH.match(head)
        length = int(opening[2]) if opening and int(opening[1]) == record_type else 0
    if start + (length or _LONGEST_LENGTH_FIELD) > size:
        raise ValueError(f"it is cut off in record {number}")
    if not length:
        raise ValueError(f"record {number} is not the Type-{record_type} record that the header lists")
    return length


def _fields(file: BinaryIO, start: int, length: int, name: str) -> dict[int, bytes]:
    if length > MAX_RECORD_BYTES:
        raise Refused(Status.TOO_LARGE, f"{name}: has a record of more than {MAX_RECORD_BYTES // 10**6} MB")
    file.seek(start)
    record = file.read(length)
    if not record.endswith(_RECORD):
        raise ValueError("a record's length is not the one it states")
    fields, position = {}, 0
    while tag := _TAG.match(record, position):
        # The image comes last and may hold any byte, separators included.
        end = -1 if int(tag[1]) == _IMAGE else record.find(_FIELD, tag.end())
        fields[int(tag[1])] = record[tag.end() : end]
        if end < 0:
            break
        position = end + 1
    return fields


def _image(fields: dict[int, bytes]) -> bytes | Pixels:
    data = fields.get(_IMAGE, b"")
    channels = _CHANNELS.get(fields.get(_COLOUR_SPACE, b"").upper())
    if fields.get(_COMPRESSION, b"").upper() != b"NONE" or channels is None:
        return data
    width, height = (_integer(fields.get(side, b""), "an image's size") for side in (_WIDTH, _HEIGHT))
    if len(data) != width * height * channels:
        raise ValueError(f"an uncompressed image does not have the {width} × {height} pixels that it states")
    return np.frombuffer(data, np.uint8).reshape((height, width, 3) if channels == 3 else (height, width))


def _integer(text: bytes, meaning: str) -> int:
    if not text.strip().isdigit():
        raise ValueError(f"{meaning} is not a number")
    return int(text)
