"""Head pose."""

import math

import numpy as np

from vultus.arrays import Floats

# From this many degrees of yaw, a face is hard enough to be worth more than one look.
SIDE_VIEW_FROM = 45.0
# The five landmarks of an average head, in millimetres: right, down, and toward the camera.
_HEAD = np.array([[-32, 0, 0], [32, 0, 0], [0, 37, 28], [-26, 72, 3], [26, 72, 3]], float)
_FIT = np.linalg.pinv(_HEAD - _HEAD.mean(axis=0))


def five_point_yaw(landmarks: Floats) -> float:
    """Return the yaw in degrees, positive toward the viewer's right, from an affine camera's fit."""
    right, down, forward = _FIT @ landmarks
    across = np.array([down[1], -down[0]])
    return math.degrees(math.atan2(forward @ across, right @ across))
