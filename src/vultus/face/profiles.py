"""Landmarks of a profile, on which the mesh fails and the detector's are rough."""

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.geometry import inverse, moved, similarity, warp

# The width and height of the average profile, which points left, and where it has eye, nose tip and mouth corner.
PROFILE_SIZE = (128, 144)
PROFILE_LANDMARKS = np.array([[66.0, 52.0], [40.0, 80.0], [64.0, 104.0]])
# Brow to chin, without the hair.
_TOP, _BOTTOM, _LEFT, _RIGHT = 24, 132, 26, 100
# An alignment that moves a landmark further than this has caught on something else.
_FURTHEST_MOVE = 24
_ZOOMS = (0.7, 0.8, 0.9, 1.0, 1.1, 1.22)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-3)


def near_landmarks(yaw: float) -> list[int]:
    """Return which of the five landmarks are the eye, nose tip and mouth corner on the camera's side."""
    return [0, 2, 3] if yaw > 0 else [1, 2, 4]


def profile_edges(pixels: Pixels, landmarks: Floats, yaw: float) -> tuple[Floats, Floats]:
    """Return a profile's edges, placed as in the average profile, and the transform that takes it there."""
    flip = np.array([-1 if yaw > 0 else 1, 1])
    view = similarity(landmarks[near_landmarks(yaw)] * flip, PROFILE_LANDMARKS) * (*flip, 1)
    grey = warp(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), view, PROFILE_SIZE, border=cv2.BORDER_REPLICATE)
    grey = grey.astype(np.float32)
    return cv2.GaussianBlur(grey, (0, 0), 1.2) - cv2.GaussianBlur(grey, (0, 0), 8), view


def settled_landmarks(pixels: Pixels, landmarks: Floats, yaw: float, average: Floats) -> Floats:
    """Return the five landmarks with the near three corrected, by aligning the `average` profile's edges."""
    edges, view = profile_edges(pixels, landmarks, yaw)
    wanted = average[_TOP:_BOTTOM, _LEFT:_RIGHT]
    try:
        _, found = cv2.findTransformECC(wanted, edges, _best_start(wanted, edges), cv2.MOTION_AFFINE, _STOP)
    except cv2.error:  # Raised when the alignment does not converge.
        return landmarks
    places = moved(PROFILE_LANDMARKS - (_LEFT, _TOP), np.asarray(found, float))
    if np.linalg.norm(places - PROFILE_LANDMARKS, axis=1).max() > _FURTHEST_MOVE:
        return landmarks
    settled = landmarks.copy()
    settled[near_landmarks(yaw)] = moved(places, inverse(view))
    return settled


def _best_start(wanted: Floats, edges: Floats) -> Floats:
    """Try every shift at a few sizes, since alignment by gradient only finds what is near."""
    tries = []
    for zoom in _ZOOMS:
        likeness = cv2.matchTemplate(edges, cv2.resize(wanted, None, fx=zoom, fy=zoom), cv2.TM_CCOEFF_NORMED)
        _, best, _, corner = cv2.minMaxLoc(likeness)
        tries.append((best, zoom, *corner))
    _, zoom, left, top = max(tries)
    return np.array([[zoom, 0, left], [0, zoom, top]], np.float32)
