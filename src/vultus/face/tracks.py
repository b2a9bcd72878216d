"""Following faces through a clip, and embedding only the frames that show something new."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.finding import close_up, scan
from vultus.face.geometry import similarity, warp
from vultus.face.people import BEYOND_DOUBT, Likeness, Person
from vultus.face.record import Face
from vultus.models.roles import ALIGNED_LANDMARKS, Detection, Detector

# A frame's pixels, a face found in them and the frame's time, to the embedded face.
Embed: TypeAlias = Callable[[Pixels, Detection, float], Face]

# Seconds between the frames looked at, between scans for newcomers, and between scans for very small faces.
LOOK_INTERVAL = 0.2
_SCAN_INTERVAL = 0.35
_THOROUGH_INTERVAL = 1.95
# The lengths to which a frame's longer side is brought for each kind of scan.
_SCAN_SIDES, _THOROUGH_SIDE, _TURNED_SIDE = (160, 640), 1920, 320
# A face may be hidden for this many seconds and still be on its track.
_LONGEST_GAP = 0.7
_EMBED_INTERVAL = 1.9
# Correlations of a face's small picture with an earlier one: nothing new to embed, and no cut in between.
_UNCHANGED, _UNBROKEN = 0.93, 0.85
_SHARPER = 1.15
# No part of an empty scene's thumbnail changes by this many grey levels unless something moves.
_STILL = 8
# At a cut, at least this share of the scene changes by more than these grey levels.
_CUT_SHARE, _CUT_CHANGE = 0.25, 20


@dataclass(frozen=True, slots=True, eq=False)
class _Sighting:
    time: float
    # How many cuts, or jolts of the camera, came before.
    shot: int
    found: Detection
    # The face's coarse pattern as a unit vector, and how much fine detail it has.
    pattern: Floats
    detail: float
    offset: float

    @classmethod
    def of(cls, time: float, shot: int, pixels: Pixels, found: Detection) -> "_Sighting":
        small = warp(pixels, similarity(found.landmarks, ALIGNED_LANDMARKS / 2), (56, 56))
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
        smooth = cv2.GaussianBlur(grey, (0, 0), 1.2)
        pattern = (smooth - cv2.GaussianBlur(grey, (0, 0), 4)).ravel()
        strength = float(np.linalg.norm(pattern)) + 1e-6
        offset = math.dist(found.centre, (pixels.shape[1] / 2, pixels.shape[0] / 2))
        return cls(time, shot, found, pattern / strength, float(np.linalg.norm(grey - smooth)), offset)


class _Track:
    def __init__(self, first: _Sighting, face: Face) -> None:
        self.latest = self.embedded = first
        self.latest_face = face
        self.sharpest = first.detail
        self.person = _moment(first, face)

    def has_news(self, seen: _Sighting) -> bool:
        return (
            float(seen.pattern @ self.embedded.pattern) < _UNCHANGED
            or seen.shot != self.latest.shot
            or seen.detail > _SHARPER * self.sharpest
            or seen.time - self.embedded.time >= _EMBED_INTERVAL
        )

    def admits(self, seen: _Sighting, face: Face, likeness: Likeness) -> bool:
        """Say whether a face in this track's place is its person's: the less the picture shows it, the more
        its embedding must."""
        breaks = (seen.shot != self.latest.shot) + (float(seen.pattern @ self.latest.pattern) < _UNBROKEN)
        keys = likeness.keys([face, self.latest_face, *self.person.faces])
        return bool(likeness.between(keys[:1], keys[1:]).max() >= (0, 1, BEYOND_DOUBT)[breaks])

    def extend(self, seen: _Sighting, face: Face | None) -> None:
        self.latest = seen
        self.person = self.person.joined(_moment(seen, face))
        if face:
            self.embedded, self.latest_face, self.sharpest = seen, face, max(self.sharpest, seen.detail)


def _moment(seen: _Sighting, face: Face | None) -> Person:
    faces, found = (face,) if face else (), seen.found
    return Person(faces, seen.time, seen.time, LOOK_INTERVAL, found.size, seen.offset, found.confidence)


def follow(
    frames: Iterable[tuple[float, Pixels]], detector: Detector, embed: Embed, likeness: Likeness
) -> Iterator[Person]:
    """Yield each unbroken track of a face as it ends. Every face kept has been checked against its track."""
    tracks: list[_Track] = []
    lookout = _Lookout(detector)
    previous = 0.0
    for time, pixels in frames:
        # A clip of few frames a second has long gaps in which nobody was lost.
        lost = [track for track in tracks if previous - track.latest.time > _LONGEST_GAP - LOOK_INTERVAL]
        tracks = [track for track in tracks if track not in lost]
        faces = lookout.faces(time, pixels, [track.latest.found for track in tracks])
        places = _pair_up([track.latest.found for track in tracks], faces)
        for track, found in zip([None if at is None else tracks[at] for at in places], faces, strict=True):
            seen = _Sighting.of(time, lookout.shot, pixels, found)
            if track and not track.has_news(seen):
                track.extend(seen, None)
                continue
            face = embed(pixels, found, time)
            if track and track.admits(seen, face, likeness):
                track.extend(seen, face)
                continue
            if track:
                tracks.remove(track)
                lost.append(track)
            tracks.append(_Track(seen, face))
        yield from (track.person for track in lost)
        previous = time
    yield from sorted((track.person for track in tracks), key=lambda person: person.end)


class _Lookout:
    """Finds a frame's faces: cheaply where they last were, and by scanning now and then or when one is lost."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._scanned = self._searched = -math.inf
        self._scene: Pixels | None = None
        self._empty_scene: Pixels | None = None
        self.shot = 0

    def faces(self, time: float, pixels: Pixels, expected: list[Detection]) -> list[Detection]:
        step = max(min(pixels.shape[:2]) // 240, 1)
        scene = cv2.resize(pixels[::step, ::step], (80, 60), interpolation=cv2.INTER_AREA)
        if self._scene is not None and (_change(scene, self._scene) > _CUT_CHANGE).mean() >= _CUT_SHARE:
            self.shot += 1
        self._scene = scene
        if not expected and self._empty_scene is not None and _change(scene, self._empty_scene).max() < _STILL:
            return []
        faces = self._confirmed(pixels, expected, [])
        thorough = time - self._searched >= _THOROUGH_INTERVAL
        longer = max(pixels.shape[:2])
        if thorough or len(faces) < len(expected) or time - self._scanned >= _SCAN_INTERVAL:
            self._scanned = time
            finest = [min(longer, _THOROUGH_SIDE)] if thorough and longer > _SCAN_SIDES[-1] else []
            for side in (*_SCAN_SIDES, *finest):
                faces = self._confirmed(pixels, scan(pixels, self._detector, scale=min(side / longer, 2)), faces)
        if thorough:
            if all(face.confidence < self._detector.sure_from for face in faces):
                faces = self._confirmed(pixels, self._turned(pixels, _TURNED_SIDE / longer), []) or faces
            self._searched, self._empty_scene = time, None if faces else scene
        return faces

    def _turned(self, pixels: Pixels, scale: float) -> list[Detection]:
        """Return the sure faces of a clip that was filmed on its side and does not say so."""
        seen = [face for turn in (90, 270, 180) for face in scan(pixels, self._detector, scale=scale, degrees=turn)]
        sure = [face for face in seen if face.confidence >= self._detector.sure_from]
        return sorted(sure, key=lambda face: -face.confidence)

    def _confirmed(self, pixels: Pixels, rough: list[Detection], known: list[Detection]) -> list[Detection]:
        """Add to `known` the faces that bear a close look, which prints and patterns rarely do."""
        faces = list(known)
        for guess in rough:
            if not any(face.covers(guess.centre) for face in faces):
                # With no zoom, the close look is always taken.
                found = close_up(pixels, replace(guess, zoom=0.0), self._detector)
                if found and not any(face.covers(found.centre) for face in faces):
                    faces.append(found)
        return faces


def _change(scene: Pixels, earlier: Pixels) -> Pixels:
    return np.maximum.reduce(cv2.split(cv2.absdiff(scene, earlier)))


def _pair_up(before: list[Detection], now: list[Detection]) -> list[int | None]:
    """Return, for each face now, the position of the one that it was before; the closest pairs go first."""
    steps = [
        (math.dist(old.centre, new.centre) / old.size + abs(math.log(new.size / old.size)), was, at)
        for was, old in enumerate(before)
        for at, new in enumerate(now)
    ]
    places: list[int | None] = [None] * len(now)
    for step, was, at in sorted(steps):
        if step < 1.5 and places[at] is None and was not in places:
            places[at] = was
    return places
