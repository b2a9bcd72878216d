"""Faces, sources and names as rows, and back."""

import json
import math
import struct
import unicodedata
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from vultus.arrays import Floats
from vultus.face.record import Crop, Face
from vultus.gallery.records import Source
from vultus.models.identity import PackIdentity

# Box (4), confidence, eye distance and time in the clip (NaN for none); the five landmarks follow.
_GEOMETRY = struct.Struct("<7d")
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def storable(text: str) -> str:
    """Spell out what a database cannot hold: NUL, and the bytes of a file name that are not UTF-8."""
    if text.isprintable():
        return text
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def json_text(value: Any) -> str:
    return storable(_to_json(value))


def stored_name(name: str) -> str:
    """Return a subject's name as it is kept: macOS's folders and a spreadsheet compose accents differently."""
    return unicodedata.normalize("NFC", storable(name))


def folded(name: str) -> str:
    """Return a name without case and accents, for searching and sorting."""
    if name.isascii():
        return name.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))


def name_key(name: str) -> int:
    """Return the 31 bits by which a name is looked up, since an index on the name would keep copies of it."""
    return zlib.crc32(name.encode()) >> 1


def pack_columns(pack: PackIdentity) -> dict[str, Any]:
    return {
        "pack_name": pack.name,
        "pack_location": storable(pack.location),
        "pack_fingerprint": pack.fingerprint,
        "dimension": pack.dimension,
    }


def source_row(source_id: int, source: Source) -> tuple[Any, ...]:
    return (
        source_id,
        storable(source.name),
        bytes.fromhex(source.sha256),
        source.key and storable(source.key),
        source.age,
        source.taken and source.taken.isoformat(),
        json_text(dict(source.covariates)) if source.covariates else None,
    )


def source_from(row: Any) -> Source:
    covariates = json.loads(row.covariates) if row.covariates else {}
    return Source(row.name, row.sha256.hex(), row.path, row.age, row.taken, covariates)


def embedding_row(face_id: int, face: Face) -> tuple[Any, ...]:
    time = math.nan if face.time is None else face.time
    geometry = _GEOMETRY.pack(*face.box, face.confidence, face.eye_distance, time)
    return (
        face_id,
        np.asarray(face.embedding, "<f4").tobytes(),
        None if face.quality is None else float(face.quality),
        face.kind,
        float(face.yaw),
        geometry + np.asarray(face.landmarks, "<f4").tobytes(),
    )


def crop_row(face_id: int, crop: Crop) -> tuple[Any, ...]:
    return face_id, np.asarray(crop.transform, "<f8").tobytes(), crop.jpeg


def face_from(row: Any, *, with_crop: bool) -> Face:
    left, top, width, height, confidence, eye_distance, time = _GEOMETRY.unpack_from(row.geometry)
    crop = Crop(row.jpeg, np.frombuffer(row.transform, "<f8").reshape(2, 3)) if with_crop and row.jpeg else None
    return Face(
        box=(left, top, width, height),
        landmarks=np.frombuffer(row.geometry, "<f4", offset=_GEOMETRY.size).reshape(5, 2),
        confidence=confidence,
        embedding=np.frombuffer(row.embedding, "<f4"),
        yaw=math.nan if row.yaw is None else row.yaw,
        eye_distance=eye_distance,
        quality=row.quality,
        kind=row.kind,
        time=None if math.isnan(time) else time,
        crop=crop,
    )


def matrix_from(blobs: Sequence[bytes], dimension: int) -> Floats:
    return np.frombuffer(bytearray().join(blobs), "<f4").reshape(len(blobs), dimension)
