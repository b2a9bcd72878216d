"""Triangles in 3D: which pixel shows which, and which way each point faces."""

from dataclasses import dataclass

import cv2
import numpy as np

from vultus.arrays import Flags, Floats, Integers

_SUBPIXEL_BITS = 4
_DEPTH_MAP_SIDE = 96
# A point is hidden if the surface in front of it is nearer by this share of the face's extent.
_HIDDEN_FROM = 0.07


@dataclass(frozen=True, slots=True, eq=False)
class Raster:
    """For each pixel, the three `corners` (..., 3) of the triangle that it shows and its `shares` of them."""

    corners: Integers
    shares: Floats
    covered: Flags

    def spread(self, values: Floats) -> Floats:
        """Return, at each pixel, what (points, k) values come to between the points."""
        at_corners = values.astype(np.float32).take(self.corners, axis=0)
        spread: Floats = (self.shares[..., None, :] @ at_corners)[..., 0, :]
        return spread


def rasterise(points: Floats, triangles: Integers, size: tuple[int, int], *, margin: int = 0) -> Raster:
    """Draw (n, 3) points, right, down and away, into a (width, height) picture, the nearest triangle on top.

    The outermost triangles are continued for `margin` pixels, which do not count as covered.
    """
    corners = points[triangles]
    planes = np.concatenate([corners[..., :2], np.ones((len(corners), 3, 1))], axis=2)
    drawn = np.flatnonzero(np.abs(np.linalg.det(planes)) > 1e-3)
    outlines = np.rint(corners[..., :2] * 2**_SUBPIXEL_BITS).astype(np.int32)
    shown = np.zeros(size[::-1], np.uint16)
    for triangle in drawn[np.argsort(-corners[drawn, :, 2].sum(axis=1))].tolist():
        cv2.fillConvexPoly(shown, outlines[triangle], (triangle + 1,), shift=_SUBPIXEL_BITS)
    covered = shown > 0
    for _ in range(margin):
        shown = np.where(shown > 0, shown, cv2.dilate(shown, np.ones((3, 3), np.uint8)))
    to_shares = np.zeros((len(triangles) + 1, 3, 3), np.float32)
    to_shares[drawn + 1] = np.linalg.inv(planes[drawn])
    rows, columns = np.indices(shown.shape, np.float32)
    places = np.stack([columns, rows, np.ones_like(rows)], axis=-1)
    shares = (places[..., None, :] @ to_shares.take(shown, axis=0))[..., 0, :]
    # A sliver of a triangle would otherwise reach far beyond itself.
    shares = shares.clip(-0.5, 1.5)
    shares /= np.maximum(shares.sum(axis=-1, keepdims=True), 1e-6)
    return Raster(triangles.take(np.maximum(shown, 1) - 1, axis=0), shares, covered)


def normals(points: Floats, triangles: Integers) -> Floats:
    """Return each point's outward unit normal; toward the camera is (0, 0, -1)."""
    first, second, third = points[triangles].transpose(1, 0, 2)
    summed = np.zeros_like(points)
    np.add.at(summed, triangles, np.cross(second - first, third - first)[:, None])
    unit: Floats = summed / np.maximum(np.linalg.norm(summed, axis=1, keepdims=True), 1e-9)
    return unit


def facing(points: Floats, triangles: Integers) -> Floats:
    """Return how squarely each point faces the camera, from 1 to 0; also 0 where the nose hides it."""
    low = points.min(axis=0)
    small = (points - low) * ((_DEPTH_MAP_SIDE - 1) / (points - low)[:, :2].max())
    raster = rasterise(small, triangles, (_DEPTH_MAP_SIDE, _DEPTH_MAP_SIDE))
    at = tuple(np.rint(small[:, 1::-1]).astype(int).T)
    nearest = (raster.shares[at] * small[raster.corners[at], 2]).sum(axis=1)
    hidden = raster.covered[at] & (small[:, 2] - nearest > _HIDDEN_FROM * _DEPTH_MAP_SIDE)
    return np.where(hidden, 0, np.maximum(-normals(points, triangles)[:, 2], 0))


def turned(yaw: float) -> Floats:
    """Return the (3, 3) matrix by which rows of points turn `yaw` degrees toward the viewer's right."""
    cos, sin = np.cos(np.radians(yaw)), np.sin(np.radians(yaw))
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
