"""Finding the faces of a clip's frames: cheaply where they last were, and by scanning only now and then."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from vultus.arrays import Pixels
from vultus.face.finding import look_again, scan, tilt
from vultus.models.roles import Detection, Detector

# Seconds between scans for newcomers, and between scans for very small or sideways faces.
_SCAN_INTERVAL, _THOROUGH_INTERVAL = 0.55, 3.95
# The lengths to which a frame's longer side is brought for each kind of scan.
_SCAN_SIDES, _THOROUGH_SIDE, _TURNED_SIDE = (160, 640), 1920, 320
# No part of a scene's thumbnail changes by this many grey levels unless something moves.
_STILL = 8
# At a cut, at least this share of the scene changes by more than these grey levels.
_CUT_SHARE, _CUT_CHANGE = 0.25, 20
_FRAMES_AHEAD = 6


@dataclass(frozen=True, slots=True, eq=False)
class Look:
    """A frame, how many cuts or jolts of the camera came before it, and its scan if one was due."""

    time: float
    pixels: Pixels
    shot: int
    scanned: Future[list[Detection]] | None

    def faces(self, expected: list[Detection], detector: Detector) -> list[Detection]:
        """Return the frame's faces, given where faces were a moment ago."""
        faces = self._confirmed(expected, [], detector)
        if self.scanned:
            return self._confirmed(self.scanned.result(), faces, detector)
        if len(faces) < len(expected):
            return self._confirmed(_scanned(self.pixels, detector, thorough=False), faces, detector)
        return faces

    def _confirmed(self, rough: list[Detection], known: list[Detection], detector: Detector) -> list[Detection]:
        """Add to `known` the faces that bear a close look, which prints and patterns rarely do."""
        faces = list(known)
        for guess in rough:
            if not any(face.covers(guess.centre) for face in faces):
                # One look only: the retries that a photo gets would cost time, and give a print more chances.
                found = look_again(self.pixels, guess, tilt(guess.landmarks), detector)
                if found and not any(face.covers(found.centre) for face in faces):
                    faces.append(found)
        return faces


def looks(frames: Iterable[tuple[float, Pixels]], detector: Detector) -> Iterator[Look]:
    """Yield a look at each frame. Scans run a few frames ahead on another core; the result is the same."""
    ahead: deque[Look] = deque()
    scanned_at = searched_at = -math.inf
    previous = searched = None
    shot = 0
    with ThreadPoolExecutor(1) as scanner:
        for time, pixels in frames:
            step = max(min(pixels.shape[:2]) // 240, 1)
            coarse = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_NEAREST)
            scene = cv2.resize(coarse, (80, 60), interpolation=cv2.INTER_AREA)
            cut = previous is not None and bool((_change(scene, previous) > _CUT_CHANGE).mean() >= _CUT_SHARE)
            shot, previous, scanned = shot + cut, scene, None
            # Nobody can have come into a scene that is as it was when last searched.
            if searched is None or _change(scene, searched).max() >= _STILL:
                thorough = time - searched_at >= _THOROUGH_INTERVAL
                if thorough or cut or time - scanned_at >= _SCAN_INTERVAL:
                    scanned, scanned_at = scanner.submit(_scanned, pixels, detector, thorough=thorough), time
                    searched = scene if thorough else None
                    searched_at = time if thorough else searched_at
            ahead.append(Look(time, pixels, shot, scanned))
            if len(ahead) > _FRAMES_AHEAD:
                yield ahead.popleft()
        yield from ahead


def _scanned(pixels: Pixels, detector: Detector, *, thorough: bool) -> list[Detection]:
    """Return whatever may be a face, the likeliest first; one face may come several times."""
    longer = max(pixels.shape[:2])
    finest = [min(longer, _THOROUGH_SIDE)] if thorough and longer > _SCAN_SIDES[-1] else []
    seen = [face for side in (*_SCAN_SIDES, *finest) for face in scan(pixels, detector, scale=min(side / longer, 2))]
    if thorough and all(face.confidence < detector.sure_from for face in seen):
        # The clip may have been filmed on its side without saying so.
        for degrees in (90, 270, 180):
            turned = scan(pixels, detector, scale=_TURNED_SIDE / longer, degrees=degrees)
            seen += [face for face in turned if face.confidence >= detector.sure_from]
    return sorted(seen, key=lambda face: -face.confidence)


def _change(scene: Pixels, earlier: Pixels) -> Pixels:
    largest: Pixels = np.maximum.reduce(cv2.split(cv2.absdiff(scene, earlier)))
    return largest
