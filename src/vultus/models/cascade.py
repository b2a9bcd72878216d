"""The `classic` detector: scikit-image's LBP face cascade proposes, and a fitted landmarker decides."""

import io
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np

from vultus.arrays import Pixels
from vultus.models.files import sha256_of
from vultus.models.landmarks import Landmarker, Points, pyramid_of, usual_points, zoom_of
from vultus.models.roles import Detection

LANDMARKER_FILE = Path(__file__).with_name("fitted") / "classic" / "landmarks.npz"
# Of the cascade's 20 stages, the last ones turn away faces that are not quite frontal.
_STAGES = 15
_WINDOW = 24
_WORTH_ANOTHER_PASS = 0.02
_LEAST_CONFIDENCE = 0.6
_BEYOND_DOUBT = 0.99
# In a picture this small, a face may be cropped too tightly, or turned too far, for the cascade.
_CROP_SIDE = 256
_CROP_FACE_SHARES = (0.35, 0.5, 0.7, 0.9)
# A face's width and height, and how far its middle lies above its landmarks' mean, in the landmarker's view.
_EXTENT = np.array([46.0, 60.0])
_RISE = 5.5


class Cascade:
    # A window is smaller than the head that it finds, so this is below the window's side.
    smallest_face = 18
    sure_from = 0.95
    turned_up_to = 160

    def __init__(self, landmarker: Path = LANDMARKER_FILE) -> None:
        self._path = landmarker

    @cached_property
    def _landmarker(self) -> Landmarker:
        return Landmarker.load(self._path)

    @cached_property
    def _cascade(self) -> Any:
        from skimage import data, feature

        described = ElementTree.parse(data.lbp_frontal_face_cascade_filename()).getroot()
        for stages in described.iter("stages"):
            del stages[_STAGES:]
        for number in described.iter("stageNum"):
            number.text = str(_STAGES)
        return feature.Cascade(io.BytesIO(ElementTree.tostring(described)))

    @cached_property
    def fingerprint(self) -> str:
        return f"lbp cascade {_STAGES} {sha256_of(self._path)}"

    def load(self) -> None:
        _ = self._landmarker, self._cascade

    def detect(self, pixels: Pixels) -> list[Detection]:
        """Return the faces of an RGB picture, the most confident first."""
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        pyramid = pyramid_of(grey)
        found: list[Detection] = []
        for start in self.windows(grey):
            middle = np.array([start.mean().real, start.mean().imag])
            if not any(face.confidence >= _BEYOND_DOUBT and face.covers(middle) for face in found):
                found.append(self._examined(pyramid, start))
        if max(grey.shape) <= _CROP_SIDE and all(face.confidence < _BEYOND_DOUBT for face in found):
            found += [self._examined(pyramid, start) for start in crop_starts(grey.shape)]
        found = [face for face in found if face.confidence >= _LEAST_CONFIDENCE]
        found.sort(key=lambda face: -face.confidence)
        return [face for rank, face in enumerate(found) if not any(_overlap(face, better) for better in found[:rank])]

    def windows(self, grey: Pixels) -> list[Points]:
        """Return rough landmarks wherever a face may be, the largest first."""
        # The cascade sums pixels in float32; without their mean, a large picture's sums keep their digits.
        centred = (grey - np.float32(grey.mean())) / 255
        windows = self._cascade.detect_multi_scale(
            centred, 1.2, 2, (_WINDOW, _WINDOW), grey.shape, min_neighbor_number=1
        )
        return [
            usual_points(complex(box["c"], box["r"]) + (1 + 1j) * box["width"] / 2, box["width"])
            for box in sorted(windows, key=lambda box: -box["width"])
        ]

    def _examined(self, pyramid: list[Pixels], start: Points) -> Detection:
        points = self._landmarker.settle(pyramid, start)
        confidence = self._landmarker.confidence(pyramid, points)
        if confidence >= _WORTH_ANOTHER_PASS:
            points = self._landmarker.settle(pyramid, points)
            confidence = self._landmarker.confidence(pyramid, points)
        zoom = zoom_of(points)
        centre = points.mean() - zoom * _RISE * 1j
        extent = _EXTENT * abs(zoom)
        box = np.concatenate([np.array([centre.real, centre.imag]) - extent / 2, extent])
        return Detection(box, points.view(float).reshape(5, 2), confidence)


def crop_starts(shape: tuple[int, ...]) -> list[Points]:
    """Return rough landmarks of the subject of a (height, width) picture, in several likely places."""
    middle = complex(shape[1], shape[0]) / 2
    sizes = [share * min(shape) for share in _CROP_FACE_SHARES]
    return [usual_points(middle + aside * size, size) for size in sizes for aside in (0, -0.25, 0.25)]


def _overlap(one: Detection, other: Detection) -> bool:
    return one.covers(other.centre) or other.covers(one.centre)
