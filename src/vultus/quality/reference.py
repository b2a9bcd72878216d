"""FaceIVQA (Omidiora et al., 2013): the quality of a probe, measured against the person's enrolled photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from vultus.arrays import Pixels
from vultus.face.record import Face
from vultus.quality.cues import aligned_of

MEASURES = ("faceness", "pose", "luminance", "contrast", "similarity")
CLASSES = ("unacceptable", "poor", "acceptable", "good", "excellent")
_CLASS_FROM = (0.4, 0.6, 0.8, 0.9)
# The part of an aligned face from brows to chin.
_INNER = np.s_[32:108, 24:88]
# A point that flows this many pixels of the aligned face, or cannot be followed, counts as wholly moved.
_FULL_FLOW = 12.0
# SSIM's constants, for levels of 0-255.
_LUMINANCE_FLOOR, _CONTRAST_FLOOR = (0.01 * 255) ** 2, (0.03 * 255) ** 2
# IMED weighs two pixels by a Gaussian of their distance, with a sigma of 1; smoothing each picture by this does that.
_IMED_SMOOTHING = 0.5**0.5


@dataclass(frozen=True, slots=True)
class Fidelity:
    """Each measure is 0-1, and 1 where the probe is like the reference. `grade` is the paper's class, 1-5."""

    faceness: float
    pose: float
    luminance: float
    contrast: float
    similarity: float
    overall: float
    grade: int
    label: str


def fidelity(reference: Face, probe: Face) -> Fidelity:
    """Compare two faces that still have their aligned pictures."""
    first, second = (cv2.cvtColor(aligned_of(face), cv2.COLOR_RGB2GRAY) for face in (reference, probe))
    inner = first[_INNER], second[_INNER]
    measures = (
        min(probe.eye_distance / max(reference.eye_distance, 1.0), 1.0),
        _stillness(first, second),
        _agreement(*(float(part.mean()) for part in inner), floor=_LUMINANCE_FLOOR),
        _agreement(*(float(part.std()) for part in inner), floor=_CONTRAST_FLOOR),
        _similarity(*inner),
    )
    overall = sum(measures) / len(measures)
    grade = grade_of(overall)
    return Fidelity(*measures, overall, grade, CLASSES[grade - 1])


def grade_of(overall: float) -> int:
    return 1 + sum(overall >= start for start in _CLASS_FROM)


def image_distance(first: Pixels, second: Pixels) -> float:
    """Return the image Euclidean distance (IMED) of two grey pictures."""
    difference = first.astype(float) - second
    return float(np.linalg.norm(cv2.GaussianBlur(difference, (0, 0), _IMED_SMOOTHING)))


def _similarity(first: Pixels, second: Pixels) -> float:
    """Return 1 less the IMED, over that of unrelated pictures, with brightness and contrast taken out."""
    one, other = ((part - part.mean()) / (part.std() + 1e-6) for part in (first, second))
    return max(0.0, 1 - image_distance(one, other) / (2 * one.size) ** 0.5)


def _agreement(first: float, second: float, *, floor: float) -> float:
    return (2 * first * second + floor) / (first**2 + second**2 + floor)


def _stillness(reference: Pixels, probe: Pixels) -> float:
    """Return 1 less the mean Lucas-Kanade flow of the reference's textured points."""
    mask = np.zeros_like(reference)
    mask[_INNER] = 1
    # The method assumes that a point keeps its brightness.
    first, second = cv2.equalizeHist(reference), cv2.equalizeHist(probe)
    points = cv2.goodFeaturesToTrack(first, maxCorners=60, qualityLevel=0.02, minDistance=4, mask=mask)
    if points is None:
        return 0.0
    found, followed, _ = cv2.calcOpticalFlowPyrLK(first, second, points, points.copy(), winSize=(15, 15), maxLevel=2)
    flow = np.linalg.norm((found - points).reshape(-1, 2), axis=1)
    return 1 - float(np.where(followed.ravel(), np.minimum(flow / _FULL_FLOW, 1), 1).mean())
