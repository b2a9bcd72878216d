"""How alike two faces of one clip are, on a scale that means the same for every pack."""

from collections.abc import Sequence

import numpy as np

from vultus.arrays import Floats
from vultus.face.record import Face
from vultus.matching.calibration import Calibration
from vultus.matching.templates import Templates

# Strangers before one camera, in one light, score far higher than strangers at large: hence so low a rate.
_PLAUSIBLE_FMR, _CERTAIN_FMR = 1e-2, 5e-8
# What stands in for those rates where a pack has no calibration.
_PLAUSIBLE_COSINE, _CERTAIN_COSINE = 0.35, 0.6


class ClipLikeness:
    """Scores faces so that 0 is "could be one person" and 1 is "is one person"."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._plausible, self._certain = _PLAUSIBLE_COSINE, _CERTAIN_COSINE
        if calibration.calibrated:
            self._plausible, self._certain = map(calibration.threshold, (_PLAUSIBLE_FMR, _CERTAIN_FMR))

    def keys(self, faces: Sequence[Face]) -> Floats:
        templates = self._calibration.templates(np.array([face.embedding for face in faces]))
        return np.column_stack([templates.vectors, templates.terms])

    def between(self, keys: Floats, others: Floats) -> Floats:
        scores = Templates(keys[:, :-1], keys[:, -1]).against(Templates(others[:, :-1], others[:, -1]))
        return (scores - self._plausible) / (self._certain - self._plausible)
