"""A search as an examiner sees it, and as a case keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from vultus.output import NOT_IN_JSON

Decision: TypeAlias = Literal["same", "different", "inconclusive"]
# "sealed": another examiner has decided, and the viewer may not see how before deciding too.
Standing: TypeAlias = Literal["open", "sealed", "decided", "confirmed", "disputed"]


@dataclass(frozen=True, slots=True)
class Conditions:
    """What was searched, and how. `threshold` is the score that keeps strangers' matches to `fpir`."""

    pack: str
    fingerprint: str
    calibration: str
    calibration_digest: str
    subjects: int
    fpir: float
    threshold: float | None
    where: Sequence[str]
    options: Sequence[str]
    version: str


@dataclass(frozen=True, slots=True)
class Picture:
    """One face of a file. `time` is its second in a clip; `quality` is the utility, 0-100."""

    name: str
    sha256: str
    kind: str
    yaw: float
    eye_distance: float
    quality: float | None
    time: float | None
    jpeg: bytes | None = field(default=None, repr=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True, slots=True)
class ProbeFile:
    """A file that was searched with. It has no `picture` if it was refused; `how` tells how its face was chosen."""

    name: str
    sha256: str
    message: str
    how: str
    picture: Picture | None


@dataclass(frozen=True, slots=True)
class Alone:
    """What one probe file reaches by itself."""

    score: float
    fpir: float | None


@dataclass(frozen=True, slots=True)
class Strength:
    """`evidence` has an item for each usable probe file, where there are several.

    A candidate who is `filtered_out` does not fit the search's filter, and is shown because they match.
    """

    score: float
    fmr: float | None
    fpir: float | None
    extrapolated: bool | None
    evidence: Sequence[Alone]
    filtered_out: bool


@dataclass(frozen=True, slots=True)
class Review:
    """`blind` says that the examiner could see no other decision."""

    examiner: str
    time: str
    decision: Decision
    note: str | None
    blind: bool


@dataclass(frozen=True, slots=True)
class Lead:
    """A candidate and the enrolled face that scored best. Whatever has been erased since is None."""

    rank: int
    subject: str | None
    subject_id: int | None
    face_id: int
    picture: Picture | None
    match: bool
    strength: Strength | None
    id: int | None = None
    standing: Standing = "open"
    reviews: Sequence[Review] = ()


@dataclass(frozen=True, slots=True)
class Findings:
    """One search. A probe file that was erased with its subject is None."""

    examiner: str
    time: str
    conditions: Conditions
    probes: Sequence[ProbeFile | None]
    leads: Sequence[Lead]

    def probe_beside(self, lead: Lead) -> Picture | None:
        """Return the probe's picture that is easiest to compare with a candidate's: the nearest in pose."""
        yaw = lead.picture.yaw if lead.picture else 0
        pictures = (probe.picture for probe in self.probes if probe and probe.picture)
        return min(pictures, key=lambda picture: (picture.kind == "sketch", abs(picture.yaw - yaw)), default=None)


@dataclass(frozen=True, slots=True)
class Case:
    id: int
    reference: str
    opened_by: str
    opened: str
    searches: Sequence[Findings]


@dataclass(frozen=True, slots=True)
class CaseSummary:
    """`awaiting` counts the candidates that have one decision and lack a second; `disputed`, those with unlike ones."""

    id: int
    reference: str
    opened_by: str
    opened: str
    searches: int
    reviews: int
    awaiting: int
    disputed: int


@dataclass(frozen=True, slots=True)
class CasePage:
    total: int
    cases: Sequence[CaseSummary]


def standing_of(reviews: Sequence[Review], viewer: str | None) -> Standing:
    """Say where a candidate's review stands. A `viewer` of None owns the gallery and sees everything."""
    if not reviews:
        return "open"
    if len(reviews) == 1:
        return "decided" if viewer in (None, reviews[0].examiner) else "sealed"
    return "confirmed" if len({review.decision for review in reviews}) == 1 else "disputed"
