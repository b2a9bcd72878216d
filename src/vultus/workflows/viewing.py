"""Pictures for a browser to show."""

from dataclasses import dataclass, field

import cv2

from vultus.errors import InputError
from vultus.media.photo import encode_jpeg, read_photo
from vultus.tables.entry import Entry
from vultus.workflows.modelling import Modeller
from vultus.workflows.session import Bound

_LONGEST_SIDE = 1400


@dataclass(frozen=True, slots=True)
class Preview:
    """An upright, perhaps reduced, JPEG of a photo that is `width` × `height` pixels."""

    jpeg: bytes = field(repr=False)
    width: int
    height: int


def preview(entry: Entry) -> Preview:
    photo = read_photo(entry.media, entry.name, enough=_LONGEST_SIDE // 2)
    height, width = photo.pixels.shape[:2]
    scale = min(1, _LONGEST_SIDE / max(width, height))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    pixels = cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA)
    return Preview(encode_jpeg(pixels), round(width * photo.reduction), round(height * photo.reduction))


def corrected_view(gallery: Bound, modeller: Modeller, entry: Entry) -> bytes:
    """Return a JPEG of the face in the middle of a picture, turned to the front on a 3D model."""
    read = gallery.reader("center", crop=True).read(entry)
    corrected = modeller.corrected(read.faces[0]) if read.faces else None
    if corrected is None:
        raise InputError("a profile, or a face that cannot be found, cannot be turned to the front")
    return encode_jpeg(corrected.pixels)
