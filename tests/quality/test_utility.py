from dataclasses import replace

import cv2
import numpy as np
import pytest

from vultus.errors import InputError
from vultus.media.photo import encode_jpeg
from vultus.quality.utility import load_utility
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader


@pytest.fixture(scope="module")
def reader(standard):
    return Reader(standard, aligned=True)


def noisy(pixels):
    return np.clip(pixels + np.random.default_rng(0).normal(0, 70, pixels.shape), 0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda p: cv2.resize(p, None, fx=0.11, fy=0.11, interpolation=cv2.INTER_AREA), "too small"),
        (lambda p: cv2.GaussianBlur(p, (0, 0), 7), "blurred"),
        (noisy, "noisy"),
        (lambda p: noisy(p) // 16 + p // 48, "too dark"),
        (lambda p: encode_jpeg(cv2.resize(p, None, fx=0.5, fy=0.5), quality=3), ""),
    ],
)
def test_a_ruined_face_has_a_low_utility_and_a_reason(reader, portrait, spoil, reason):
    good, bad = (reader.read(Entry("photo", media)).faces[0] for media in (portrait, spoil(portrait)))
    assert bad.quality < min(45, good.quality - 30)
    assert reason in reader.predictor.reason(bad)


def test_each_built_in_pack_has_its_own_predictor(standard, classic, orl):
    photo = cv2.imread(str(next(iter(orl.values()))[0]))
    sharp, soft = (
        Reader(classic).read(Entry("photo", p)).faces[0] for p in (photo, cv2.GaussianBlur(photo, (0, 0), 2))
    )
    assert 0 < soft.quality < sharp.quality < 100
    assert not len(load_utility(standard).support)
    with pytest.raises(InputError, match="another pack"):
        load_utility(classic, load_utility(standard))


def test_a_pack_without_a_predictor_has_none(standard, tmp_path):
    assert load_utility(replace(standard, folder=tmp_path)) is None


def test_a_file_that_is_no_predictor_is_refused(standard, tmp_path):
    whole = (standard.folder / "utility.npz").read_bytes()
    np.save(tmp_path / "array.npy", np.zeros(3))
    others = [(standard.folder / "calibration.npz").read_bytes(), (tmp_path / "array.npy").read_bytes()]
    for content in (b"", b"text", whole[:-200], whole[:500] + bytes(900) + whole[1400:], *others):
        (tmp_path / "bad.npz").write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.npz: not a predictor"):
            load_utility(standard, tmp_path / "bad.npz")
    with pytest.raises(InputError, match="no such file"):
        load_utility(standard, tmp_path / "absent.npz")
