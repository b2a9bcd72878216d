"""The average face: the frame in which all shapes are put, and the reference for a corrected view."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vultus.arrays import Floats, Integers, Pixels
from vultus.face.mesh import LEFT_EYE, LIPS, RIGHT_EYE

FILE = Path(__file__).parents[1] / "models" / "fitted" / "average_face.npz"
# Shapes are in units of which this many lie between the average face's eyes, whose midpoint is the origin.
EYE_DISTANCE = 90
NOSE_APEX = 4
# The axis of the cylinder round which a face is unrolled lies this far behind the eyes.
_AXIS_DEPTH = 130


@dataclass(frozen=True, slots=True, eq=False)
class AverageFace:
    """The mesh's `points` (468, 3), their `triangles`, and each point's twin across the `mirror`.

    `picture` is the mean corrected view in grey, and `profile` the mean of profiles' edges.
    """

    points: Floats = field(repr=False)
    triangles: Integers = field(repr=False)
    mirror: Integers = field(repr=False)
    picture: Pixels = field(repr=False)
    profile: Floats = field(repr=False)


def load_average_face() -> AverageFace:
    with np.load(FILE) as arrays:
        return AverageFace(**arrays)


def five_points(points: Floats) -> Floats:
    """Return where a mesh has the detector's five landmarks."""
    eyes = [points[eye].mean(axis=0) for eye in (RIGHT_EYE, LEFT_EYE)]
    return np.array([*eyes, points[NOSE_APEX], points[LIPS[0]], points[LIPS[10]]])


def unrolled(points: Floats) -> Floats:
    """Return a shape's (n, 2) places when peeled off a cylinder, which gives the cheeks their full width."""
    return np.column_stack([np.arctan2(points[:, 0], _AXIS_DEPTH - points[:, 2]) * _AXIS_DEPTH, points[:, 1]])
