"""Which parts of an aligned face are hidden, by a small network fitted to made-up occluders."""

from pathlib import Path

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.errors import InputError
from vultus.face.describing import align
from vultus.face.geometry import similarity
from vultus.models.roles import ALIGNED_LANDMARKS, ALIGNED_SIDE
from vultus.models.runtime import Network
from vultus.quality.portrait import Portrait, Region, mask_of

SHIPPED = Path(__file__).with_name("occlusion.onnx")
INPUT_SIDE = 56
OUTPUT_SIDE = 14


def network_input(aligned: Pixels) -> Floats:
    """Return (3, 56, 56) planes, scaled by the picture's own brightness so that a dark face is not a hidden one."""
    small = cv2.resize(aligned, (INPUT_SIDE, INPUT_SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    middle = small[14:52, 12:44]
    return np.ascontiguousarray(((small - middle.mean()) / (middle.std() + 10)).transpose(2, 0, 1))


def eye_light(aligned: Pixels) -> float:
    """Return the brightness round the lighter eye as a share of the cheeks'. Dark lenses and peaks lower it."""
    brightest = aligned[46:82, 30:82].max(axis=2)
    eye = max(np.percentile(part, 75) for part in (brightest[:15, :18], brightest[:15, -18:]))
    return float((eye + 1) / (np.median(brightest[22:]) + 1))


class OcclusionModel:
    """Loads on first use. Threads may share it."""

    def __init__(self, path: Path = SHIPPED) -> None:
        self._path = path
        self._network = Network(lambda: path, shape=(1, 3, INPUT_SIDE, INPUT_SIDE))

    def hidden(self, aligned: Pixels) -> Pixels:
        """Return a 112 × 112 mask that is 1 where something covers the face."""
        logits = self._network(network_input(aligned)[None])[0]
        if logits.size != OUTPUT_SIDE**2:
            raise InputError(f"{self._path}: not a network made by `vultus train occlusion`")
        return np.asarray(cv2.resize(logits.reshape(OUTPUT_SIDE, -1), (ALIGNED_SIDE, ALIGNED_SIDE)) > 0, np.uint8)


def occlusion_measures(portrait: Portrait, landmarks: Floats, model: OcclusionModel) -> dict[str, float]:
    """Return the hidden share of the face, of the mouth, and of the more hidden eye."""
    aligned = align(portrait.pixels, landmarks)
    hidden = model.hidden(aligned)
    transform = similarity(landmarks, ALIGNED_LANDMARKS)

    def share(region: Region) -> float:
        return cv2.mean(hidden, mask_of(region, transform, hidden.shape))[0]

    return {
        "eyes_hidden": max(share([eye]) for eye in portrait.regions["eyes"]),
        "eye_light": eye_light(aligned),
        "mouth_hidden": share(portrait.regions["mouth"]),
        "face_hidden": share(portrait.regions["face"]),
    }
