"""ID-photo measures of exposure, light and colour."""

import math

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.quality.portrait import Portrait, mask_of

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4).astype(np.float32)
_WEIGHTS = 255 * np.array([[0.2126, 0.7152, 0.0722]], np.float32)
_BLACK_UP_TO, _DARK_UP_TO, _BRIGHT_FROM = 10, 25, 247
# The a* and b* of every skin lie between these.
_SKIN_LOW, _SKIN_HIGH = np.array([5, 5]), np.array([25, 35])


def luminance(pixels: Pixels) -> Pixels:
    """Return linear luminance, 0-255, as ISO/IEC 29794-5 takes it."""
    return cv2.convertScaleAbs(cv2.transform(cv2.LUT(pixels, _LINEAR), _WEIGHTS))


def lighting_measures(portrait: Portrait) -> dict[str, float]:
    light = luminance(portrait.view)
    cheeks = [mask_of([cheek], portrait.to_view, light.shape) for cheek in portrait.regions["cheeks"]]
    face = _histogram(light, portrait.mask("face"))
    mean = face @ _LEVELS
    present = face[face > 0]
    skin = [cv2.mean(portrait.view, cheek)[:3] for cheek in cheeks]
    dimmer, brighter = sorted(map(sum, skin))
    return {
        "illumination_uniformity": np.minimum(*(_histogram(light, cheek) for cheek in cheeks)).sum(),
        "luminance_mean": mean,
        "luminance_variance": face @ (_LEVELS - mean) ** 2,
        "dark_share": face[: _DARK_UP_TO + 1].sum(),
        "bright_share": face[_BRIGHT_FROM:].sum(),
        "dynamic_range": abs(present @ np.log2(present)),
        "colour_distance": _colour_distance(np.mean(skin, axis=0)),
        "light_balance": (dimmer + 1) / (brighter + 1),
        **_exposure_measures(portrait),
    }


def _exposure_measures(portrait: Portrait) -> dict[str, float]:
    """Judge exposure by what is alike in everyone, the eyes' whites and pupils, and never by the skin's mean."""
    red, green, blue = cv2.split(portrait.view)
    brightest = cv2.max(cv2.max(red, green), blue)
    face, eyes = (_histogram(brightest, portrait.mask(region)) for region in ("face", "eyes"))
    return {
        "highlights": max(_level(face, 0.995), _level(eyes, 0.97)),
        "eye_whites": _level(eyes, 0.9),
        "crushed_share": face[: _BLACK_UP_TO + 1].sum(),
        "clipped_share": face[_BRIGHT_FROM:].sum(),
        "clipped_eyes": eyes[_BRIGHT_FROM:].sum(),
        "shadows": _level(face, 0.005),
    }


def _histogram(grey: Pixels, mask: Pixels) -> Floats:
    counts = np.bincount(grey[mask > 0], minlength=len(_LEVELS))
    shares: Floats = counts / max(counts.sum(), 1)
    return shares


def _level(histogram: Floats, share: float) -> float:
    return float(np.argmax(histogram.cumsum() >= share))


def _colour_distance(colour: Floats) -> float:
    chroma = cv2.cvtColor(colour[None, None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0, 0, 1:]
    return math.hypot(*(chroma - chroma.clip(_SKIN_LOW, _SKIN_HIGH)))
