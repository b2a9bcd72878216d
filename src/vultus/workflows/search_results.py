"""What a search returns."""

from dataclasses import dataclass

from vultus.errors import Status
from vultus.workflows.probes import Piece


@dataclass(frozen=True, slots=True)
class Evidence:
    """One piece's `score` by itself, and what the candidate's score would lose without it."""

    path: str
    score: float
    added: float


@dataclass(frozen=True, slots=True)
class Candidate:
    """A lead for a person to review. `face_id` is the subject's face that is most like the probe.

    `fmr` is the share of pairs of different people that score at least as high, and `fpir` the share of
    searches for a stranger, in a gallery of this size, that find such a score. They and `match` are None
    where the score has no calibration.
    """

    rank: int
    subject: str
    score: float
    fmr: float | None
    fpir: float | None
    extrapolated: bool | None
    match: bool | None
    log10_lr: float | None
    subject_id: int
    face_id: int
    evidence: tuple[Evidence, ...] = ()
    rank_by_score: int | None = None


@dataclass(frozen=True, slots=True)
class RerankLabel:
    """A label that reordered the candidates: stated by the user, or `estimated` from the probe."""

    label: str
    confidence: float
    estimated: bool


@dataclass(frozen=True, slots=True)
class SearchResult:
    """`match` is the best-scoring subject who reaches `threshold`, or None for "unknown".

    `threshold` is None where no decision could be made; it includes the `margin` by which this gallery's
    subjects look more alike than the calibration expects. `excluded` counts the subjects that a filter left out;
    `excluded_matches` are those of them who would have matched. `face` is the person's number in the file.
    """

    probe: tuple[str, ...]
    status: Status
    match: str | None = None
    candidates: tuple[Candidate, ...] = ()
    message: str = ""
    threshold: float | None = None
    margin: float = 0.0
    subjects: int = 0
    matcher: str = ""
    face: int | None = None
    excluded: int = 0
    excluded_matches: tuple[Candidate, ...] = ()
    reranked_by: tuple[RerankLabel, ...] = ()
    pieces: tuple[Piece, ...] = ()
