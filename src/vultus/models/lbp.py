"""Local binary patterns (Ojala, Pietikäinen and Mäenpää, 2002) and their histograms in cells."""

import numpy as np

from vultus.arrays import Floats, Integers, Pixels

# Row and column steps to the eight neighbours, clockwise.
_NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
_IS_UNIFORM = np.array([(bits ^ (bits >> 1 | bits << 7 & 255)).bit_count() <= 2 for bits in range(256)])
# The 58 patterns that change at most twice round the circle have a code each; the rest share the last.
CODES = 59
_CODE_OF = np.where(_IS_UNIFORM, np.cumsum(_IS_UNIFORM) - 1, CODES - 1).astype(np.uint8)


def lbp_codes(grey: Pixels | Floats, *, radius: int = 1) -> Integers:
    """Return the code, 0-58, of each pixel of (..., height, width) pictures but a border of `radius`."""
    height, width = (side - 2 * radius for side in grey.shape[-2:])

    def shifted(down: int, across: int) -> Pixels:
        top, left = radius * (1 + down), radius * (1 + across)
        return grey[..., top : top + height, left : left + width]

    centre = shifted(0, 0)
    bits = np.zeros(centre.shape, np.uint8)
    for step in _NEIGHBOURS:
        bits += bits
        bits += shifted(*step) >= centre
    return _CODE_OF.take(bits)


def cell_histograms(codes: Integers, grid: tuple[int, int]) -> Floats:
    """Cut (..., height, width) codes into a (rows, columns) grid and return (..., cells, 59) shares.

    Cells run row by row, and each one's shares add up to 1.
    """
    *pictures, height, width = codes.shape
    rows, columns = grid
    cell = (np.arange(height) * rows // height)[:, None] * columns + np.arange(width) * columns // width
    count = codes.size // (height * width)
    first_cell = np.arange(count).reshape(*pictures, 1, 1) * (rows * columns)
    counts = np.bincount(((first_cell + cell) * CODES + codes).ravel(), minlength=count * rows * columns * CODES)
    shares: Floats = counts.reshape(*pictures, rows * columns, CODES).astype(np.float32)
    shares /= np.bincount(cell.ravel())[:, None]
    return shares
