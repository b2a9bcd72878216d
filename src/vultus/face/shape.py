"""A person's 3D shape from their views, and where that shape lies in each view."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.errors import InputError
from vultus.face.average import AverageFace, five_points
from vultus.face.geometry import moved, scale_of, similarity
from vultus.face.mesh import fit_mesh, head_pose
from vultus.face.profiles import near_landmarks, settled_landmarks
from vultus.face.record import PROFILE_FROM, Face
from vultus.face.surface import facing, turned
from vultus.media.photo import read_photo
from vultus.models.mesh import MeshModel

# A shape's start counts for this much beside one view that faces a point squarely.
_START_WEIGHT = 0.5
_PROFILE_WEIGHT = 0.25
_DOUBTED = (5, 35)
# How far round a landmark, in the shape's units, the surface follows it.
_LANDMARK_REACH = 25


@dataclass(frozen=True, slots=True, eq=False)
class Shot:
    """A face's head crop with its five `landmarks` and, unless it is a profile, its `mesh` (468, 3)."""

    pixels: Pixels = field(repr=False)
    landmarks: Floats = field(repr=False)
    mesh: Floats | None = field(repr=False)
    yaw: float

    def camera(self, shape: Floats) -> Floats:
        """Return the (4, 3) weak-perspective camera that lays a shape on this face: see `projected`."""
        if self.mesh is not None:
            return camera_for(shape, self.mesh[:, :2])
        near = near_landmarks(self.yaw)
        turn = turned(self.yaw)
        flat = similarity((five_points(shape) @ turn)[near, :2], self.landmarks[near])
        camera = np.zeros((4, 3))
        camera[:3, :2], camera[3, :2] = turn[:, :2] @ flat[:, :2].T, flat[:, 2]
        camera[:3, 2] = turn[:, 2] * scale_of(flat)
        return camera

    def places(self, shape: Floats) -> Floats:
        """Return where the (468, 3) points are in this picture: as seen, or for a profile as `shape` has them."""
        return projected(shape, self.camera(shape)) if self.mesh is None else self.mesh


def head_of(face: Face) -> tuple[Pixels, Floats]:
    """Return a face's crop and its five landmarks there. A gallery keeps these, and not the photo."""
    if face.crop is None:
        raise InputError("a 3D shape needs a picture of the face, and this one has only an embedding")
    return read_photo(face.crop.jpeg, "a face's crop").pixels, moved(face.landmarks, face.crop.transform)


def shot_of(face: Face, model: MeshModel, average: AverageFace) -> Shot:
    pixels, landmarks = head_of(face)
    mesh = fit_mesh(pixels, landmarks, model)
    yaw = head_pose(mesh, landmarks).yaw
    if abs(yaw) < PROFILE_FROM:
        return Shot(pixels, landmarks, mesh.points, yaw)
    return Shot(pixels, settled_landmarks(pixels, landmarks, yaw, average.profile), None, yaw)


def projected(shape: Floats, camera: Floats) -> Floats:
    """Return a shape's points in a picture: right, down and away, in its pixels."""
    places: Floats = shape @ camera[:3] + camera[3]
    return places


def camera_for(shape: Floats, places: Floats) -> Floats:
    """Return the turn, scale and shift that bring (n, 3) points closest to their (n, 2) places."""
    middle = shape.mean(axis=0)
    centred = shape - middle
    scatter, cross = centred.T @ centred, centred.T @ places
    left, sizes, right = np.linalg.svd(np.linalg.solve(scatter, cross), full_matrices=False)
    turn = np.column_stack([left @ right, np.cross(*(left @ right).T)]) * sizes.mean()
    for _ in range(4):
        # With the depths that this camera gives the points, the problem is one of two shapes in 3D.
        left, sizes, right = np.linalg.svd(np.column_stack([cross, scatter @ turn[:, 2]]))
        turn = left @ right * (sizes.sum() / scatter.trace())
    return np.vstack([turn, np.append(places.mean(axis=0), 0) - middle @ turn])


def registered(points: Floats, target: Floats) -> Floats:
    """Return (n, 3) points turned, scaled and shifted onto `target`."""
    transform, scale = cv2.estimateAffine3D(points, target, force_rotation=True)
    moved_points: Floats = scale * points @ transform[:, :3].T + transform[:, 3]
    return moved_points


def build_shape(shots: Sequence[Shot], average: AverageFace) -> Floats:
    """Return the (468, 3) shape of the most frontal mesh, moved to agree with the other views.

    With profiles alone, the start is the average face.
    """
    shots = sorted(shots, key=lambda shot: abs(shot.yaw))
    start = _first_shape(shots[0], average)
    if len(shots) == 1 and shots[0].mesh is not None:
        return start
    # Each point is placed by least squares: near its start, and on the ray of each view that sees it.
    stiffness = np.tile(_START_WEIGHT * np.eye(3), (len(start), 1, 1))
    pull = np.zeros_like(start)
    for shot in shots:
        camera = shot.camera(start)
        scale = float(np.linalg.norm(camera[:3, 0]))
        axes = camera[:3, :2] / scale
        misses, weights = _misses(shot, start, camera, average)
        stiffness += weights[:, None, None] * (axes @ axes.T)
        pull += weights[:, None] * (misses / scale) @ axes.T
    return registered(start + np.linalg.solve(stiffness, pull[..., None])[..., 0], average.points)


def _first_shape(shot: Shot, average: AverageFace) -> Floats:
    if shot.mesh is None:
        return average.points
    own = registered(shot.mesh, average.points)
    # The further a face is turned, the more of its mesh is a guess, and a lopsided one.
    doubt = np.interp(abs(shot.yaw), _DOUBTED, (0, 1))
    even = (own + own[average.mirror] * (-1, 1, 1)) / 2
    shape: Floats = (1 - doubt) * own + doubt * (even + average.points) / 2
    return shape


def _misses(shot: Shot, shape: Floats, camera: Floats, average: AverageFace) -> tuple[Floats, Floats]:
    """Return how far (n, 2) a view has each point from where the shape has it, and how much that counts."""
    places = projected(shape, camera)
    if shot.mesh is not None:
        return shot.mesh[:, :2] - places[:, :2], facing(places, average.triangles)
    near = near_landmarks(shot.yaw)
    anchors = five_points(shape)[near]
    # A profile shows one side, and says the same of the other.
    folded = np.column_stack([np.copysign(shape[:, 0], anchors[0, 0]), shape[:, 1:]])
    reach = np.exp(-0.5 * (np.linalg.norm(folded[:, None] - anchors, axis=2) / _LANDMARK_REACH) ** 2)
    misses = shot.landmarks[near] - projected(anchors, camera)[:, :2]
    return reach @ misses / np.maximum(reach.sum(axis=1, keepdims=True), 1), _PROFILE_WEIGHT * reach.max(axis=1)
