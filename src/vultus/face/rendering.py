"""Pictures of a shape, painted from the person's views: the pose-corrected face and its quality."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from vultus.arrays import Flags, Floats, Pixels
from vultus.face.average import AverageFace, five_points, unrolled
from vultus.face.mesh import OUTLINE
from vultus.face.shape import Shot
from vultus.face.surface import Raster, facing, normals, rasterise, turned
from vultus.output import NOT_IN_JSON

# A corrected view's width and height, and where it has the point between the eyes.
VIEW_SIZE = (288, 320)
VIEW_ORIGIN = np.array([143.5, 118.0, 0.0])
BACKDROP = 170
_TINT = (0, 110, 255)
_TEXTURE_ZOOM = 1.5
_MARGIN = 5
_INSET = 0.05
_SAME_YAW, _NEAR_YAW = 15, 25
# Between these shares of the detail that a frontal photo would have, the mirrored side gives way to the real one.
_SEEN = (0.35, 0.75)
# Views are blended over this many of the shape's units, and their lighting over more.
_SEAM, _LIGHTING = 3.0, 14.0
# A view turns about a point this far behind the eyes.
_PIVOT = np.array([0.0, 0.0, 40.0])


@dataclass(frozen=True, slots=True, eq=False)
class Rendering:
    """A picture of the face, with its five `landmarks`.

    `mirrored` is the share of it that no view showed, and that was copied from the face's other side;
    `copied` says, from 0 to 1, how far each pixel was.
    """

    pixels: Pixels = field(repr=False, metadata=NOT_IN_JSON)
    landmarks: Floats = field(repr=False, metadata=NOT_IN_JSON)
    mirrored: float
    copied: Floats = field(repr=False, metadata=NOT_IN_JSON)

    def marked(self) -> Pixels:
        """Return the picture with what was copied tinted blue, since a mole or scar there is not real."""
        return _bytes(self.pixels + 0.5 * self.copied[..., None] * (np.array(_TINT) - self.pixels))


def render(shape: Floats, shots: Sequence[Shot], average: AverageFace, *, yaw: float = 0.0) -> Rendering:
    """Draw a shape turned by `yaw` degrees on a plain backdrop, from shots given best first."""
    places = (shape - _PIVOT) @ turned(yaw) + VIEW_ORIGIN
    raster = rasterise(places, average.triangles, VIEW_SIZE, margin=_MARGIN)
    painted, copied = _painted(raster, shape, shots, average, yaw=yaw)
    opacity = (cv2.GaussianBlur(raster.covered.astype(np.float32), (0, 0), 1.5) * 2 - 1).clip(0, 1)[..., None]
    pixels = _bytes(BACKDROP + opacity * (painted - BACKDROP))
    return Rendering(pixels, five_points(places)[:, :2], float(copied[raster.covered].mean()), copied * raster.covered)


def texture(shape: Floats, shots: Sequence[Shot], average: AverageFace) -> tuple[Pixels, Floats]:
    """Return the skin unrolled into one picture, and each point's (468, 2) place in it, from 0 to 1."""
    flat = unrolled(shape) * _TEXTURE_ZOOM
    flat -= flat.min(axis=0) - 2 * _MARGIN
    width, height = (flat.max(axis=0).astype(int) + 2 * _MARGIN).tolist()
    raster = rasterise(np.column_stack([flat, shape[:, 2]]), average.triangles, (width, height), margin=_MARGIN)
    painted, _ = _painted(raster, shape, shots, average, zoom=_TEXTURE_ZOOM)
    painted[~raster.shares.any(axis=-1)] = painted[raster.covered].mean(axis=0)
    return _bytes(painted), (flat + 0.5) / (width, height)


def ssim_quality(frontal: Rendering, average: AverageFace) -> float:
    """Return the structural similarity, up to 1, of a corrected view to the average frontal face."""
    from skimage.metrics import structural_similarity

    return float(structural_similarity(inner_face(frontal), average.picture, data_range=255))


