"""ID-photo measures of what lies behind the head."""

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face import mesh as places
from vultus.face.geometry import placing, warp
from vultus.quality.lighting import luminance
from vultus.quality.portrait import Portrait, mask_of, oval

# The background is measured with the eyes this many pixels above the chin, and only so far from the head.
_EYES_TO_CHIN = 80
_REACH = 3
_LEAST_PIXELS = 300
# In levels of 255: how far a colour must be from the background's to be hair.
_UNLIKE = 28
# In percent of what lies outside the head.
_SURELY_BACKGROUND = 10


def background_measures(portrait: Portrait) -> dict[str, float]:
    """Measure the background above the mouth. What is joined to the head and unlike the rest is taken for hair."""
    eyes, reach = portrait.eyes.mean(axis=0), _REACH * portrait.eyes_to_chin
    start = np.maximum(eyes - reach, 0)
    end = np.minimum((eyes[0] + reach, portrait.mesh.points[places.LIPS, 1].mean()), portrait.pixels.shape[1::-1])
    scale = _EYES_TO_CHIN / portrait.eyes_to_chin
    width, height = ((end - start) * scale).astype(int).tolist()
    unseen = dict.fromkeys(("background_gradient", "background_spread", "background_level"), float("nan"))
    if min(width, height) < 1:
        return unseen
    transform = placing(start, (0, 0), scale=scale)
    picture = warp(portrait.pixels, transform, (width, height), border=cv2.BORDER_REPLICATE)
    zone = _behind(picture, portrait, transform)
    if cv2.countNonZero(zone) < _LEAST_PIXELS:
        return unseen
    light = luminance(picture)
    gradient = cv2.magnitude(cv2.Scharr(light, cv2.CV_32F, 1, 0), cv2.Scharr(light, cv2.CV_32F, 0, 1))
    level = cv2.mean(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), zone)[0]
    colours = picture[zone > 0][::4]
    spread = np.percentile(np.abs(colours - np.median(colours, axis=0)).max(axis=1), 97)
    return {
        "background_gradient": cv2.mean(gradient, zone)[0],
        "background_spread": float(spread),
        "background_level": level,
    }


def _behind(picture: Pixels, portrait: Portrait, transform: Floats) -> Pixels:
    head, hair_limit = (
        mask_of([oval(portrait.to_view, width=width, above=above, below=below)], transform, picture.shape)
        for width, above, below in ((0.9, 1.2, 1.6), (1.6, 2.0, 3.0))
    )
    zone = 1 - head
    if not zone.any():
        return zone
    # What lies farthest from the head is background whatever it looks like, so a busy one cannot pass for hair.
    distance = cv2.distanceTransform(zone, cv2.DIST_L2, 3)
    farthest = distance >= np.percentile(distance[zone > 0], 100 - _SURELY_BACKGROUND)
    usual = np.median(picture[farthest], axis=0)
    alike = cv2.inRange(picture, usual - _UNLIKE, usual + _UNLIKE)
    _, pieces = cv2.connectedComponents(((alike == 0) & hair_limit) | head)
    hair = (pieces == pieces.flat[head.argmax()]).astype(np.uint8)
    behind: Pixels = (zone & (1 - cv2.dilate(hair, np.ones((11, 11), np.uint8)))) | farthest
    return behind
