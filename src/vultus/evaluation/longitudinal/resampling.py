"""One study's bootstrap: its size and seed, its progress, and intervals from its samples."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vultus.arrays import Floats
from vultus.evaluation.longitudinal.mixed import Estimates, MixedFit
from vultus.progress import Progress, silent

Interval: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class Resampling:
    samples: int = 1000
    seed: int = 0
    progress: Progress = silent

    def run(self, fit: MixedFit, step: str) -> Estimates | None:
        """Return the samples' estimates, or None where there are none to be had."""
        if not self.samples or not fit.converged:
            return None
        draws = fit.bootstrap(
            self.samples, seed=self.seed, advance=lambda done: self.progress(step, done, self.samples)
        )
        return draws if len(draws.fixed) else None


def interval(values: Floats) -> Interval:
    """Return the central 95% of the samples. Its ends are samples themselves, so they may be infinite."""
    return float(np.quantile(values, 0.025, method="lower")), float(np.quantile(values, 0.975, method="higher"))
