"""Error rates of one comparison and of a whole search."""

import math

import numpy as np

from vultus.arrays import Floats
from vultus.errors import InputError

DEFAULT_FMR = 1e-4
DEFAULT_FPIR = 0.01
# No calibration can vouch for a rarer rate, and in words a longer number would only impress.
RAREST = 1e-6
UNCALIBRATED = "this pack has no calibration, so there is no decision; run `vultus calibrate` on your own people"


def checked_rate(rate: float, option: str) -> float:
    if not 0 < rate < 1:
        raise InputError(f"--{option} is a share between 0 and 1, such as 0.001, not {rate:g}")
    return rate


def fpir_of(fmr: Floats, subjects: int) -> Floats:
    """Return the chance that at least one of `subjects` strangers scores this high."""
    return np.asarray(-np.expm1(subjects * np.log1p(-np.minimum(fmr, 1 - 1e-12, dtype=float))))


def fmr_for(fpir: float, subjects: int) -> float:
    """Return the false-match rate that keeps a search of `subjects` to `fpir`."""
    return -math.expm1(math.log1p(-fpir) / max(subjects, 1))


def one_in(rate: float) -> str:
    """Return a rate in round words, such as "1 in 5,000"."""
    if rate < RAREST:
        return "fewer than 1 in a million"
    return "over 1 in 2" if rate > 0.5 else f"1 in {float(f'{1 / rate:.2g}'):,.0f}"
