"""How alike two faces of one clip are, on a scale that means the same for every pack."""

from dataclasses import dataclass

from vultus.arrays import Floats
from vultus.matching.calibration import Calibration

# Strangers before one camera, in one light, score far higher than strangers at large: hence so low a rate.
_PLAUSIBLE_FMR, _CERTAIN_FMR = 1e-2, 1e-8
# What stands in for those rates where a pack has no calibration.
_PLAUSIBLE_COSINE, _CERTAIN_COSINE = 0.3, 0.6


@dataclass(frozen=True, slots=True)
class ClipLikeness:
    """Scores embeddings so that 0 is "could be one person" and 1 is "is one person"."""

    calibration: Calibration

    def __call__(self, embeddings: Floats, others: Floats) -> Floats:
        """Return the (n, m) likenesses of (n, D) and (m, D) raw embeddings."""
        scale = self.calibration
        plausible, certain = _PLAUSIBLE_COSINE, _CERTAIN_COSINE
        if scale.calibrated:
            plausible, certain = scale.threshold(_PLAUSIBLE_FMR), scale.threshold(_CERTAIN_FMR)
        return (scale.templates(embeddings).against(scale.templates(others)) - plausible) / (
            certain - plausible
        )
