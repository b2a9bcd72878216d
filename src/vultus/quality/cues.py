"""What can be told of a face's quality from its detection and aligned picture, in under 0.1 ms."""

import math

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.errors import InputError
from vultus.face.record import Face
from vultus.models.roles import ALIGNED_LANDMARKS

CUES = (
    "length",
    "confidence",
    "yaw",
    "size",
    "misfit",
    "nose_drop",
    "brightness",
    "contrast",
    "grain",
    "fine_detail",
    "middle_detail",
    "coarse_detail",
    "flatness",
    "asymmetry",
    "cut_off",
    "eye_contrast",
    "mouth_contrast",
)
# Beyond this many pixels between the eyes, a face is only reduced before it is embedded.
_AMPLE_EYE_DISTANCE = 45
_USUAL = ALIGNED_LANDMARKS @ (1, 1j) - (ALIGNED_LANDMARKS @ (1, 1j)).mean()
_USUAL_EYE_DISTANCE = abs(_USUAL[1] - _USUAL[0])
_GRAIN = np.array([1, -2, 1], np.float32)
# A cue, the value at which a fault begins to show, and the value at which it is grave.
_FAULTS = (
    ("size", math.log(24), math.log(14), "the face is too small"),
    ("yaw", 30, 80, "the face is turned away"),
    ("brightness", 60, 25, "the face is too dark"),
    ("brightness", 205, 235, "the face is overexposed"),
    ("middle_detail", -1.2, -2.0, "the face is blurred"),
    ("grain", -0.3, 0.7, "the picture is noisy"),
    ("flatness", 0.3, 0.8, "the face is partly covered, or its detail is lost to compression"),
    ("cut_off", 0.1, 0.4, "the picture's edge cuts the face off"),
)


def aligned_of(face: Face) -> Pixels:
    if face.aligned is None:
        raise InputError("a face's quality needs its aligned picture, which was not kept")
    return face.aligned


def cues_of(face: Face) -> Floats:
    """Return the values that CUES names, for a face that still has its aligned picture."""
    points = face.landmarks @ (1, 1j)
    points -= points.sum() / len(points)
    factor = np.vdot(points, _USUAL) / np.vdot(points, points)
    misfit = points * factor - _USUAL
    return np.array(
        [
            math.log(face.embedding @ face.embedding + 1e-9) / 2,
            # Placed eyes have a confidence of 1, which says no more than a clear detection does.
            min(face.confidence, 0.95),
            abs(face.yaw),
            math.log(min(_USUAL_EYE_DISTANCE / abs(factor), _AMPLE_EYE_DISTANCE)),
            math.sqrt(np.vdot(misfit, misfit).real),
            misfit[2].imag,
            *_picture_cues(cv2.cvtColor(aligned_of(face), cv2.COLOR_RGB2GRAY)),
        ],
        np.float32,
    )


def _picture_cues(grey: Pixels) -> list[float]:
    inner = grey[28:108, 24:88].astype(np.float32)
    brightness, contrast = (value.item() for value in cv2.meanStdDev(inner))
    half = cv2.resize(inner, (32, 40), interpolation=cv2.INTER_AREA)
    quarter = cv2.resize(half, (16, 20), interpolation=cv2.INTER_AREA)
    edges = cv2.Laplacian(inner, -1)

    def share(change: Pixels) -> float:
        return math.log((cv2.norm(change, cv2.NORM_L1) / change.size + 0.05) / (contrast + 1))

    middle = cv2.Laplacian(half, -1)
    return [
        brightness,
        math.log(contrast + 1),
        share(cv2.sepFilter2D(inner, -1, _GRAIN, _GRAIN)),
        share(edges),
        share(middle),
        share(cv2.Laplacian(quarter, -1)),
        1 - cv2.countNonZero(edges) / edges.size,
        share(quarter - quarter[:, ::-1]),
        1 - cv2.countNonZero(grey[16:, 16:96]) / (96 * 80),
        share(middle[8:16]),
        share(middle[28:37, 6:26]),
    ]


def worst_fault(cues: Floats) -> str | None:
    """Name the fault that a face's cues show most strongly, if they show any."""
    values = dict(zip(CUES, cues.tolist(), strict=True))
    severity, fault = max(((values[cue] - slight) / (grave - slight), text) for cue, slight, grave, text in _FAULTS)
    return fault if severity > 0 else None
