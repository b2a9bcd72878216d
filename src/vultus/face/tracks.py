"""Following faces through a clip, and embedding only the frames that show something new."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.finding import close_up, find_faces, scan
from vultus.face.geometry import similarity, warp
from vultus.face.people import Likeness, Person, embeddings_of
from vultus.face.record import Face
from vultus.models.roles import ALIGNED_LANDMARKS, Detection, Detector

# A frame's pixels, a face found in them and the frame's time, to the embedded face.
Embed: TypeAlias = Callable[[Pixels, Detection, float], Face]

# Seconds between the frames looked at, between scans for newcomers, and between scans for very small faces.
LOOK_INTERVAL = 0.2
_SCAN_INTERVAL = 0.35
_THOROUGH_INTERVAL = 1.95
_SCAN_SIDES = (160, 640)
# A face may be hidden for this many seconds and still be on its track.
_LONGEST_GAP = 0.7
_EMBED_INTERVAL = 1.9
# Correlations of a face's small picture with an earlier one: nothing new to embed, and no cut in between.
_UNCHANGED, _UNBROKEN = 0.93, 0.85
_SHARPER = 1.15
# No part of an empty scene's thumbnail changes by this many grey levels unless something moves.
_STILL = 8


@dataclass(frozen=True, slots=True, eq=False)
class _Sighting:
    time: float
    found: Detection
    # The face's coarse pattern as a unit vector, and how much fine detail it has.
    pattern: Floats
    detail: float
    offset: float

    @classmethod
    def of(cls, time: float, pixels: Pixels, found: Detection) -> "_Sighting":
        small = warp(pixels, similarity(found.landmarks, ALIGNED_LANDMARKS / 2), (56, 56))
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
        smooth = cv2.GaussianBlur(grey, (0, 0), 1.2)
        pattern = (smooth - cv2.GaussianBlur(grey, (0, 0), 4)).ravel()
        strength = float(np.linalg.norm(pattern)) + 1e-6
        offset = math.dist(found.centre, (pixels.shape[1] / 2, pixels.shape[0] / 2))
        return cls(time, found, pattern / strength, float(np.linalg.norm(grey - smooth)), offset)


class _Track:
    def __init__(self, first: _Sighting, face: Face) -> None:
        self.latest = self.embedded = first
        self.latest_face = face
        self.sharpest = first.detail
        self.person = _moment(first, face)

    def has_news(self, seen: _Sighting) -> bool:
        return (
            float(seen.pattern @ self.embedded.pattern) < _UNCHANGED
            or seen.detail > _SHARPER * self.sharpest
            or seen.time - self.embedded.time >= _EMBED_INTERVAL
        )

    def admits(self, seen: _Sighting, face: Face, likeness: Likeness) -> bool:
        """Say whether a face in this track's place is its person's. Across a cut, its embedding must prove it."""
        alike = likeness(embeddings_of([face]), embeddings_of([self.latest_face, *self.person.faces])).max()
        return bool(alike >= 1 or (alike >= 0 and seen.pattern @ self.latest.pattern >= _UNBROKEN))

    def extend(self, seen: _Sighting, face: Face | None) -> None:
        self.latest = seen
        self.person = self.person.joined(_moment(seen, face))
        if face:
            self.embedded, self.latest_face, self.sharpest = seen, face, max(self.sharpest, seen.detail)


def _moment(seen: _Sighting, face: Face | None) -> Person:
    return Person((face,) if face else (), seen.time, seen.time, LOOK_INTERVAL, seen.found.size, seen.offset)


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
            seen = _Sighting.of(time, pixels, found)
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
        self._empty_scene: Pixels | None = None

    def faces(self, time: float, pixels: Pixels, expected: list[Detection]) -> list[Detection]:
        scene = None if expected else cv2.resize(pixels[::4, ::4], (80, 60), interpolation=cv2.INTER_AREA)
        if scene is not None and self._empty_scene is not None and _same_scene(scene, self._empty_scene):
            return []
        faces = self._confirmed(pixels, expected, [])
        if time - self._searched >= _THOROUGH_INTERVAL:
            self._scanned = self._searched = time
            faces = self._confirmed(pixels, find_faces(pixels, self._detector, small_too=True), faces)
            self._empty_scene = None if faces else scene
        elif len(faces) < len(expected) or time - self._scanned >= _SCAN_INTERVAL:
            self._scanned = time
            for side in _SCAN_SIDES:
                scale = min(side / max(pixels.shape[:2]), 2.0)
                faces = self._confirmed(pixels, scan(pixels, self._detector, scale=scale), faces)
        return faces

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


def _same_scene(one: Pixels, other: Pixels) -> bool:
    return cv2.norm(one, other, cv2.NORM_INF) < _STILL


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
