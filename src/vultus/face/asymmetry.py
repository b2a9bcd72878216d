"""The grey face, and its difference half-face, from which attribute networks learn."""

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.describing import frontal_eye_distance
from vultus.face.geometry import moved, similarity, warp
from vultus.face.record import Face
from vultus.media.photo import read_photo
from vultus.models.roles import ALIGNED_LANDMARKS

SIDE = 128
# How far to either side of the eyes' midpoint the face's own midline is looked for.
_REACH = 8
_EYES = np.array([[(SIDE - 1) / 2 + _REACH + aside, 48.0] for aside in (-26, 26)])
_LANDMARKS = moved(ALIGNED_LANDMARKS, similarity(ALIGNED_LANDMARKS[:2], _EYES))
_FINE, _COARSE = 1.0, 4.0


def levelled_face(pixels: Pixels, landmarks: Floats) -> Floats:
    """Return the 128 × 128 face, aligned by the eyes, filtered by a difference of Gaussians, and centred on the
    line about which its halves differ least."""
    # A turned face's eyes close up, and would blow the picture up.
    by_eyes = np.hypot(*(landmarks[1] - landmarks[0])) >= 0.7 * frontal_eye_distance(landmarks)
    transform = similarity(landmarks[:2], _EYES) if by_eyes else similarity(landmarks, _LANDMARKS)
    wide = warp(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), transform, (SIDE + 2 * _REACH, SIDE)).astype(np.float32)
    detail = cv2.GaussianBlur(wide, (0, 0), _FINE) - cv2.GaussianBlur(wide, (0, 0), _COARSE)
    # The middle of the face sets the contrast, since hair and background vary far more.
    detail = np.tanh(detail / (3 * np.abs(detail[32:112, 32:-32]).mean() + 1e-3))
    windows = [detail[:, left : left + SIDE] for left in range(2 * _REACH + 1)]
    face: Floats = min(windows, key=lambda window: np.abs(difference_half_face(window)[:, :40]).mean())
    return face.copy()


def levelled_crop(face: Face) -> Floats:
    """Return the levelled face of one that was read, or stored, with its head's crop."""
    assert face.crop
    pixels = read_photo(face.crop.jpeg, "the head's crop").pixels
    return levelled_face(pixels, moved(face.landmarks, face.crop.transform))


def difference_half_face(faces: Floats) -> Floats:
    """Return the right half less the mirrored left half, (..., 128, 64), of levelled faces."""
    return faces[..., SIDE // 2 :] - faces[..., SIDE // 2 - 1 :: -1]
