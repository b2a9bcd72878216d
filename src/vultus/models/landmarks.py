"""Five landmarks from a rough box, by supervised descent (Xiong and De la Torre, 2013)."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.models.roles import ALIGNED_LANDMARKS, ALIGNED_SIDE

# Points are complex numbers here, so that turning and scaling are one multiplication.
Points = np.ndarray[tuple[int, ...], np.dtype[np.complex128]]

_SIDE = 64
_USUAL = ALIGNED_LANDMARKS @ (1, 1j)
_USUAL_CENTRED = (_USUAL - _USUAL.mean()) * _SIDE / ALIGNED_SIDE
_MIDDLE = complex(_SIDE / 2, _SIDE * 0.56)
_ANGLES = np.arange(8) * math.pi / 4
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)


def _pooling(centres: Floats, spread: float) -> Floats:
    return np.exp(-0.5 * ((np.arange(_SIDE) - centres[..., None]) / spread) ** 2).astype(np.float32)


_GRID = _pooling(np.arange(3.5, _SIDE, 8), 3.5)
_AROUND = np.array([-4.5, -1.5, 1.5, 4.5])


def usual_points(centre: complex, size: float) -> Points:
    """Return the landmarks of an average upright face that fills a cascade's window."""
    return np.asarray(centre + (_USUAL - complex(56, 66)) * size / 88)


def zoom_of(points: Points) -> complex:
    """Return the turn and scale from the view in which features are taken to the picture."""
    return complex(np.vdot(_USUAL_CENTRED, points) / np.vdot(_USUAL_CENTRED, _USUAL_CENTRED))


def pyramid_of(grey: Pixels) -> list[Pixels]:
    levels = [grey]
    while min(levels[-1].shape) >= 2 * _SIDE:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def gradient_features(pyramid: list[Pixels], points: Points) -> Floats:
    """Return gradient histograms of the whole face, and finer ones round each landmark."""
    zoom = zoom_of(points)
    origin = points.mean() - zoom * _MIDDLE
    level = min(max(int(math.log2(abs(zoom)) + 0.3), 0), len(pyramid) - 1)
    back = np.array([[zoom.real, -zoom.imag, origin.real], [zoom.imag, zoom.real, origin.imag]]) / 2**level
    view = cv2.warpAffine(pyramid[level], back, (_SIDE, _SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    slopes = np.array(cv2.spatialGradient(view), np.float32).reshape(2, -1)
    strength = np.sqrt(slopes[0] ** 2 + slopes[1] ** 2)
    # What is left of a slope's part along each direction, less half its length, peaks at that direction.
    along = _DIRECTIONS @ slopes - 0.5 * strength
    # Judged against its surroundings, a dark face's detail is not drowned by its outline on a bright wall.
    along /= cv2.blur(np.sqrt(strength).reshape(_SIDE, _SIDE), (11, 11)).ravel() ** 2 + 6
    maps = np.sqrt(np.maximum(along, 0)).reshape(-1, _SIDE, _SIDE)
    seen = (points - origin) / zoom
    rows, columns = (_pooling(axis[:, None] + _AROUND, 1.5) for axis in (seen.imag, seen.real))
    whole = (_GRID @ maps @ _GRID.T).reshape(1, -1)
    local = (rows[:, None] @ maps @ columns.transpose(0, 2, 1)[:, None]).reshape(len(points), -1)
    parts = [part / (np.linalg.norm(part, axis=1, keepdims=True) + 1) for part in (whole, local)]
    layout = (seen - _MIDDLE - _USUAL_CENTRED).view(float) / 30
    return np.concatenate([2 * parts[0].ravel(), parts[1].ravel(), layout, [1]], dtype=np.float32)


def stepped(points: Points, offsets: Floats) -> Points:
    """Move points by (10,) offsets in the view's pixels."""
    return np.asarray(points + zoom_of(points) * offsets.astype(float).view(complex))


@dataclass(frozen=True, slots=True, eq=False)
class Landmarker:
    """`steps` (stages, features, 10) move the landmarks; `hidden` and `output` say if a face is there."""

    steps: Floats
    hidden: Floats
    output: Floats

    @classmethod
    def load(cls, path: Path) -> "Landmarker":
        with np.load(path) as saved:
            return cls(*(saved[name].astype(np.float32) for name in ("steps", "hidden", "output")))

    def settle(self, pyramid: list[Pixels], points: Points) -> Points:
        for step in self.steps:
            points = stepped(points, gradient_features(pyramid, points) @ step)
        return points

    def confidence(self, pyramid: list[Pixels], points: Points) -> float:
        """Return the chance that `points` lie on an upright face's landmarks."""
        units = np.maximum(gradient_features(pyramid, points) @ self.hidden, 0)
        return 0.5 + 0.5 * math.tanh((units @ self.output[:-1] + self.output[-1]) / 2)
