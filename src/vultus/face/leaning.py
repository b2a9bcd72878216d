"""How far a face leans, from its pixels.

Detectors trained on upright faces report nearly upright landmarks even for a face that is tilted or upside down,
which would misalign it. This small network, fitted by `scripts/fit_lean.py`, does not depend on landmarks.
"""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.geometry import placing, warp

PARAMETERS = Path(__file__).with_name("leaning.npz")
# The face is cut out at twice the size that the network sees, and averaged down.
_SIDE = 24
_DISC = np.hypot(*np.mgrid[:_SIDE, :_SIDE] - (_SIDE - 1) / 2) <= _SIDE / 2
_FACE_SHARE = 0.9
_LOOKS = 3
_SETTLED = 6.0


def lean_of(pixels: Pixels, centre: Floats, size: float, guess: float) -> float:
    """Return how many degrees the face of this centre and size leans clockwise."""
    for _ in range(_LOOKS):
        values = disc(pixels, centre, size, guess)
        for weights, bias in _layers()[:-1]:
            values = np.maximum(values @ weights + bias, 0)
        cos, sin = values @ _layers()[-1][0] + _layers()[-1][1]
        step = math.degrees(math.atan2(sin, cos))
        guess += step
        # The network is most exact near upright, so a large step is followed by another look.
        if abs(step) < _SETTLED:
            break
    return math.remainder(guess, 360)


def disc(pixels: Pixels, centre: Floats, size: float, lean: float) -> Floats:
    """Return the standardised grey values of a round view of the face, turned back by `lean` degrees."""
    view = placing(centre, (_SIDE - 0.5, _SIDE - 0.5), scale=2 * _SIDE * _FACE_SHARE / size, degrees=-lean)
    large = warp(pixels, view, (2 * _SIDE, 2 * _SIDE), border=cv2.BORDER_REPLICATE)
    grey = cv2.resize(cv2.cvtColor(large, cv2.COLOR_RGB2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    # Taking away the local mean leaves the features and drops the direction of the light.
    detail = cv2.subtract(grey, cv2.blur(grey, (7, 7)), dtype=cv2.CV_32F)[_DISC]
    return np.asarray(detail / math.sqrt(detail @ detail / len(detail) + 1))


@cache
def _layers() -> list[tuple[Floats, Floats]]:
    with np.load(PARAMETERS) as stored:
        arrays = [stored[name].astype(np.float32) for name in stored.files]
    return list(zip(arrays[::2], arrays[1::2], strict=True))
