"""One named fault at a time, for testing the ID-photo checks. None of these was used to train anything."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from vultus.arrays import Pixels
from vultus.media.photo import encode_jpeg


@dataclass(frozen=True)
class Fault:
    """`spoil` takes a London photo (450 px, with the nose near the middle); `check` should then fail."""

    name: str
    check: str
    spoil: Callable[[Pixels], Pixels]
    jpeg_quality: int = 90

    def file(self, pixels: Pixels) -> bytes:
        return encode_jpeg(self.spoil(pixels), quality=self.jpeg_quality)


def passport_crop(pixels: Pixels, landmarks: np.ndarray, height: int = 1134) -> Pixels:
    """Frame a face as a photographer would, at 35 × 45; the default height makes one megapixel."""
    eyes, mouth = landmarks[:2].mean(axis=0), landmarks[3:].mean(axis=0)
    scale = height / (4.45 * np.hypot(*(mouth - eyes)))
    width = round(height * 35 / 45)
    transform = np.array([[scale, 0, width / 2 - scale * eyes[0]], [0, scale, 0.45 * height - scale * eyes[1]]])
    return cv2.warpAffine(pixels, transform, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _gain(factor: float, lift: float = 0) -> Callable[[Pixels], Pixels]:
    return lambda pixels: cv2.convertScaleAbs(pixels, alpha=factor, beta=lift)


def _gamma(power: float) -> Callable[[Pixels], Pixels]:
    return lambda pixels: cv2.LUT(pixels, np.rint(255 * np.linspace(0, 1, 256) ** power).astype(np.uint8))


def _cover(top_left: tuple[int, int], bottom_right: tuple[int, int], colour: tuple[int, int, int]):
    return lambda pixels: cv2.rectangle(pixels.copy(), top_left, bottom_right, colour, cv2.FILLED)


FAULTS = (
    Fault("Blurred, sigma 2 px", "sharpness", lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2)),
    Fault("Blurred, sigma 4 px", "sharpness", lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 4)),
    Fault("Shaken, 9 px across", "sharpness", lambda pixels: cv2.blur(pixels, (9, 1))),
    Fault("Darkened to 50%", "underexposure", _gain(0.5)),
    Fault("Darkened to 25%", "underexposure", _gain(0.25)),
    Fault("Darkened by a gamma of 3", "underexposure", _gamma(3)),
    Fault("Brightened to 200%", "overexposure", _gain(2)),
    Fault("Brightened by 100 levels", "overexposure", _gain(1, 100)),
    Fault(
        "Shrunk to a third", "resolution", lambda pixels: cv2.resize(pixels, (150, 150), interpolation=cv2.INTER_AREA)
    ),
    Fault("JPEG quality 15", "compression", lambda pixels: pixels, 15),
    Fault("JPEG quality 5", "compression", lambda pixels: pixels, 5),
    Fault("Lower half covered, blue", "occlusion", _cover((140, 238), (310, 350), (120, 170, 210))),
    Fault("Left half covered, black", "occlusion", _cover((0, 0), (225, 450), (0, 0, 0))),
    Fault("Right half covered, skin colour", "occlusion", _cover((225, 110), (320, 340), (200, 150, 125))),
    Fault("Upper half covered, grey", "occlusion", _cover((140, 110), (310, 228), (128, 128, 128))),
)
