"""ID-photo measures of focus, compression and noise."""

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.quality.portrait import Portrait

_REBLUR = 1.5
_DIRECTIONS = np.array([(1, 0), (0, 1), (0.7071, 0.7071), (0.7071, -0.7071)], np.float32)
_JPEG_BLOCK = 8
# The blocks of a large face are sampled from its middle.
_MOST_BLOCK_PIXELS = 512
# With more pixels than this from eyes to chin, faint blocks matter less and less.
_LARGE_FACE = 400


def detail_measures(portrait: Portrait) -> dict[str, float]:
    grey = cv2.cvtColor(portrait.view, cv2.COLOR_RGB2GRAY).astype(np.float32)
    # The face's outline is left out: a sharp background says nothing of the face.
    inner = cv2.erode(portrait.mask("face"), np.ones((13, 13), np.uint8)) > 0
    return {"sharpness": _sharpness(grey, inner), "blockiness": _blockiness(portrait)}


def _sharpness(grey: Floats, inner: Pixels) -> float:
    """Return how much of its slope the face loses when it is blurred further, in its softest direction.

    A blurred face has little to lose. Being a ratio, this does not depend on skin tone or exposure.
    """
    if not inner.any():
        return float("nan")

    def slopes(picture: Pixels) -> Floats:
        gradient = np.array([cv2.Sobel(picture, -1, 1, 0)[inner], cv2.Sobel(picture, -1, 0, 1)[inner]])
        squares = np.square(_DIRECTIONS @ gradient)
        # Fourth powers let the strongest edges outweigh noise.
        strongest: Floats = np.square(squares).mean(axis=1) ** 0.25
        return strongest

    softer = slopes(cv2.GaussianBlur(grey, (0, 0), _REBLUR))
    return max(0.0, float((1 - (softer + 0.5) / (slopes(grey) + 0.5)).min()))


def _blockiness(portrait: Portrait) -> float:
    """Return how much larger the steps between pixels are along JPEG's grid than within its blocks."""
    reach = min(0.6 * portrait.eyes_to_chin, _MOST_BLOCK_PIXELS / 2)
    middle = portrait.regions["face"][0].mean(axis=0)
    (left, top), (right, bottom) = np.maximum([middle - reach, middle + reach], 0).astype(int)
    part = portrait.pixels[top:bottom, left:right]
    if min(part.shape[:2]) <= 2 * _JPEG_BLOCK:
        return float("nan")
    grey = cv2.cvtColor(part, cv2.COLOR_RGB2GRAY)
    floor = 0.5 * max(1.0, portrait.eyes_to_chin / _LARGE_FACE)
    excess = []
    for picture in (grey, cv2.transpose(grey)):
        steps = np.sqrt(cv2.absdiff(picture[1:], picture[:-1]), dtype=np.float32).mean(axis=1)
        # A crop or a turn may have moved the grid, so each of its eight places is tried.
        places = steps[: len(steps) // _JPEG_BLOCK * _JPEG_BLOCK].reshape(-1, _JPEG_BLOCK).mean(axis=0)
        excess.append((places.max() - np.median(places)) / (np.median(places) + floor))
    return float(np.mean(excess))
