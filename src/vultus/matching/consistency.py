"""Whether faces said to be of one person look it."""

import numpy as np

from vultus.arrays import Flags, Floats
from vultus.matching.calibration import Calibration
from vultus.matching.templates import Templates

# Two faces hang together unless strangers reach their score more often than this.
_LINK_FMR = 0.01
# Among many faces more is asked, or chance links would chain strangers together: at most this many for each face.
_CHANCE_LINKS = 0.1
# Below this utility, a low score says more of the picture than of the person.
_TELLING_QUALITY = 25.0


def telling(quality: Floats, sketch: Flags) -> Flags:
    """Mark the faces whose low score would say something of who they are."""
    return ~(quality < _TELLING_QUALITY) & ~sketch


def outsiders(templates: Templates, telling: Flags, calibration: Calibration) -> Flags:
    """Mark the `telling` faces that no chain of likenesses joins to the largest group; the earliest wins a tie.

    Faces that are not telling, such as sketches and very poor photos, are neither marked nor used as links.
    """
    marked = np.zeros(len(templates), bool)
    if not calibration.calibrated or telling.sum() < 2:
        return marked
    templates = templates[telling]
    needed = calibration.threshold(min(_LINK_FMR, _CHANCE_LINKS / len(templates)))
    linked = (templates.against(templates) >= needed) | np.eye(len(templates), dtype=bool)
    groups = np.arange(len(templates))
    # Each face takes the lowest number among those it is linked to, until none changes.
    while ((lowest := np.where(linked, groups, len(groups)).min(axis=1)) != groups).any():
        groups = lowest
    marked[telling] = groups != np.bincount(groups).argmax()
    return marked
