"""Made-up masks, sunglasses, hands and other things in front of an aligned face, with where they lie."""

from collections.abc import Callable

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.face.geometry import placing
from vultus.models.roles import ALIGNED_LANDMARKS, ALIGNED_SIDE

_SIZE = (ALIGNED_SIDE, ALIGNED_SIDE)
_MIDDLE = np.array([56.0, 66.0])
_UNCOVERED_SHARE = 0.3


def occluded(aligned: Pixels, scenery: Pixels, random: np.random.Generator) -> tuple[Pixels, Pixels]:
    """Return a face, usually with something in front of it, and that thing's 0-255 mask.

    `scenery` is any other picture; its corners lend their texture. Light, focus and placing vary either way.
    """
    mask: Pixels = np.zeros(_SIZE, np.uint8)
    picture = aligned
    if random.random() > _UNCOVERED_SHARE:
        shape = _SHAPES[random.integers(len(_SHAPES))]
        shape(mask, random)
        dark = shape is _sunglasses
        cover = _lenses(aligned, random) if dark else _surface(aligned, scenery, random)
        # A hard edge would give every made-up occluder away.
        share = cv2.GaussianBlur(mask, (0, 0), random.uniform(0.3, 1.8)) / np.float32(255)
        picture = cv2.blendLinear(cover, aligned, share, 1 - share)
    # A covered face's landmarks are less sure.
    slack = 2.5 if mask.any() and random.random() < 0.5 else 1.0
    # Beyond the photo's edge nothing can be seen either.
    mask = cv2.max(mask, cv2.erode(cv2.inRange(aligned, np.zeros(3), np.zeros(3)), np.ones((3, 3), np.uint8)))
    x, y = _MIDDLE + random.normal(0, 2 * slack, 2)
    view = placing(_MIDDLE, (x, y), scale=random.lognormal(0, 0.05 * slack), degrees=random.normal(0, 3 * slack))
    if random.random() < 0.5:
        picture, mask = cv2.flip(picture, 1), cv2.flip(mask, 1)
    picture, mask = (cv2.warpAffine(part, view, _SIZE, borderMode=cv2.BORDER_REPLICATE) for part in (picture, mask))
    return _relit(picture, random), mask


def _relit(picture: Pixels, random: np.random.Generator) -> Pixels:
    if random.random() < 0.15:
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.5, 2.5))
    gain = random.lognormal(-0.1, 0.6 if random.random() < 0.3 else 0.15)
    return cv2.convertScaleAbs(picture, alpha=gain)


def _surface(aligned: Pixels, scenery: Pixels, random: np.random.Generator) -> Pixels:
    kind = random.random()
    if kind < 0.28:
        side = int(random.integers(12, 26))
        left = random.choice([0, ALIGNED_SIDE - side])
        top = random.integers(ALIGNED_SIDE - side)
        tile = scenery[top : top + side, left : left + side]
        reach = round(ALIGNED_SIDE / random.uniform(1, 3))
        cloth = cv2.copyMakeBorder(tile, 0, reach, 0, reach, cv2.BORDER_REFLECT)
        return cv2.resize(cloth, _SIZE)
    colour: Floats
    if kind < 0.46:
        colour = aligned[62:78, 30:82].mean(axis=(0, 1)) * random.uniform(0.75, 1.3)
    elif kind < 0.62:
        # A grey as bright as the face, which stands out by neither colour nor level.
        colour = np.full(3, aligned[28:104, 24:88].mean() * random.uniform(0.9, 1.1))
    elif kind < 0.8:
        colour = np.full(3, random.choice([0, 255, random.uniform(0, 255)]))
    else:
        colour = random.uniform(20, 235) + random.normal(0, 35, 3)
    folds = cv2.resize(
        random.standard_normal(random.integers(2, 14, 2), np.float32), _SIZE, interpolation=cv2.INTER_CUBIC
    )
    shading = 1 + folds * random.choice([0, 0.04, 0.12])
    grain = random.standard_normal((*_SIZE, 3), np.float32) * random.uniform(3, 50) if random.random() < 0.1 else 0
    surface: Pixels = np.clip(shading[..., None] * colour + grain, 0, 255).astype(np.uint8)
    return surface


def _lenses(aligned: Pixels, random: np.random.Generator) -> Pixels:
    glint = cv2.resize(random.exponential(random.uniform(2, 25), (20, 20)), _SIZE, interpolation=cv2.INTER_CUBIC)
    tint = random.uniform(0, 0.4) * random.uniform(0.6, 1, 3)
    lenses: Pixels = np.clip(aligned * tint + glint[..., None] + random.uniform(0, 20, 3), 0, 255)
    return lenses.astype(np.uint8)


def _sunglasses(mask: Pixels, random: np.random.Generator) -> None:
    extent = random.uniform((24, 14), (37, 29))
    drop = random.uniform(0, 4)
    for x, y in ALIGNED_LANDMARKS[:2]:
        cv2.ellipse(mask, ((x, y + drop), extent.tolist(), 0), 255, cv2.FILLED)
    cv2.line(mask, (16, 47), (96, 47), 255, int(random.integers(1, 5)))


def _face_mask(mask: Pixels, random: np.random.Generator) -> None:
    top = random.uniform(58, 80)
    outline = np.array([(56, top), (96, top + 10), (90, 104), (56, 124), (22, 104), (16, top + 10)])
    cv2.fillPoly(mask, [(outline + random.normal(0, 2.5, outline.shape)).astype(np.int32)], 255)


def _side(mask: Pixels, random: np.random.Generator) -> None:
    """Cover everything beyond a line, which most often is level or upright."""
    degrees = 90 * random.integers(4) + random.normal(0, random.choice([3, 30]))
    direction = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    centre = _MIDDLE + direction * (100 + random.uniform(-8, 25))
    cv2.fillPoly(mask, [cv2.boxPoints((centre.tolist(), (200, 300), degrees)).astype(np.int32)], 255)


def _object(mask: Pixels, random: np.random.Generator) -> None:
    centre = _MIDDLE + random.normal(0, (16, 20))
    box = (centre.tolist(), random.uniform(18, 85, 2).tolist(), random.normal(0, random.choice([3, 60])))
    if random.random() < 0.5:
        cv2.ellipse(mask, box, 255, cv2.FILLED)
    else:
        cv2.fillPoly(mask, [cv2.boxPoints(box).astype(np.int32)], 255)


def _hand(mask: Pixels, random: np.random.Generator) -> None:
    reach = random.uniform(35, 55) * np.exp(1j * random.uniform(np.pi, 2 * np.pi))
    palm = complex(*(_MIDDLE + random.normal((0, 8), 14))) - reach * 0.7
    cv2.circle(mask, (round(palm.real), round(palm.imag)), 21, 255, cv2.FILLED)
    for finger in (-1.5, -0.5, 0.5, 1.5):
        root = palm + 10j * finger * reach / abs(reach)
        tip = root + reach * np.exp(1j * finger * random.uniform(0, 0.12))
        cv2.line(mask, (round(root.real), round(root.imag)), (round(tip.real), round(tip.imag)), 255, 9)


_SHAPES: tuple[Callable[[Pixels, np.random.Generator], None], ...] = (
    _sunglasses,
    _face_mask,
    _side,
    _side,
    _object,
    _object,
    _hand,
)
