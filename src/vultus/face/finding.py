"""Finding faces of any size and turn with a detector that sees only a range of both."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.geometry import inverse, moved, placing, scale_of, warp
from vultus.face.leaning import lean_of
from vultus.face.pose import SIDE_VIEW_FROM, five_point_yaw
from vultus.models.roles import USUAL_LOOK, Detection, Detector

# A picture is scanned with its longer side at each of these lengths in turn, until a clear face shows.
_SCAN_SIDES = (USUAL_LOOK, 640, 1920, 3840)
# A face this many times the detector's smallest cannot have a rival of like size that the scan missed.
_CLEAR_SIZE = 3
_CLOSE_UP_FACE = 88
# Within these degrees, a second look changes nothing.
_SLIGHT_TILT = 12
_SLIGHT_YAW = 35
_SLIGHT_DISAGREEMENT = 6
_DOUBTED_FROM = 15
_LOOK_MARGIN = 0.025
_RETRY_WITHIN = 0.1
_QUARTER_TURNS = (90, 270, 180)
# Tried only in the smallest scan, where they cost little.
_EIGHTH_TURNS = (45, 315, 135, 225)
# Photos are nearly always upright, so another turn must be clearly better.
_TURN_MARGIN = 0.04


def find_faces(pixels: Pixels, detector: Detector, *, small_too: bool = False) -> list[Detection]:
    """Return a picture's faces from left to right.

    Faces far smaller than a clear one are looked for only with `small_too`.
    """
    longer = max(pixels.shape[:2])
    found = [] if small_too else _glance(pixels, detector)
    if found:
        return sorted(found, key=lambda face: face.centre[0])
    for side in _SCAN_SIDES:
        scale = min(side / longer, 2.0)
        found = _merged(found, scan(pixels, detector, scale=scale))
        if not _any_sure(found, detector) and side <= detector.turned_up_to:
            found = _best_turn(
                pixels, detector, scale, found, _QUARTER_TURNS + _EIGHTH_TURNS * (side == _SCAN_SIDES[0])
            )
        clear = _clear(found, scale, detector)
        enough = side >= _SCAN_SIDES[2] if small_too else _any_sure(clear, detector)
        if scale >= 1 or (found and enough) or (clear and side >= _SCAN_SIDES[1] and not small_too):
            break
    return sorted(found, key=lambda face: face.centre[0])


def scan(pixels: Pixels, detector: Detector, *, scale: float, degrees: float = 0.0) -> list[Detection]:
    """Return the faces seen with the picture scaled and turned clockwise, in the picture's own pixels."""
    height, width = pixels.shape[:2]
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    # The margin lets a face that fills the picture be seen.
    across, down = (
        32 * math.ceil(extent * scale / 32 + 0.5) for extent in (width * cos + height * sin, width * sin + height * cos)
    )
    view = placing(np.array([width, height]) / 2, (across / 2, down / 2), scale=scale, degrees=degrees)
    return _seen_through(view, (across, down), pixels, detector)


def close_up(pixels: Pixels, face: Detection, detector: Detector, *, any_turn: bool = True) -> Detection | None:
    """Look again with the face upright at one standard size; None if it is then not seen.

    Landmarks then do not depend on how large or tilted the face was in its photo. With `any_turn`, a face that
    stays doubtful is tried all the way round.
    """
    best = _straightened(pixels, face, detector, any_turn)
    if best and abs(five_point_yaw(best.landmarks)) >= SIDE_VIEW_FROM:
        return steadied(pixels, best, detector)
    return best


def steadied(pixels: Pixels, face: Detection, detector: Detector) -> Detection:
    """A hard face's landmarks wander from look to look, so several looks are averaged."""
    looks = [look_again(pixels, face, tilt(face.landmarks), detector, zoom=zoom) for zoom in (1, 1.4)]
    agreeing = [look for look in looks if look and look.confidence > face.confidence - _RETRY_WITHIN]
    return replace(face, landmarks=np.mean([look.landmarks for look in (face, *agreeing)], axis=0))


