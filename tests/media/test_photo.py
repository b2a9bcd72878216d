import os
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests.pictures import portrait, saved
from vultus.errors import Refused, Status
from vultus.media.photo import read_photo

FORMS = ["JPEG", "PNG", "WEBP", "AVIF", "JPEG2000", "TIFF", "GIF", "BMP", "PPM"]


def difference(pixels, image):
    return np.abs(pixels.astype(int) - np.asarray(image.convert("RGB"))).mean()


@pytest.mark.parametrize("form", FORMS)
def test_each_format_gives_the_picture(form):
    assert difference(read_photo(saved(portrait(), form), "x").pixels, portrait()) < 5


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_what_a_viewer_shows(form, orientation):
    stored = portrait()
    stored.getexif()[274] = orientation
    content = saved(stored, form, exif=stored.getexif().tobytes())
    assert difference(read_photo(content, "x").pixels, ImageOps.exif_transpose(stored)) < 5


@pytest.mark.parametrize("mode, form", [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("L", "JPEG"), ("1", "TIFF")])
def test_other_colour_modes(mode, form):
    image = portrait().convert(mode)
    assert difference(read_photo(saved(image, form), "x").pixels, image) < 5


@pytest.mark.parametrize("factor", [257, 16])
def test_sixteen_bit_grey_keeps_its_tones(factor):
    grey = portrait().convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * factor)
    assert difference(read_photo(saved(deep, "PNG"), "x").pixels, grey) < 1


def test_what_is_transparent_does_not_show():
    hidden = portrait().convert("RGBA")
    hidden.putalpha(0)
    assert (read_photo(saved(hidden, "PNG"), "x").pixels == 255).all()


@pytest.mark.parametrize("form", FORMS)
def test_a_cut_off_file_is_never_half_decoded(form):
    content = saved(portrait(), form)
    with pytest.raises(Refused, match=r"cut\.img") as refusal:
        read_photo(content[: len(content) * 2 // 3], "cut.img")
    assert refusal.value.status is Status.UNREADABLE


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_jpeg_with_a_hole_is_refused_but_stray_bytes_are_not(mode):
    content = saved(portrait().convert(mode), "JPEG")
    with pytest.raises(Refused, match="damaged"):
        read_photo(content[: len(content) // 2] + content[-2:], "x")
    assert difference(read_photo(content[:-2] + bytes(12) + content[-2:], "x").pixels, portrait()) < 5


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(Refused) as refusal:
        read_photo(bytes(content), "x")
    assert refusal.value.status is Status.TOO_LARGE


def test_a_pipe_a_missing_file_and_a_float_array_are_unreadable(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for media in (tmp_path / "pipe", tmp_path / "gone", tmp_path / ("n" * 300), b"", np.zeros((9, 9, 3))):
        with pytest.raises(Refused) as refusal:
            read_photo(media, "x")
        assert refusal.value.status is Status.UNREADABLE


SMALL = {form: saved(portrait().resize((40, 40)), form) for form in FORMS}


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
@given(st.sampled_from(FORMS), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4))
def test_any_damage_gives_a_picture_or_a_refusal(form, changes):
    content = bytearray(SMALL[form])
    for place, value in changes:
        content[place % len(content)] = value
    try:
        pixels = read_photo(bytes(content), "x").pixels
    except Refused as refusal:
        assert "\n" not in refusal.message
    else:
        assert pixels.dtype == np.uint8 and pixels.shape[2] == 3
