"""Photos to RGB pixels, turned as a viewer shows them."""

import re
from dataclasses import dataclass
from typing import BinaryIO

import cv2
import numpy as np
import pi_heif
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from vultus.arrays import Pixels
from vultus.errors import Refused, Status
from vultus.media.source import Media, open_media

MAX_PIXELS = 250_000_000
MAX_JPEG_BYTES = 500_000_000
# Only these decoders see users' files: others of Pillow's start programs or are little tested.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "HEIF", "WEBP", "TIFF", "JPEG2000", "AVIF")
# libjpeg's warnings that mean lost picture data. Cameras often leave a few stray bytes, which do no harm.
_LOST_DATA = re.compile(r"premature end|bad (huffman|arithmetic)|instead of RST|\d{3} extraneous.*0xd[0-79]", re.I)
# EXIF orientation -> (swap rows and columns, then cv2.flip's code).
_TURNS = {2: (0, 1), 3: (0, -1), 4: (0, 0), 5: (1, None), 6: (1, 1), 7: (1, -1), 8: (1, 0)}

pi_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:
    # Pillow's own limit is below what cameras make.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class NotAPhoto(Refused):
    """The file is in no photo format; it may be some other kind of media."""


@dataclass(frozen=True, slots=True, eq=False)
class Photo:
    """RGB `pixels`, each of which stands for `reduction` pixels a side of the photo itself."""

    pixels: Pixels
    reduction: float = 1.0


def read_photo(media: Media, name: str, *, enough: int | None = None) -> Photo:
    """Decode a photo whole, or refuse it. A JPEG may come reduced, to no less than `enough` pixels a side."""
    if isinstance(media, np.ndarray):
        return Photo(_checked_array(media, name))
    try:
        if isinstance(media, Image.Image):
            _check_size(media.size, name)
            return Photo(_upright(_rgb(media), media))
        with open_media(media, name) as file:
            return _decode(file, name, enough)
    except (Refused, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise NotAPhoto(Status.UNREADABLE, f"{name}: not a photo in a known format") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(name) from error
    except Exception as error:  # Decoders raise many types for a damaged file.
        raise Refused(Status.UNREADABLE, f"{name}: damaged: {' '.join(str(error).split())}") from error


def encode_jpeg(pixels: Pixels, *, quality: int = 90) -> bytes:
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, colorsubsampling="420", fastdct=True))


def _decode(file: BinaryIO, name: str, enough: int | None) -> Photo:
    length = file.seek(0, 2)
    if not length:
        raise Refused(Status.UNREADABLE, f"{name}: the file is empty")
    file.seek(0)
    with Image.open(file, formats=_FORMATS) as image:
        _check_size(image.size, name)
        if image.format in ("JPEG", "MPO"):
            if length > MAX_JPEG_BYTES:
                raise Refused(Status.TOO_LARGE, f"{name}: larger than {MAX_JPEG_BYTES // 10**6} MB")
            file.seek(0)
            # Pillow would fill in what a damaged JPEG has lost; this decoder reports it.
            try:
                side = enough or max(image.size)
                pixels = simplejpeg.decode_jpeg(file.read(), min_height=side, min_width=side, strict=True)
            except ValueError as error:
                if _LOST_DATA.search(str(error)):
                    raise
            else:
                if image.mode != "CMYK":
                    return Photo(_upright(pixels, image), image.width / pixels.shape[1])
        return Photo(_upright(_rgb(image), image))


def _rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        grey = np.asarray(image, np.float32)
        # Scanners put 10 or 12 bits in 16, so the brightest value says what white is.
        white = 1 if grey.max() <= 1 else 2 ** max(8, int(grey.max()).bit_length()) - 1
        image = Image.fromarray(np.rint(grey.clip(0) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _upright(pixels: Pixels, image: Image.Image) -> Pixels:
    swap, flip = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1), (0, None))
    if swap:
        pixels = cv2.transpose(pixels)
    return pixels if flip is None else cv2.flip(pixels, flip)


def _checked_array(pixels: Pixels, name: str) -> Pixels:
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2 or not pixels.size:
        found = f"{pixels.dtype} {pixels.shape}"
        raise Refused(Status.UNREADABLE, f"{name}: an array must be uint8 (height, width, 3) RGB, not {found}")
    _check_size(pixels.shape[:2], name)
    return np.ascontiguousarray(pixels) if pixels.shape[2:] == (3,) else _rgb(Image.fromarray(pixels))


def _check_size(size: tuple[int, ...], name: str) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise _too_large(name)


def _too_large(name: str) -> Refused:
    return Refused(Status.TOO_LARGE, f"{name}: more than {MAX_PIXELS // 10**6} megapixels")
