"""MediaPipe's face-landmark network: 468 points in 3D from a picture of one upright face."""

import math

import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.models.files import FACE_MESH
from vultus.models.runtime import Network

MESH_SIDE = 192
MESH_POINTS = 468


class MeshModel:
    """Loads on first use. Threads may share it."""

    def __init__(self) -> None:
        self._network = Network(FACE_MESH.fetch)

    def load(self) -> None:
        self._network.load()

    def points(self, picture: Pixels) -> tuple[Floats, float]:
        """Return a 192 × 192 RGB picture's (468, 3) points, in its pixels, and the 0-1 presence of a face."""
        points, logit = self._network(picture[None] * np.float32(1 / 255))
        return points.reshape(MESH_POINTS, 3).astype(float), (1 + math.tanh(logit.item() / 2)) / 2
