"""Spoiled copies of good photos, which show a quality predictor what bad ones do to a score."""

from collections.abc import Callable

import cv2
import numpy as np
import simplejpeg

from vultus.arrays import Pixels
from vultus.face.describing import describe, frontal_eye_distance
from vultus.face.finding import close_up
from vultus.face.geometry import moved, placing, scale_of, warp
from vultus.face.record import Face
from vultus.media.photo import Photo, encode_jpeg
from vultus.models.pack import Pack
from vultus.models.roles import Detection

# Copies are made with at most this many pixels between the eyes; recognisers see 35.
_EYE_DISTANCE = 56
# The side of a copy, in eye distances.
_SIDE = 4.5


def degraded_face(pixels: Pixels, found: Detection, pack: Pack, random: np.random.Generator) -> Face | None:
    """Give a face one or two faults of random strength and read it again; None if it is then not seen."""
    native = frontal_eye_distance(found.landmarks)
    eyes = min(native, _EYE_DISTANCE)
    side = round(_SIDE * eyes)
    view = placing(found.centre, (side / 2, side / 2), scale=eyes / native)
    copy = warp(pixels, view, (side, side))
    # In the order in which a camera would cause them.
    for fault in sorted(random.choice(len(_FAULTS), random.integers(1, 3), replace=False)):
        copy = _FAULTS[fault](copy, random.uniform(0.1, 1), random)
    view = view * len(copy) / side
    extent = found.box[2:] * scale_of(view)
    # Without confidence in where the face is, the detector looks at it afresh.
    expected = Detection(np.r_[(len(copy) - extent) / 2, extent], moved(found.landmarks, view), confidence=0.0)
    seen = close_up(copy, expected, pack.detector)
    return describe(Photo(copy), seen, pack.recogniser, detector=pack.detector) if seen else None


def _covered(copy: Pixels, strength: float, random: np.random.Generator) -> Pixels:
    eyes = len(copy) / _SIDE
    middle = len(copy) / 2 + random.uniform(-0.8, 0.8, 2) * eyes
    reach = random.uniform(0.4, 1.1, 2) * eyes * np.sqrt(strength)
    (left, top), (right, bottom) = (middle - reach).astype(int), (middle + reach).astype(int)
    copy = copy.copy()
    copy[top:bottom, left:right] = np.clip(random.uniform(0, 255) + random.normal(0, 25, 3), 0, 255)
    return copy


def _blurred(copy: Pixels, strength: float, random: np.random.Generator) -> Pixels:
    sigma = strength * 0.13 * len(copy) / _SIDE
    across, down = sigma * random.permutation([1, random.choice([1, 1, 0.2])])
    return cv2.GaussianBlur(copy, (0, 0), sigmaX=across, sigmaY=down)


def _shrunk(copy: Pixels, strength: float, random: np.random.Generator) -> Pixels:
    side = min(len(copy), round(_SIDE * 28 * 0.18**strength))
    small = cv2.resize(copy, (side, side), interpolation=cv2.INTER_AREA)
    # Small faces are often enlarged before they arrive.
    return cv2.resize(small, copy.shape[:2], interpolation=cv2.INTER_CUBIC) if random.random() < 0.3 else small


def _badly_exposed(copy: Pixels, strength: float, random: np.random.Generator) -> Pixels:
    return cv2.convertScaleAbs(copy, alpha=random.choice([0.06, 3.5]) ** strength)


def _noisy(copy: Pixels, strength: float, random: np.random.Generator) -> Pixels:
    grain = random.standard_normal((*copy.shape[:2], random.choice([1, 3])), np.float32)
    noisy: Pixels = np.clip(copy + grain * (strength * 0.22 * len(copy)), 0, 255).astype(np.uint8)
    return noisy


def _compressed(copy: Pixels, strength: float, _: np.random.Generator) -> Pixels:
    return np.asarray(simplejpeg.decode_jpeg(encode_jpeg(copy, quality=round(40 * 0.07**strength))))


_FAULTS: tuple[Callable[[Pixels, float, np.random.Generator], Pixels], ...] = (
    _covered,
    _blurred,
    _shrunk,
    _badly_exposed,
    _noisy,
    _compressed,
)
