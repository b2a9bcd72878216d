"""Matching any view against mugshots by semantic parts: patches that lie on each subject's 3D shape."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from vultus.arrays import Flags, Floats, Integers, Pixels
from vultus.face.average import NOSE_APEX, AverageFace
from vultus.face.mesh import LIPS, NOSE_ROOT, RIGHT_BROW, RIGHT_EYE
from vultus.face.record import FRONTAL_WITHIN
from vultus.face.rendering import sample
from vultus.face.shape import Shot, build_shape
from vultus.face.surface import facing, rasterise
from vultus.models.lbp import CODES, lbp_codes

CELL = 5
LBP_RADIUS = 2
# The paper's δ, which there is 8: with a lead of this much, the ranking of the view nearer to the probe's is
# believed. Larger values only did worse on the people kept for fitting.
CONFIDENT_GAP = 0.1
# The points that a part is centred on, its height and width, and whether it lies against the midline.
# These are the subject's right; the left are their mirror images.
_PARTS = (
    (RIGHT_BROW, 20, 50, False),
    (RIGHT_EYE, 40, 45, False),
    ([NOSE_ROOT], 55, 50, True),
    ([NOSE_APEX], 60, 50, True),
    (LIPS, 55, 50, True),
)
_VISIBLE_FROM = 0.3
_LEAST_SHARED_CELLS = 40
# Of a subject's faces, only so many frontal or turned ones, and as many profiles, are compared.
_MOST_VIEWS = 4


@dataclass(frozen=True, slots=True, eq=False)
class _Template:
    counts: Integers
    visible: Flags
    profile: bool


@dataclass(frozen=True, slots=True, eq=False)
class EnrolledParts:
    """A subject's `shape`, the 3D place of each pixel of the parts on it, and each mugshot's histograms."""

    shape: Floats = field(repr=False)
    surface: Floats = field(repr=False)
    templates: tuple[_Template, ...] = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class PartsRanking:
    """Each subject's chi-square distance to the probe by their `frontal` photos and by their `profile`s.

    A distance is NaN where there is no such photo that shows what the probe does. `believed` names the
    ranking that the confidence rule chose.
    """

    frontal: Floats
    profile: Floats
    believed: str

    @property
    def scores(self) -> Floats:
        """Higher is more alike. A subject without the believed view is scored by the other."""
        first, second = (self.frontal, self.profile)[:: 1 if self.believed == "frontal" else -1]
        return -np.where(np.isnan(first), second, first)


class PartsMatcher:
    """Threads may share it."""

    def __init__(self, average: AverageFace) -> None:
        self._average = average
        boxes = []
        for points, height, width, on_midline in _PARTS:
            across, down, _ = average.points[points].mean(axis=0)
            left, top = -width if on_midline else round(across - width / 2), round(down - height / 2)
            boxes += [(left, top, width, height), (-left - width, top, width, height)]
        cells = np.array(
            [
                (x, y)
                for left, top, width, height in boxes
                for y in range(top, top + height, CELL)
                for x in range(left, left + width, CELL)
            ]
        )
        # All parts are cut from one picture of the face, which has a border for the patterns' neighbours.
        low = cells.min(axis=0)
        width, height = (cells.max(axis=0) + CELL - low).tolist()
        size = (width + 2 * LBP_RADIUS, height + 2 * LBP_RADIUS)
        self._raster = rasterise(average.points - (*(low - LBP_RADIUS + 0.5), 0), average.triangles, size)
        within_cell = (np.arange(CELL)[:, None] * width + np.arange(CELL)).ravel()
        self._pixels_of_cells = ((cells - low) @ (1, width))[:, None] + within_cell
        # Each cell has histogram bins of its own.
        self._first_bins = CODES * np.arange(len(cells))[:, None]
        self._cells_a_part = len(cells) / len(boxes)

    def enrol(self, shots: Sequence[Shot]) -> EnrolledParts:
        """Build one subject's shape, and describe the parts that each of their photos shows."""
        shots = sorted(shots, key=lambda shot: abs(shot.yaw))
        profiles = [shot for shot in shots if shot.mesh is None]
        shots = shots[: len(shots) - len(profiles)][:_MOST_VIEWS] + profiles[:_MOST_VIEWS]
        shape = build_shape(shots, self._average)
        templates = []
        for shot in shots:
            places = shot.places(shape)
            bins = _bins(_grey(shot), self._raster.spread(places[:, :2]), self._pixels_of_cells, self._first_bins)
            counts = np.bincount(bins.ravel(), minlength=len(bins) * CODES).astype(np.uint8)
            templates.append(_Template(counts, self._visible(places), shot.mesh is None))
        return EnrolledParts(shape, self._raster.spread(shape), tuple(templates))

    def rank(
        self, probe: Shot, subjects: Sequence[EnrolledParts | None], *, gap: float = CONFIDENT_GAP
    ) -> PartsRanking:
        """Project each subject's parts into the probe, and compare those that both pictures show."""
        grey = _grey(probe)
        cells = np.flatnonzero(self._visible(probe.places(self._average.points)))
        pixels, first_bins = self._pixels_of_cells[cells], self._first_bins[cells]
        frontal_probe = abs(probe.yaw) <= FRONTAL_WITHIN
        distances = np.full((2, len(subjects)), np.nan)
        for position, subject in enumerate(subjects):
            if subject is None:
                continue
            places: Pixels = cv2.transform(subject.surface, probe.camera(subject.shape)[:, :2].T)
            bins = _bins(grey, places, pixels, first_bins)
            own = np.bincount(bins.ravel()).astype(np.float32).take(bins)
            for template in subject.templates:
                shared = template.visible[cells]
                if not (frontal_probe and template.profile) and shared.sum() >= _LEAST_SHARED_CELLS:
                    distance = self._cells_a_part * chi_square(own[shared], template.counts.take(bins[shared]))
                    at = (int(template.profile), position)
                    distances[at] = np.fmin(distances[at], distance)
        nearer = int(probe.mesh is None)
        lead, other_lead = _lead(distances[nearer]), _lead(distances[1 - nearer])
        trusted = frontal_probe or lead >= min(gap, other_lead)
        return PartsRanking(distances[0], distances[1], ("frontal", "profile")[nearer if trusted else 1 - nearer])

    def _visible(self, places: Floats) -> Flags:
        square = self._raster.spread(facing(places, self._average.triangles)[:, None])
        inner = square[LBP_RADIUS:-LBP_RADIUS, LBP_RADIUS:-LBP_RADIUS]
        visible: Flags = inner.take(self._pixels_of_cells).mean(axis=1) >= _VISIBLE_FROM
        return visible


def chi_square(own: Floats, others: Integers) -> float:
    """Return the mean chi-square distance of cells' normalised histograms, from 0 to 2.

    For each (cell, pixel) of one picture, `own` and `others` are the two pictures' counts in that pixel's bin.
    As Σ (a - b)² / (a + b) = 2 - 4 Σ ab / (a + b), bins that the one picture leaves empty need no visit.
    """
    return 2 - 4 * float((others / (own + others)).mean())


def _bins(grey: Pixels, places: Floats, pixels: Integers, first_bins: Integers) -> Integers:
    """Return the histogram bins that cells' (cells, 25) `pixels` fall in, with the parts laid at `places`."""
    return lbp_codes(sample(grey, places), radius=LBP_RADIUS).take(pixels) + first_bins


def _lead(distances: Floats) -> float:
    """Return the gap between a ranking's first two; -1 if it has no first."""
    known = np.sort(distances[~np.isnan(distances)])
    return float(known[1] - known[0]) if len(known) > 1 else len(known) - 1.0


def _grey(shot: Shot) -> Pixels:
    # Smoothing keeps noise and JPEG blocks from deciding the patterns of flat skin.
    return cv2.GaussianBlur(cv2.cvtColor(shot.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 0.7)