def inner_face(frontal: Rendering) -> Pixels:
    """Return brows to mouth in grey, at half size: the part of a corrected view that never shows the backdrop."""
    left, top = (VIEW_ORIGIN[:2] - (63.5, 40)).astype(int)
    grey = cv2.cvtColor(frontal.pixels[top : top + 160, left : left + 128], cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (64, 80), interpolation=cv2.INTER_AREA)


def sample(pixels: Pixels, places: Floats, *, interpolation: int = cv2.INTER_LINEAR) -> Pixels:
    """Return the picture's values at (height, width, 2) places."""
    return cv2.remap(pixels, np.ascontiguousarray(places), None, interpolation, borderMode=cv2.BORDER_REPLICATE)


def _painted(
    raster: Raster, shape: Floats, shots: Sequence[Shot], average: AverageFace, *, yaw: float = 0.0, zoom: float = 1.0
) -> tuple[Floats, Floats]:
    """Return the raster's colours, each from the view that shows it best, and how far each is mirrored."""
    head_on = np.maximum(-normals(shape, average.triangles)[:, 2], 0.25)
    inside = np.asarray(raster.shares.any(axis=-1))
    layers, weights, seen = [], [], []
    for position, shot in enumerate(shots):
        places = shot.places(shape)
        square = facing(places, average.triangles)
        # A mesh's outline strays onto the background.
        places = places.copy()
        places[OUTLINE] += _INSET * (places.mean(axis=0) - places[OUTLINE])
        # A view from near the wanted side goes first. A profile, laid on by three landmarks, goes last.
        trust = (0.01 if shot.mesh is None else 1) / (1 + ((shot.yaw - yaw) / _NEAR_YAW) ** 2) ** 2
        # Averaging views from one angle would only blur the best of them.
        trust *= 0.1 ** sum(abs(shot.yaw - earlier.yaw) < _SAME_YAW for earlier in shots[:position])
        values = np.column_stack([places[:, :2], square, square / head_on])
        for side in (values, values[average.mirror]):
            at = raster.spread(side)
            layers.append(sample(shot.pixels, at[..., :2], interpolation=cv2.INTER_CUBIC).astype(np.float32))
            squarely, detail = cv2.split(_blurred(at[..., 2:], inside, _SEAM * zoom))
            seen.append(np.interp(detail, _SEEN, (0, 1)).astype(np.float32))
            weights.append(trust * (seen[-1] + 1e-3) * (squarely + 0.02) ** 3)
    real, mirrored = (_blend(layers[side::2], weights[side::2], inside, zoom) for side in (0, 1))
    # The mirror image fills in only what it shows better than any real view does.
    filled = (np.max(seen[1::2], axis=0) - np.max(seen[::2], axis=0)).clip(0, 1)
    return _blend([real, mirrored], [1 - filled, filled], inside, zoom), filled


def _blend(layers: Sequence[Floats], weights: Sequence[Floats], inside: Flags, zoom: float) -> Floats:
    """Mix pictures so that detail changes over sharply, which keeps it crisp, and lighting gently."""
    if len(layers) == 1:
        return layers[0]
    total = np.sum(weights, axis=0) + 1e-12
    detail, lighting = np.zeros_like(layers[0]), np.zeros_like(layers[0])
    for layer, weight in zip(layers, weights, strict=True):
        share = (weight / total)[..., None]
        # Only what a view really shows says how it is lit.
        light = _blurred(layer, inside * (share[..., 0] + 1e-3), _LIGHTING * zoom)
        detail += share * (layer - light)
        lighting += _blurred(share, inside, _LIGHTING * zoom) * light
    return detail + lighting


def _blurred(values: Floats, weights: Floats | Flags, sigma: float) -> Floats:
    """Return the weighted mean round each pixel of (height, width, k) values."""
    weights = weights.astype(np.float32)[..., None]
    side = 2 * round(2.4 * sigma) + 1
    summed = cv2.stackBlur(np.concatenate([values * weights, weights], axis=2), (side, side))
    blurred: Floats = summed[..., :-1] / np.maximum(summed[..., -1:], 1e-6)
    return blurred


def _bytes(colours: Floats) -> Pixels:
    return np.rint(colours).clip(0, 255).astype(np.uint8)
