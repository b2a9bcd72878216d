"""The real networks, against OpenCV's implementation of the same weights."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from scripts.plain_onnx import write_plain_copy
from tests.pictures import cosine, portrait
from vultus.face.describing import align
from vultus.models.files import SFACE, YUNET
from vultus.models.pack import load_pack
from vultus.models.runtime import Network

PIXELS = np.asarray(portrait())[:288, :256].copy()


@pytest.fixture(scope="module")
def opencv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    detector, recogniser = (str(write_plain_copy(model.fetch(), folder / model.name)) for model in (YUNET, SFACE))
    bgr = PIXELS[..., ::-1].copy()
    face = cv2.FaceDetectorYN.create(detector, "", (256, 288)).detect(bgr)[1][0]
    sface = cv2.FaceRecognizerSF.create(recogniser, "")
    return face, sface.feature(sface.alignCrop(bgr, face))[0]


def test_detection_agrees_with_opencv(standard, opencv):
    [found] = standard.detector.detect(PIXELS)
    assert found.box == pytest.approx(opencv[0][:4], abs=0.1)
    # OpenCV keeps one cell's landmarks; vultus averages the cells that agree.
    assert found.landmarks.ravel() == pytest.approx(opencv[0][4:14], abs=4)
    assert found.confidence == pytest.approx(opencv[0][14], abs=1e-3)


@pytest.mark.parametrize("precision", ["f32", ""])
def test_embeddings_agree_with_opencv_compiled_cached_and_in_threads(opencv, precision, monkeypatch, tmp_path):
    monkeypatch.setenv("VULTUS_PRECISION", precision)
    monkeypatch.setenv("VULTUS_CACHE", str(tmp_path))
    aligned = align(PIXELS, opencv[0][4:14].reshape(5, 2).astype(float))
    first = load_pack().recogniser.embed(aligned)
    assert cosine(first, opencv[1]) > (0.9999 if precision else 0.997)
    with ThreadPoolExecutor(4) as pool:
        again = list(pool.map(load_pack().recogniser.embed, [aligned] * 12))
    assert all((embedding == first).all() for embedding in again)


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-50], lambda content: content[:9000] + bytes(90000) + content[99000:]]
)
def test_a_damaged_compiled_model_is_made_again(standard, damage, monkeypatch, tmp_path):
    monkeypatch.setenv("VULTUS_CACHE", str(tmp_path))
    [expected] = load_pack().detector.detect(PIXELS)
    [cached] = (tmp_path / "compiled").iterdir()
    cached.write_bytes(damage(cached.read_bytes()))
    [found] = load_pack().detector.detect(PIXELS)
    assert (found.landmarks == expected.landmarks).all()


def test_an_input_that_must_be_copied_gives_the_same_outputs():
    network = Network(YUNET.fetch, shape=(1, 3, 288, 256))
    planes = PIXELS.transpose(2, 0, 1)[None]
    expected = network(np.ascontiguousarray(planes, np.float32))
    assert all((found == wanted).all() for found, wanted in zip(network(planes), expected, strict=True))


def test_verifying_opens_no_connection(orl, tmp_path):
    program = """
import sys
sys.addaudithook(lambda event, details: event.startswith("socket.") and print(event))
import vultus
print(vultus.verify(*sys.argv[1:]).match, [name for name in sys.modules if "telemetry" in name])
"""
    done = subprocess.run([sys.executable, "-c", program, *orl["s05"][:2]], capture_output=True, text=True)
    assert done.stdout == "True []\n"
