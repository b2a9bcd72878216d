"""The YuNet detector (Wu, Peng and Yu, 2023)."""

import cv2
import numpy as np

from vultus.arrays import Pixels
from vultus.models.files import YUNET
from vultus.models.roles import USUAL_LOOK, Detection
from vultus.models.runtime import Network

_STRIDES = (8, 16, 32)
_LEAST_CONFIDENCE = 0.55
_SAME_FACE_OVERLAP = 0.3


class YuNet:
    fingerprint = YUNET.sha256
    smallest_face = 12
    sure_from = 0.88
    turned_up_to = 640

    def __init__(self) -> None:
        # A network compiled for one size is twice as quick, and most looks are of this one.
        self._usual = Network(YUNET.fetch, shape=(1, 3, USUAL_LOOK, USUAL_LOOK), bfloat16=True)
        self._any_size = Network(YUNET.fetch, shape=(1, 3, -1, -1))

    def load(self) -> None:
        self._usual.load()

    def detect(self, pixels: Pixels) -> list[Detection]:
        """Return the faces of an RGB picture, the most confident first."""
        height, width = pixels.shape[:2]
        planes = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
        planes[0, :, :height, :width] = pixels.transpose(2, 0, 1)[::-1]
        outputs = (self._usual if planes.shape[2:] == (USUAL_LOOK, USUAL_LOOK) else self._any_size)(planes)
        found = []
        for level, stride in enumerate(_STRIDES):
            is_face, is_object, extents, offsets = (output[0] for output in outputs[level::3])
            squared = (is_face * is_object).ravel()
            cells = (squared >= _LEAST_CONFIDENCE**2).nonzero()[0]
            if len(cells):
                corners = np.column_stack(np.divmod(cells, planes.shape[3] // stride)[::-1])
                sizes = np.exp(extents[cells, 2:]) * stride
                boxes = np.hstack([(corners + extents[cells, :2]) * stride - sizes / 2, sizes])
                landmarks = (offsets[cells].reshape(-1, 5, 2) + corners[:, None]) * stride
                found.append((boxes, landmarks, np.sqrt(squared[cells])))
        if not found:
            return []
        boxes, landmarks, confidence = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        kept = cv2.dnn.NMSBoxes(boxes.tolist(), confidence.tolist(), 0, _SAME_FACE_OVERLAP)
        faces = []
        for best in kept:
            # Neighbouring cells see the same face, and their mean is steadier than any one of them.
            agree = np.abs(boxes - boxes[best]).max(axis=1) < 0.15 * boxes[best, 2]
            weights = confidence[agree] ** 8
            points = (weights @ landmarks[agree].reshape(-1, 10)).reshape(5, 2) / weights.sum()
            faces.append(Detection(boxes[best], points, float(confidence[best])))
        return faces
