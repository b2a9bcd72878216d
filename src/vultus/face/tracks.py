"""Following faces through a clip, and embedding only the frames that show something new."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.geometry import similarity, warp
from vultus.face.lookout import Look, looks
from vultus.face.people import BEYOND_DOUBT, Likeness, Person
from vultus.face.record import Face
from vultus.models.roles import ALIGNED_LANDMARKS, Detection, Detector

# A frame's pixels, a face found in them and the frame's time, to the embedded face.
Embed: TypeAlias = Callable[[Pixels, Detection, float], Face]

# Seconds between the frames looked at.
LOOK_INTERVAL = 0.2
# A face may be hidden for this many seconds and still be on its track.
_LONGEST_GAP = 0.7
_EMBED_INTERVAL = 1.9
# Correlations of a face's small picture with an earlier one: nothing new to embed, and no cut in between.
_UNCHANGED, _UNBROKEN = 0.9, 0.85
_SHARPER = 1.15
_PATTERNS_KEPT = 16


@dataclass(frozen=True, slots=True, eq=False)
class _Sighting:
    time: float
    shot: int
    found: Detection
    # The face's coarse pattern as a unit vector, and how much fine detail it has.
    pattern: Floats
    detail: float
    offset: float

    @classmethod
    def of(cls, look: Look, found: Detection) -> "_Sighting":
        pixels = look.pixels
        small = warp(pixels, similarity(found.landmarks, ALIGNED_LANDMARKS / 2), (56, 56))
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
        smooth = cv2.GaussianBlur(grey, (0, 0), 1.2)
        pattern = (smooth - cv2.GaussianBlur(grey, (0, 0), 4)).ravel()
        strength = float(np.linalg.norm(pattern)) + 1e-6
        offset = math.dist(found.centre, (pixels.shape[1] / 2, pixels.shape[0] / 2))
        return cls(look.time, look.shot, found, pattern / strength, float(np.linalg.norm(grey - smooth)), offset)


class _Track:
    def __init__(self, first: _Sighting, face: Face, key: Floats) -> None:
        self.latest = first
        self.embedded = deque([first], _PATTERNS_KEPT)
        # The keys of the faces kept, and of the latest.
        self.keys = {face: key}
        self.sharpest = first.detail
        self.person = _moment(first, face)

    def has_news(self, seen: _Sighting) -> bool:
        return (
            max(float(seen.pattern @ earlier.pattern) for earlier in self.embedded) < _UNCHANGED
            or seen.shot != self.latest.shot
            or seen.detail > _SHARPER * self.sharpest
            or seen.time - self.embedded[-1].time >= _EMBED_INTERVAL
        )

    def admits(self, seen: _Sighting, key: Floats, likeness: Likeness) -> bool:
        """Say whether a face in this track's place is its person's: the less the picture shows it, the more
        its embedding must."""
        breaks = (seen.shot != self.latest.shot) + (float(seen.pattern @ self.latest.pattern) < _UNBROKEN)
        alike = likeness.between(key[None], np.array(list(self.keys.values())))
        return bool(alike.max() >= (0, 1, BEYOND_DOUBT)[breaks])

    def extend(self, seen: _Sighting, face: Face | None = None) -> None:
        self.latest = seen
        self.person = self.person.joined(_moment(seen, face))

    def keep(self, seen: _Sighting, face: Face, key: Floats) -> None:
        self.extend(seen, face)
        self.embedded.append(seen)
        self.sharpest = max(self.sharpest, seen.detail)
        self.keys = {kept: self.keys.get(kept, key) for kept in (*self.person.faces, face)}


def _moment(seen: _Sighting, face: Face | None) -> Person:
    faces, found = (face,) if face else (), seen.found
    return Person(faces, seen.time, seen.time, LOOK_INTERVAL, found.size, seen.offset, found.confidence)


def follow(
    frames: Iterable[tuple[float, Pixels]], detector: Detector, embed: Embed, likeness: Likeness
) -> Iterator[Person]:
    """Yield each unbroken track of a face as it ends. Every face kept has been checked against its track."""
    tracks: list[_Track] = []
    previous = 0.0
    for look in looks(frames, detector):
        # A clip of few frames a second has long gaps in which nobody was lost.
        lost = [track for track in tracks if previous - track.latest.time > _LONGEST_GAP - LOOK_INTERVAL]
        tracks = [track for track in tracks if track not in lost]
        expected = [track.latest.found for track in tracks]
        faces = look.faces(expected, detector)
        places = _pair_up(expected, faces)
        for track, found in zip([None if at is None else tracks[at] for at in places], faces, strict=True):
            seen = _Sighting.of(look, found)
            if track and not track.has_news(seen):
                track.extend(seen)
                continue
            face = embed(look.pixels, found, look.time)
            key = likeness.keys([face])[0]
            if track and track.admits(seen, key, likeness):
                track.keep(seen, face, key)
                continue
            if track:
                tracks.remove(track)
                lost.append(track)
            tracks.append(_Track(seen, face, key))
        yield from (track.person for track in lost)
        previous = look.time
    yield from sorted((track.person for track in tracks), key=lambda person: person.end)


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
