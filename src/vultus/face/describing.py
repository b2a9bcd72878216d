"""A detection to a face: aligned, embedded, and with the head kept as a crop."""

import math

import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.errors import Refused, Status
from vultus.face.finding import steadied
from vultus.face.geometry import inverse, moved, scale_of, similarity, warp
from vultus.face.pose import SIDE_VIEW_FROM, five_point_yaw
from vultus.face.record import Crop, Face
from vultus.media.photo import Photo, encode_jpeg
from vultus.models.roles import ALIGNED_LANDMARKS, ALIGNED_SIDE, Detection, Detector, Recogniser
from vultus.tables.entry import Eyes, Kind

CROP_EYE_DISTANCE = 120
_ALIGNED_EYE_DISTANCE = float(np.hypot(*(ALIGNED_LANDMARKS[1] - ALIGNED_LANDMARKS[0])))
# The whole head, in the aligned face's pixels: left, top, width and height.
_HEAD = np.array([-14.0, -32.0, 140.0, 170.0])
_PROFILE_SHIFT = 45
_LEAST_PLACED_EYE_DISTANCE = 4


def align(pixels: Pixels, landmarks: Floats) -> Pixels:
    """Return the 112 × 112 picture that recognisers take."""
    return warp(pixels, similarity(landmarks, ALIGNED_LANDMARKS), (ALIGNED_SIDE, ALIGNED_SIDE))


def frontal_eye_distance(landmarks: Floats) -> float:
    """Return how many pixels would lie between the eyes of a face of this size if it looked at the camera."""
    return _ALIGNED_EYE_DISTANCE / scale_of(similarity(landmarks, ALIGNED_LANDMARKS))


def describe(
    photo: Photo,
    found: Detection,
    recogniser: Recogniser,
    *,
    kind: Kind = "photo",
    time: float | None = None,
    crop: bool = False,
    detector: Detector | None = None,
) -> Face:
    """Embed a face found in `photo.pixels`. The result is in the pixels of the photo at its full size.

    With a `detector`, a hard face's landmarks are steadied first, as a side view's have been already.
    """
    aligned = align(photo.pixels, found.landmarks)
    embedding, traits = recogniser.embed_with_traits(aligned)
    yaw = five_point_yaw(found.landmarks)
    side_view = abs(yaw) >= SIDE_VIEW_FROM
    # A clip's other frames are its further looks.
    hard = kind != "video" and recogniser.finds_hard(embedding)
    if detector and hard and not side_view:
        return describe(photo, steadied(photo.pixels, found, detector), recogniser, kind=kind, time=time, crop=crop)
    if (side_view or hard) and recogniser.gains_from_mirror:
        both = embedding + recogniser.embed(aligned[:, ::-1])
        # The length is kept, since it tells of the face's quality.
        embedding = both * (np.linalg.norm(embedding) / np.linalg.norm(both))
    landmarks = found.landmarks * photo.reduction
    left, top, width, height = (found.box * photo.reduction).tolist()
    return Face(
        box=(left, top, width, height),
        landmarks=landmarks,
        confidence=found.confidence,
        embedding=embedding,
        yaw=yaw,
        eye_distance=float(np.hypot(*(landmarks[1] - landmarks[0]))),
        kind=kind,
        time=time,
        crop=head_crop(photo, found.landmarks) if crop else None,
        aligned=aligned,
        traits=traits,
    )


def head_crop(photo: Photo, landmarks: Floats) -> Crop:
    """Cut out the whole head, upright, at its own size but with at most 120 pixels between the eyes."""
    aligning = similarity(landmarks, ALIGNED_LANDMARKS)
    frontal = _ALIGNED_EYE_DISTANCE / scale_of(aligning)
    shrink = min(1, CROP_EYE_DISTANCE / max(frontal, float(np.hypot(*(landmarks[1] - landmarks[0])))))
    zoom = shrink * frontal / _ALIGNED_EYE_DISTANCE
    # A turned face moves toward the edge that it looks at, to leave room for the ear and the skull.
    forward = _PROFILE_SHIFT * math.sin(math.radians(five_point_yaw(landmarks))) ** 3
    aligning[:, 2] += (forward, 0) - _HEAD[:2]
    transform = aligning * zoom
    width, height = np.ceil(_HEAD[2:] * zoom).astype(int).tolist()
    jpeg = encode_jpeg(warp(photo.pixels, transform, (width, height)))
    return Crop(jpeg, transform / (photo.reduction, photo.reduction, 1))


def from_eyes(eyes: Eyes, shape: tuple[int, ...], name: str) -> Detection:
    """Return the face that two placed eyes imply, in a picture of `shape` (height, width)."""
    points = np.array([eyes.right, eyes.left], float)
    if not ((points >= 0) & (points <= shape[1::-1])).all():
        raise Refused(Status.NO_FACE, f"{name}: the eyes were placed outside the {shape[1]} × {shape[0]} photo")
    if np.hypot(*(points[1] - points[0])) < _LEAST_PLACED_EYE_DISTANCE:
        raise Refused(Status.NO_FACE, f"{name}: the eyes were placed less than {_LEAST_PLACED_EYE_DISTANCE} px apart")
    back = inverse(similarity(points, ALIGNED_LANDMARKS[:2]))
    extent = np.array([80, 104]) * scale_of(back)
    box = np.concatenate([moved(np.array([56.0, 62.0]), back) - extent / 2, extent])
    return Detection(box, moved(ALIGNED_LANDMARKS, back), 1.0)