def _straightened(pixels: Pixels, face: Detection, detector: Detector, any_turn: bool) -> Detection | None:
    reported = tilt(face.landmarks)
    lean = lean_of(pixels, face.centre, face.size, reported)
    disagreement = abs(math.remainder(lean - reported, 360))
    frontal = abs(five_point_yaw(face.landmarks)) <= _SLIGHT_YAW
    if not frontal and disagreement <= 2 * _DOUBTED_FROM:
        # A turned face has no true upright, and the detector places its landmarks best as it saw them.
        lean, disagreement = reported, 0
    seen_well = 0.65 <= face.size * face.zoom / _CLOSE_UP_FACE <= 1.6 and face.confidence >= detector.sure_from
    if seen_well and frontal and abs(lean) <= _SLIGHT_TILT and disagreement <= _SLIGHT_DISAGREEMENT:
        return face
    # Where they differ much, either may be wrong; the detector is surer of a face that is truly upright.
    doubted = disagreement > _DOUBTED_FROM
    best = _surest(look_again(pixels, face, degrees, detector) for degrees in [lean] + [reported] * doubted)
    if any_turn and (frontal or doubted) and (not best or best.confidence < detector.sure_from + _LOOK_MARGIN):
        to_beat = max(best.confidence + _LOOK_MARGIN if best else 0, detector.sure_from)
        turned = _surest(look_again(pixels, face, reported + turn, detector) for turn in range(30, 360, 30))
        if turned and turned.confidence > to_beat:
            best, doubted = turned, True
    if (best.confidence < detector.sure_from) if best else (face.confidence >= detector.sure_from - _RETRY_WITHIN):
        # Hard profiles are seen better larger.
        best = _surest([best, look_again(pixels, best or face, tilt((best or face).landmarks), detector, zoom=1.6)])
    if best and doubted:
        # The box is now good enough for an exact lean.
        lean = lean_of(pixels, best.centre, best.size, tilt(best.landmarks))
        if abs(math.remainder(lean - tilt(best.landmarks), 360)) <= 2 * _DOUBTED_FROM:
            exact = look_again(pixels, best, lean, detector)
            return exact if exact and exact.confidence > best.confidence - _LOOK_MARGIN else best
    return best


def _surest(faces: Iterable[Detection | None]) -> Detection | None:
    return max(filter(None, faces), key=lambda face: face.confidence, default=None)


def look_again(
    pixels: Pixels, face: Detection, lean: float, detector: Detector, *, zoom: float = 1
) -> Detection | None:
    """Return the face as the detector sees it in one close-up, turned back by `lean` degrees."""
    side = round(USUAL_LOOK * zoom)
    view = placing(face.centre, (side / 2, side / 2), scale=zoom * _CLOSE_UP_FACE / face.size, degrees=-lean)
    again = _seen_through(view, (side, side), pixels, detector)
    return _surest(other for other in again if _same_face(face, other))


def tilt(landmarks: Floats) -> float:
    """Return how far a face leans clockwise by its landmarks, in degrees."""
    # A profile's eyes nearly coincide, so the line from eyes to mouth takes over as they close up.
    across = landmarks[1] - landmarks[0] + landmarks[4] - landmarks[3]
    down = landmarks[3] + landmarks[4] - landmarks[0] - landmarks[1]
    return math.degrees(math.atan2(across[1] - down[0] / 2, across[0] + down[1] / 2))


def _seen_through(view: Floats, size: tuple[int, int], pixels: Pixels, detector: Detector) -> list[Detection]:
    back = inverse(view)
    sideways = abs(back[0, 1]) > abs(back[0, 0])
    faces = []
    for face in detector.detect(warp(pixels, view, size)):
        extent = (face.box[:1:-1] if sideways else face.box[2:]) * scale_of(back)
        box = np.concatenate([moved(face.centre, back) - extent / 2, extent])
        faces.append(Detection(box, moved(face.landmarks, back), face.confidence, scale_of(view)))
    return faces


def _glance(pixels: Pixels, detector: Detector) -> list[Detection]:
    """Return the faces of an ordinary portrait from one quick look, or none if that leaves any doubt."""
    scale = USUAL_LOOK / max(pixels.shape[:2])
    view = placing(np.array(pixels.shape[1::-1]) / 2, (USUAL_LOOK / 2, USUAL_LOOK / 2), scale=scale)
    found = _seen_through(view, (USUAL_LOOK, USUAL_LOOK), pixels, detector)
    return found if _any_sure(_clear(found, scale, detector), detector) else []


def _clear(faces: list[Detection], scale: float, detector: Detector) -> list[Detection]:
    return [face for face in faces if face.size * scale >= _CLEAR_SIZE * detector.smallest_face]


def _best_turn(
    pixels: Pixels, detector: Detector, scale: float, upright: list[Detection], turns: Iterable[int]
) -> list[Detection]:
    best, to_beat = upright, max(_confidence(upright) + _TURN_MARGIN, detector.sure_from - 2 * _TURN_MARGIN)
    for degrees in turns:
        turned = scan(pixels, detector, scale=scale, degrees=degrees)
        if _confidence(turned) > to_beat:
            best, to_beat = turned, _confidence(turned)
    return best


def _merged(known: list[Detection], new: list[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for face in sorted(known + new, key=lambda face: -face.confidence):
        if not any(_same_face(face, other) for other in kept):
            kept.append(face)
    return kept


def _same_face(one: Detection, other: Detection) -> bool:
    return one.covers(other.centre) and other.covers(one.centre)


def _confidence(faces: list[Detection]) -> float:
    return max((face.confidence for face in faces), default=0.0)


def _any_sure(faces: list[Detection], detector: Detector) -> bool:
    return _confidence(faces) >= detector.sure_from
