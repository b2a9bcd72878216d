import numpy as np
import pytest
from PIL import Image
from skimage.feature import local_binary_pattern

from tests.pictures import pasted, portrait
from vultus.errors import InputError
from vultus.matching.baselines import fit_baseline
from vultus.models.lbp import CODES, cell_histograms, lbp_codes
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader


@pytest.fixture(scope="module")
def faces(orl, classic):
    reader = Reader(classic, aligned=True)
    return {name: [reader.read(Entry(name, path)).faces[0] for path in orl[name][:3]] for name in list(orl)[:15]}


def test_codes_part_the_patterns_as_scikit_image_does():
    # With neighbours this far from the centre's value, scikit-image's interpolation changes no comparison.
    patterns = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.int64)
    ring = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]
    pictures = np.full((256, 3, 3), 100, np.uint8)
    for bit, (row, column) in enumerate(ring):
        pictures[:, row, column] = 100 + (2 * patterns[:, bit] - 1) * (1 if bit % 2 else 90)
    ours = lbp_codes(pictures).ravel()
    theirs = [local_binary_pattern(picture, 8, 1, "nri_uniform")[1, 1] for picture in pictures]
    assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs)) == CODES


def test_cell_histograms_count_each_cell_of_each_picture():
    codes = np.random.default_rng(0).integers(0, CODES, (2, 10, 9))
    shares = cell_histograms(codes, (2, 3))
    assert shares.shape == (2, 6, CODES)
    assert shares[1, 4] == pytest.approx(np.bincount(codes[1, 5:, 3:6].ravel(), minlength=CODES) / 15)


def test_tight_crops_are_found_and_told_apart(faces):
    enrolled, probes = (np.array([photos[i].embedding for photos in faces.values()]) for i in (0, 1))
    assert np.linalg.norm(enrolled, axis=1) == pytest.approx(1, abs=1e-4)
    assert np.mean((probes @ enrolled.T).argmax(axis=1) == np.arange(15)) >= 0.7


@pytest.mark.parametrize(("degrees", "brightness"), [(0, 1), (15, 1), (90, 1), (180, 1), (0, 0.25)])
def test_landmarks_agree_with_the_standard_pack(classic, standard, degrees, brightness):
    picture = portrait().rotate(degrees, Image.Resampling.BILINEAR, expand=True).point(lambda v: v * brightness)
    ours, theirs = (Reader(pack).read(Entry("p", picture)).faces[0] for pack in (classic, standard))
    assert np.linalg.norm(ours.landmarks - theirs.landmarks, axis=1).mean() < 0.12 * theirs.eye_distance


def test_no_face_and_several_faces_are_refused(classic, orl):
    noise = np.random.default_rng(0).integers(0, 256, (90, 90, 3), np.uint8)
    two = pasted((230, 130), (orl["s05"][0], 10, 10, 1), (orl["s06"][0], 125, 10, 1))
    assert [Reader(classic).read(Entry("p", media)).status for media in (noise, two)] == ["no_face", "several_faces"]


@pytest.mark.parametrize(("name", "photos"), [("pca", 2), ("lda", 2), ("lda", 1)])
def test_baselines_identify_other_photos(faces, name, photos):
    enrolled = [(subject, face.aligned) for subject, own in faces.items() for face in own[:photos]]
    subjects, aligned = zip(*enrolled, strict=True)
    baseline = fit_baseline(name, aligned, subjects)
    scores = baseline.templates([own[2].aligned for own in faces.values()]).against(baseline.templates(aligned))
    assert np.mean(np.array(subjects)[scores.argmax(axis=1)] == list(faces)) >= 0.6


def test_a_baseline_needs_a_few_people(faces):
    with pytest.raises(InputError, match="needs 3 people, not 1"):
        fit_baseline("pca", [face.aligned for face in faces["s05"]], ["s05"] * 3)
