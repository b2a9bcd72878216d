"""What a score stands for: a false-match rate and a likelihood ratio."""

import math
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Floats


@dataclass(frozen=True, slots=True, eq=False)
class Tail:
    """A table over rising `scores`, in which `log10_fmr` falls and `log10_lr` never does.

    Rates under `least_measured` come from a model. `deviation` is the spread of impostors' scores at their top.
    """

    scores: Floats
    log10_fmr: Floats
    log10_lr: Floats
    least_measured: float
    deviation: float

    def fmr(self, scores: Floats | float) -> Floats:
        return np.asarray(np.exp(math.log(10) * np.interp(scores, self.scores, self.log10_fmr)))

    def threshold(self, fmr: float) -> float:
        """Return the score whose rate is `fmr`; infinity for a rate below any in the table."""
        wanted = -math.log10(fmr) if fmr > 0 else math.inf
        return float(np.interp(wanted, -self.log10_fmr, self.scores, right=math.inf))

    def likelihood(self, scores: Floats | float) -> Floats:
        return np.asarray(np.interp(scores, self.scores, self.log10_lr))
