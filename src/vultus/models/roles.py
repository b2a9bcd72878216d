"""What a pack's two parts must do."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vultus.arrays import Floats, Pixels

# The side of the pictures that a detector is given most often: first scans and close-ups.
USUAL_LOOK = 160
ALIGNED_SIDE = 112
# Where ArcFace-style recognisers expect the eyes, nose tip and mouth corners of an aligned face.
ALIGNED_LANDMARKS = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)


@dataclass(frozen=True, slots=True, eq=False)
class Detection:
    """A face's `box` (left, top, width, height) and five `landmarks` (5, 2), with a confidence in 0-1.

    `zoom` is how much the picture was enlarged when the detector saw it.
    """

    box: Floats
    landmarks: Floats
    confidence: float
    zoom: float = 1.0

    @property
    def centre(self) -> Floats:
        return self.box[:2] + self.box[2:] / 2

    @property
    def size(self) -> float:
        """The side of a square of the box's area."""
        return math.sqrt(self.box[2] * self.box[3])

    def covers(self, point: Floats) -> bool:
        return bool((np.abs(point - self.centre) <= self.box[2:] / 2).all())


class Detector(Protocol):
    """Finds roughly upright faces in one picture, at the size given. Threads may share it."""

    # The size, in pixels, below which faces are missed.
    smallest_face: int
    # The confidence from which a face is believed to be upright, so that no other turn is tried.
    sure_from: float
    # The longest side of a scan that is quick enough to repeat with the picture turned.
    turned_up_to: int

    @property
    def fingerprint(self) -> str:
        """Part of the pack's fingerprint: it changes with the weights."""

    def load(self) -> None: ...

    def detect(self, pixels: Pixels) -> list[Detection]: ...


class Recogniser(Protocol):
    """Turns an aligned 112 × 112 RGB face into `dimension` float32 values. Threads may share it."""

    # Whether a hard face's embedding is steadier when averaged with its mirror image's.
    gains_from_mirror: bool

    @property
    def fingerprint(self) -> str: ...

    @property
    def dimension(self) -> int: ...

    def load(self) -> None: ...

    def embed(self, aligned: Pixels) -> Floats: ...

    def finds_hard(self, embedding: Floats) -> bool:
        """Say whether a face is worth more than one look, as a child's or an unclear one is."""

    def embed_with_traits(self, aligned: Pixels) -> tuple[Floats, Floats | None]:
        """Also return what inner layers saw of pose, light and expression, if there are any to ask."""
