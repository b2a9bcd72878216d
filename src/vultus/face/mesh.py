"""A face's surface as 468 points in 3D, and the head pose that they show."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.geometry import inverse, moved, placing, scale_of, similarity, warp
from vultus.face.pose import five_point_yaw
from vultus.models.mesh import MESH_SIDE, MeshModel
from vultus.models.roles import ALIGNED_LANDMARKS

# Positions among the points. Right and left are the subject's own, and the two sides' lists mirror each other.
# Each eye runs from its outer corner along the lower lid to the inner corner (place 8), and back over the top.
RIGHT_EYE = [33, 7, 163, 144, 145, 153, 154, 155, 133, 173, 157, 158, 159, 160, 161, 246]
LEFT_EYE = [263, 249, 390, 373, 374, 380, 381, 382, 362, 398, 384, 385, 386, 387, 388, 466]
RIGHT_BROW = [70, 63, 105, 66, 107, 55, 65, 52, 53, 46]
LEFT_BROW = [300, 293, 334, 296, 336, 285, 295, 282, 283, 276]
LIPS = [61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 409, 270, 269, 267, 0, 37, 39, 40, 185]
INNER_UPPER_LIP, INNER_LOWER_LIP = [82, 13, 312], [87, 14, 317]
FOREHEAD, NOSE_ROOT, NOSE_TIP, CHIN = 10, 168, 1, 152
_RIGHT_OUTLINE = [109, 67, 103, 54, 21, 162, 127, 234, 93, 132, 58, 172, 136, 150, 149, 176, 148]
_LEFT_OUTLINE = [338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377]
OUTLINE = [FOREHEAD, *_LEFT_OUTLINE, CHIN, *_RIGHT_OUTLINE[::-1]]

_RIGHT_SIDE = RIGHT_EYE + RIGHT_BROW + _RIGHT_OUTLINE
_LEFT_SIDE = LEFT_EYE + LEFT_BROW + _LEFT_OUTLINE
# Points that stay put when the jaw drops: the brow's middle, and the upper lip with the mouth's corners.
_UPPER, _LOWER = [10, 151, 9, 107, 336], [164, 0, 61, 291, 2]
# The network flattens turned faces: it shows a three-quarter view as 38.5°.
_YAW_GAIN = 45 / 38.5
# Between these degrees of yaw the five landmarks take over from the mesh.
_HANDOVER = (35, 55)
# The five landmarks read a full profile as 75°.
_FIVE_POINT_YAW, _TRUE_YAW = (0, 52, 75), (0, 52, 90)
# The network was trained on faces that fill two thirds of its picture.
_MARGIN = 1.5
# Where the five landmarks of a frontal face lie in that picture.
_FIRST_PLACES = (ALIGNED_LANDMARKS - (56, 67)) * 1.4 + MESH_SIDE / 2


@dataclass(frozen=True, slots=True)
class HeadPose:
    """Degrees, as the viewer sees them: yaw toward the right, pitch upward and roll clockwise."""

    yaw: float
    pitch: float
    roll: float


@dataclass(frozen=True, slots=True, eq=False)
class Mesh:
    """`points` (468, 3) are right, down and away from the camera, all in the photo's pixels.

    `presence`, 0-1, is the network's belief that it saw a face. The points are poor on a profile.
    """

    points: Floats = field(repr=False)
    presence: float

    @property
    def rotation(self) -> Floats:
        """The (3, 3) matrix whose columns are the head's own right, down and back, as the photo has them.

        `(points - points.mean(axis=0)) @ rotation` is the face turned toward the camera.
        """
        across = (self.points[_LEFT_SIDE] - self.points[_RIGHT_SIDE]).sum(axis=0)
        across /= np.linalg.norm(across)
        down = self.points[_LOWER].mean(axis=0) - self.points[_UPPER].mean(axis=0)
        down -= across * (down @ across)
        down /= np.linalg.norm(down)
        return np.column_stack([across, down, np.cross(across, down)])


def fit_mesh(pixels: Pixels, landmarks: Floats, model: MeshModel) -> Mesh:
    """Return the mesh of the face whose five `landmarks` are given, in the same pixels."""
    rough = _seen_through(similarity(landmarks, _FIRST_PLACES), pixels, model)
    # Five points frame a turned face badly, so the network looks again at what it has outlined.
    across = rough.points[LEFT_EYE[0], :2] - rough.points[RIGHT_EYE[0], :2]
    degrees = -math.degrees(math.atan2(across[1], across[0]))
    turn = placing(np.zeros(2), (0, 0), scale=1, degrees=degrees)
    upright = moved(rough.points[:, :2], turn)
    low, high = upright.min(axis=0), upright.max(axis=0)
    middle = moved((low + high) / 2, inverse(turn))
    scale = MESH_SIDE / (_MARGIN * (high - low).max())
    view = placing(middle, (MESH_SIDE / 2, MESH_SIDE / 2), scale=scale, degrees=degrees)
    return _seen_through(view, pixels, model)


def head_pose(mesh: Mesh, landmarks: Floats) -> HeadPose:
    """Return a head's pose. Turning the photo changes only the roll."""
    across, down, back = mesh.rotation.T
    turn = math.degrees(math.atan2(across[2], math.hypot(across[0], across[1])))
    pitch = math.degrees(math.atan2(-down[2], back[2]))
    roll = math.degrees(math.atan2(across[1], across[0]))
    rough = five_point_yaw(landmarks)
    wide = math.copysign(np.interp(abs(rough), _FIVE_POINT_YAW, _TRUE_YAW), rough)
    yaw = np.interp(abs(rough), _HANDOVER, (turn * _YAW_GAIN, wide))
    return HeadPose(float(yaw), pitch, roll)


def _seen_through(view: Floats, pixels: Pixels, model: MeshModel) -> Mesh:
    points, presence = model.points(warp(pixels, view, (MESH_SIDE, MESH_SIDE), border=cv2.BORDER_REPLICATE))
    # The network counts from a pixel's corner, and the rest of vultus from its centre.
    flat = moved(points[:, :2] - 0.5, inverse(view))
    return Mesh(np.column_stack([flat, points[:, 2] / scale_of(view)]), presence)
