import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter, ImageOps
from skimage.transform import SimilarityTransform

from benchmarks.people import seen_in_fit
from tests.pictures import cosine, pasted, portrait, saved
from vultus import Entry, Eyes, Status
from vultus.face.describing import align
from vultus.face.geometry import moved, similarity
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.sources import read_source


@pytest.fixture(scope="module")
def read(standard):
    return lambda media, face=None, eyes=None: Reader(standard, face, crop=True).read(Entry("x", media, eyes=eyes))


@pytest.fixture(scope="module")
def upright(read):
    return read(portrait()).faces[0]


@given(st.integers(0, 10_000))
def test_similarity_agrees_with_scikit_image(seed):
    source, target = np.random.default_rng(seed).normal(size=(2, 5, 2)) * 50
    assert similarity(source, target) == pytest.approx(SimilarityTransform.from_estimate(source, target).params[:2])


@pytest.mark.parametrize("degrees", [20, 45, 70, 90, 135, 180, 225, 270, 300, 330])
def test_a_turned_photo_gives_the_same_face(read, upright, degrees):
    [face] = read(portrait().rotate(degrees, Image.Resampling.BICUBIC, expand=True)).faces
    assert cosine(face.embedding, upright.embedding) > 0.9


def test_boxes_are_in_the_viewers_pixels_of_a_large_turned_jpeg(read, upright):
    large = portrait().resize((2600, 3000)).transpose(Image.Transpose.ROTATE_90)
    large.getexif()[274] = 6
    [face] = read(saved(large, "JPEG", exif=large.getexif())).faces
    assert np.array(face.box) / 10 == pytest.approx(upright.box, abs=10)
    assert face.eye_distance / 10 == pytest.approx(upright.eye_distance, rel=0.05)
    in_crop = moved(face.landmarks, face.crop.transform)
    assert np.hypot(*(in_crop[1] - in_crop[0])) == pytest.approx(120, rel=0.1)


def test_the_stored_crop_gives_the_embedding_again(upright, standard):
    pixels = np.asarray(Image.open(io.BytesIO(upright.crop.jpeg)))
    again = standard.recogniser.embed(align(pixels, moved(upright.landmarks, upright.crop.transform)))
    assert cosine(again, upright.embedding) > 0.97


def test_a_small_face_in_a_large_photo(read, orl):
    [face] = read(saved(pasted((4000, 3000), (orl["s05"][0], 3100, 400, 1)), "JPEG")).faces
    assert 3090 < face.box[0] < 3130 and 400 < face.box[1] < 440


def test_comparable_faces_are_never_guessed_between(read, orl):
    group = pasted(
        (700, 300), (orl["s05"][0], 10, 20, 1.7), (orl["s06"][0], 290, 70, 1.3), (orl["s10"][0], 520, 60, 1.4)
    )
    refused = read(group)
    assert (refused.status, refused.faces, len(refused.choices)) == (Status.SEVERAL_FACES, (), 3)
    lefts = {choice: read(group, choice).faces[0].box[0] // 250 for choice in ("largest", "center", 1, 2, 3)}
    assert lefts == {"largest": 0, "center": 1, 1: 0, 2: 1, 3: 2}
    assert read(group, 4).status is Status.NO_FACE


def test_a_bystander_does_not_stop_a_dominant_face(read, orl):
    photo = pasted((500, 400), (orl["s05"][0], 10, 20, 0.8), (orl["s06"][0], 200, 40, 2.5))
    assert read(photo).faces[0].box[0] > 180


def test_placed_eyes_replace_detection(read, upright):
    right, left = map(tuple, upright.landmarks[:2])
    assert cosine(read(portrait(), eyes=Eyes(left, right)).faces[0].embedding, upright.embedding) > 0.85
    blank = Image.new("RGB", (300, 300), "grey")
    assert read(blank).status is Status.NO_FACE
    assert read(blank, eyes=Eyes(left, right)).faces[0].landmarks[:2] == pytest.approx(upright.landmarks[:2])
    assert "outside" in read(blank, eyes=Eyes((900, 10), (10, 10))).message


def test_eyes_given_the_wrong_way_round_are_refused(read, upright):
    right, left = map(tuple, upright.landmarks[:2])
    swapped = read(portrait(), eyes=Eyes(right, left))
    assert swapped.status is Status.NO_FACE and "swapped" in swapped.message


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000)])
def test_slivers_have_no_face(read, size):
    assert read(Image.new("RGB", size)).status is Status.NO_FACE


def test_photos_read_together_give_what_each_gives_alone(standard, orl, tmp_path):
    media = [photo for photos in orl.values() for photo in photos[:2]][:40]
    media[3], media[20] = tmp_path / "missing.jpg", saved(portrait().resize((1800, 2000)), "PNG")
    entries, reader = [Entry(f"{number}.jpg", one) for number, one in enumerate(media)], Reader(standard)
    for together, alone in zip(acquire(entries, reader), map(reader.read, entries), strict=True):
        assert (together.entry, together.status) == (alone.entry, alone.status)
        assert [face.embedding.tolist() for face in together.faces] == [face.embedding.tolist() for face in alone.faces]


def test_a_hard_face_gets_more_looks_unless_the_eyes_were_placed(standard, read, upright, monkeypatch):
    def from_mirror_image():
        return cosine(read(portrait()).faces[0].embedding, read(ImageOps.mirror(portrait())).faces[0].embedding)

    assert not standard.recogniser.finds_hard(upright.embedding)
    assert standard.recogniser.finds_hard(read(portrait().filter(ImageFilter.GaussianBlur(4))).faces[0].embedding)
    eyes, once = Eyes(left=(167, 104), right=(124, 101)), from_mirror_image()
    monkeypatch.setattr(standard.recogniser, "finds_hard", lambda _: True)
    assert from_mirror_image() > once + 0.02
    assert read(portrait()).faces[0].landmarks.tolist() != upright.landmarks.tolist()
    assert read(portrait(), eyes=eyes).faces[0].landmarks[:2] == pytest.approx(np.array([eyes.right, eyes.left]))


def test_childrens_faces_count_as_hard(standard, data):
    entries = [one for one in read_source(data / "utkface/manifest.csv") if not seen_in_fit("utkface", one.subject)]
    read = [one for one in acquire(entries[::10], Reader(standard, "center")) if one.faces]
    ages = np.array([one.entry.age for one in read])
    hard = np.array([standard.recogniser.finds_hard(one.faces[0].embedding) for one in read])
    assert hard[ages < 10].mean() > 0.9 and hard[ages > 25].mean() < 0.25
