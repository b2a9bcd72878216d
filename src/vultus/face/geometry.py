"""Similarity transforms, as (2, 3) matrices, and pictures resampled through them."""

import math

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels


def similarity(source: Floats, target: Floats) -> Floats:
    """Return the turn, scale and shift that bring (n, 2) `source` points closest to `target`."""
    # As complex numbers, turning and scaling are one multiplication.
    given, wanted = source @ (1, 1j), target @ (1, 1j)
    given_middle, wanted_middle = given.sum() / len(given), wanted.sum() / len(wanted)
    centred = given - given_middle
    factor = np.vdot(centred, wanted) / np.vdot(centred, centred)
    return _matrix(factor, wanted_middle - factor * given_middle)


def placing(point: Floats, at: tuple[float, float], *, scale: float, degrees: float = 0.0) -> Floats:
    """Return the transform that turns clockwise and scales about `point`, and puts it `at`."""
    factor = scale * complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    return _matrix(factor, complex(*at) - factor * complex(*point))


def _matrix(factor: complex, shift: complex) -> Floats:
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def moved(points: Floats, transform: Floats) -> Floats:
    return points @ transform[:, :2].T + transform[:, 2]


def inverse(transform: Floats) -> Floats:
    return np.asarray(cv2.invertAffineTransform(transform), float)


def scale_of(transform: Floats) -> float:
    return math.hypot(transform[0, 0], transform[1, 0])


def warp(pixels: Pixels, transform: Floats, size: tuple[int, int], *, border: int = cv2.BORDER_CONSTANT) -> Pixels:
    """Return the (width, height) picture that `transform` makes of `pixels`; black where they do not reach."""
    step = int(1.25 / scale_of(transform))
    if step >= 2:
        # Sampling sparsely would turn fine detail into noise, so the part in view is averaged down first.
        corners = moved(np.array([(0, 0), (size[0], 0), (0, size[1]), size], float), inverse(transform))
        start = np.maximum(corners.min(axis=0) - step, 0).astype(int)
        columns, rows = (np.minimum(corners.max(axis=0) + 2 * step, pixels.shape[1::-1]) - start).astype(int) // step
        if rows < 1 or columns < 1:
            return np.zeros((size[1], size[0], *pixels.shape[2:]), np.uint8)
        part = pixels[start[1] : start[1] + rows * step, start[0] : start[0] + columns * step]
        pixels = cv2.resize(part, (columns, rows), interpolation=cv2.INTER_AREA)
        transform = np.column_stack([transform[:, :2] * step, moved(start + (step - 1) / 2, transform)])
    return cv2.warpAffine(pixels, transform, size, borderMode=border)
