"""The scores of all pairs, counted in narrow bins instead of being written down."""

from dataclasses import dataclass

import cv2
import numpy as np

from vultus.arrays import Floats, Integers
from vultus.gallery.all_pairs import Population, tiles

# A power of two, so that a float32 score falls on the same side of every edge however it is worked out.
BIN_WIDTH = 2.0**-14


@dataclass(frozen=True, slots=True)
class Bins:
    lowest: float
    count: int

    @staticmethod
    def covering(terms: Floats) -> "Bins":
        low, high = np.floor(-1.01 - terms.max()), np.ceil(1.01 - terms.min())
        return Bins(float(low), int((high - low) / BIN_WIDTH))

    @property
    def edges(self) -> Floats:
        return self.lowest + BIN_WIDTH * np.arange(self.count + 1)

    def histogram(self, scores: Floats) -> Integers:
        """OpenCV counts several times as fast as NumPy. Its float32 counts are exact up to 2²⁴ scores."""
        if not scores.size:
            return np.zeros(self.count, np.int64)
        span = [self.lowest, self.lowest + self.count * BIN_WIDTH]
        return cv2.calcHist([scores.reshape(1, -1)], [0], None, [self.count], span).ravel().astype(np.int64)


def count_scores(task: tuple[Population, Population | None, Bins]) -> Integers:
    """Return the (2, bins) counts of mated and non-mated scores between two blocks, or within one."""
    one, other, bins = task
    same, other = other is None, other or one
    # With the terms as two more columns, one product gives the scores.
    left = np.column_stack([one.templates.vectors, -one.templates.terms / 2, np.ones(len(one), np.float32)])
    right = np.column_stack([other.templates.vectors, np.ones(len(other), np.float32), -other.templates.terms / 2])
    counts = np.zeros((2, bins.count), np.int64)
    for rows, columns in tiles(len(one), len(other), same=same):
        scores = left[rows] @ right[columns].T
        theirs, others = one.subject_ids[rows], other.subject_ids[columns]
        if theirs.max() < others.min():
            counts[1] += bins.histogram(scores)
            continue
        mated = theirs[:, None] == others
        counted = np.triu(np.ones_like(mated), 1) if same and rows == columns else True
        counts[0] += bins.histogram(scores[mated & counted])
        counts[1] += bins.histogram(scores[~mated & counted])
    return counts
