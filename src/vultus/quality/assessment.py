"""What was found of one photo's quality."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from vultus.errors import Status
from vultus.face.record import View
from vultus.quality.portrait import Portrait, Region
from vultus.quality.profile import Check, Outcome
from vultus.quality.reference import Fidelity


@dataclass(frozen=True, slots=True, eq=False)
class Geometry:
    """Polygons for each region that a check can name, in the pixels of the photo as a viewer shows it."""

    width: int
    height: int
    regions: Mapping[str, Region] = field(repr=False)

    @classmethod
    def of(cls, portrait: Portrait) -> "Geometry":
        height, width = portrait.pixels.shape[:2]
        frame = np.array([(0, 0), (width, 0), (width, height), (0, height)], float)
        regions = {**portrait.regions, "background": [frame]}
        return cls(width, height, {name: [shape.round(1) for shape in shapes] for name, shapes in regions.items()})


@dataclass(frozen=True, slots=True)
class MatcherScore:
    """`match` is None where the matcher has no calibration to decide by."""

    score: float
    match: bool | None


@dataclass(frozen=True, slots=True)
class Assessment:
    """One photo, or a clip's best frame (at `time`, in seconds). Without a usable face it has only a `status`.

    `passed` is False if any check failed, and None without a profile or if a measure that the profile needs
    could not be taken. `advice` says how to retake the photo, the most basic fault first. `reference` and
    `scores` (by matcher) are there when a reference photo was given.
    """

    path: str
    status: Status
    message: str = ""
    utility: float | None = None
    yaw: float | None = None
    pitch: float | None = None
    roll: float | None = None
    view: View | None = None
    time: float | None = None
    passed: bool | None = None
    advice: tuple[str, ...] = ()
    measures: Mapping[str, float | None] = field(default_factory=dict, repr=False)
    checks: tuple[Check, ...] = field(default=(), repr=False)
    reference: Fidelity | None = None
    scores: Mapping[str, MatcherScore] = field(default_factory=dict)
    geometry: Geometry | None = field(default=None, repr=False)

    @property
    def failed(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.outcome is Outcome.FAIL)


def verdict(checks: tuple[Check, ...]) -> bool | None:
    """Say whether a photo passes. Checks that no measure serves are left to a person, and do not count."""
    outcomes = {check.outcome for check in checks if check.measure}
    if Outcome.FAIL in outcomes:
        return False
    return True if outcomes == {Outcome.PASS} else None
