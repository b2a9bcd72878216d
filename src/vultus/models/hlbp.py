"""The `classic` recogniser: hierarchical local binary patterns (Mahalingam and Kambhamettu, 2012)."""

from collections.abc import Sequence

import cv2
import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.models.lbp import CODES, cell_histograms, lbp_codes

# Forehead to chin, and cheek to cheek, of an aligned face.
_FACE = np.s_[8:112, 8:104]
# Blocks a side at each level of a Gaussian pyramid, the finest first.
_GRIDS = (6, 4, 2)
_BLOCKS = sum(side * side for side in _GRIDS)


def block_histograms(aligned: Pixels, grids: Sequence[int] = _GRIDS) -> Floats:
    """Return (blocks, 59) LBP histograms of an aligned face, in `grids` blocks a side at each level."""
    # Sixteen bits keep what smoothing leaves of faint texture, and integers give every processor one answer.
    level: Pixels = cv2.cvtColor(aligned[_FACE], cv2.COLOR_RGB2GRAY).astype(np.uint16) << 8
    histograms = []
    for side in grids:
        # Unsmoothed, the codes of even skin would be those of the camera's noise.
        histograms.append(cell_histograms(lbp_codes(cv2.GaussianBlur(level, (3, 3), 0)), (side, side)))
        level = cv2.pyrDown(level)
    return np.concatenate(histograms)


class Hlbp:
    """Square roots of the histograms, whose inner product is the blocks' mean Bhattacharyya coefficient."""

    fingerprint = f"hlbp 104x96 {_GRIDS}"
    dimension = _BLOCKS * CODES
    gains_from_mirror = False

    def load(self) -> None:
        """There is no model to load."""

    def finds_hard(self, embedding: Floats) -> bool:
        return False

    def embed_with_traits(self, aligned: Pixels) -> tuple[Floats, None]:
        return self.embed(aligned), None

    def embed(self, aligned: Pixels) -> Floats:
        return np.asarray(np.sqrt(block_histograms(aligned).ravel() / np.float32(_BLOCKS)))
