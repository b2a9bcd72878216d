"""A photo with its face mesh, and the parts of it that the ID-photo measures look at."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face import mesh as places
from vultus.face.geometry import inverse, moved, placing, warp
from vultus.face.mesh import HeadPose, Mesh
from vultus.models.roles import Detection

# Polygons, each (n, 2), in the photo's pixels.
Region: TypeAlias = Sequence[Floats]

# The face is measured upright at one size, which puts about 64 pixels between its eyes.
VIEW_SIDE = 224
VIEW_EYES_TO_CHIN = 116
_VIEW_EYES = (VIEW_SIDE / 2, 80.0)
# The top of the skull lies this many eye-to-chin distances above the eyes.
CROWN = 0.95
_CHEEKS = ([117, 101, 206, 207, 187, 123], [346, 330, 426, 427, 411, 352])
_FEATURES = places.RIGHT_BROW + places.LEFT_BROW + places.OUTLINE[6:-5]


@dataclass(frozen=True, slots=True, eq=False)
class Portrait:
    """`pixels` are the whole photo; `view` is the upright face, to which `to_view` (2, 3) leads.

    `eyes` (2, 2) are the centres of the subject's right and left eye. `eyes_to_chin` is in the photo's pixels.
    """

    pixels: Pixels = field(repr=False)
    mesh: Mesh
    pose: HeadPose
    eyes: Floats
    eyes_to_chin: float
    to_view: Floats
    view: Pixels = field(repr=False)
    regions: Mapping[str, Region] = field(repr=False)

    @classmethod
    def of(cls, pixels: Pixels, mesh: Mesh, pose: HeadPose, others: Sequence[Detection]) -> "Portrait":
        points = mesh.points[:, :2]
        lids = [points[places.RIGHT_EYE], points[places.LEFT_EYE]]
        eyes = np.array([(lid[0] + lid[8]) / 2 for lid in lids])
        down = points[places.CHIN] - eyes.mean(axis=0)
        eyes_to_chin = math.hypot(*down)
        lean = math.degrees(math.atan2(down[0], down[1]))
        to_view = placing(eyes.mean(axis=0), _VIEW_EYES, scale=VIEW_EYES_TO_CHIN / eyes_to_chin, degrees=lean)
        regions = {
            "face": [cv2.convexHull(points[_FEATURES].astype(np.float32))[:, 0].astype(float)],
            "eyes": lids,
            "mouth": [points[places.LIPS]],
            "cheeks": [points[cheek] for cheek in _CHEEKS],
            "head": [oval(to_view, width=0.72, above=CROWN, below=1)],
            "others": [face.box[:2] + face.box[2:] * [(0, 0), (1, 0), (1, 1), (0, 1)] for face in others],
        }
        view = warp(pixels, to_view, (VIEW_SIDE, VIEW_SIDE), border=cv2.BORDER_REPLICATE)
        return cls(pixels, mesh, pose, eyes, eyes_to_chin, to_view, view, regions)

    def mask(self, region: str) -> Pixels:
        """Return the mask of a region in the view."""
        return mask_of(self.regions[region], self.to_view, self.view.shape)


def oval(to_view: Floats, *, width: float, above: float, below: float) -> Floats:
    """Return an upright oval about the face that reaches so many eye-to-chin distances from the eyes."""
    turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    outline = np.column_stack([width * np.cos(turn), (below - above + (below + above) * np.sin(turn)) / 2])
    return moved(outline * VIEW_EYES_TO_CHIN + _VIEW_EYES, inverse(to_view))


def mask_of(region: Region, transform: Floats, shape: Sequence[int]) -> Pixels:
    """Return a picture of `shape` that is 1 inside the polygons, once `transform` has moved them."""
    mask = np.zeros(shape[:2], np.uint8)
    for polygon in region:
        cv2.fillPoly(mask, [np.rint(moved(polygon, transform)).astype(np.int32)], 1)
    return mask
