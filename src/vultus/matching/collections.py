"""Scoring everything known of one person against subjects with any number of faces.

The fusion rules are those of Best-Rowden (2016), chapter 2; `pooled` is the template that it left as future work.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.evaluation.fusion import fuse_ranks, fuse_scores, normalise, ranks
from vultus.face.record import FRONTAL_WITHIN, Face
from vultus.matching.calibration import Calibration
from vultus.matching.pooling import UNKNOWN_QUALITY, Sightings, pool
from vultus.matching.templates import Templates

Fusion: TypeAlias = Literal["pooled", "max", "sum", "weighted", "highest-rank", "borda"]
Within: TypeAlias = Literal["mean", "max"]
Views: TypeAlias = Literal["suited", "all", "confidence"]

# An enrolled face's weight falls with its distance in yaw from the probe, over about so many degrees.
_SUITED_WITHIN = 45.0
_UNSUITED_WEIGHT = 0.3
# The lead, in score, from which the side views' ranking is believed without asking the frontal one.
_CONFIDENT_LEAD = 0.1


@dataclass(frozen=True, slots=True)
class Rule:
    """How pieces are fused across kinds of media and `within` one kind, and which enrolled `views` are used."""

    fusion: Fusion = "pooled"
    within: Within = "mean"
    views: Views = "suited"

    def __post_init__(self) -> None:
        for option, known in (("fusion", Fusion), ("within", Within), ("views", Views)):
            if getattr(self, option) not in get_args(known):
                raise InputError(f"--{option} must be one of {', '.join(get_args(known))}")

    @property
    def keeps_scale(self) -> bool:
        """Whether the fused score is still on the calibration's scale, so that its error rate is known."""
        return self.fusion in ("pooled", "max") and self.views != "confidence"


@dataclass(frozen=True, slots=True, eq=False)
class Collection:
    """One person's faces, in pieces (a photo, a track, a sketch) that begin at `starts`."""

    faces: Sightings
    starts: Integers
    kinds: tuple[str, ...]

    @classmethod
    def of(cls, pieces: Sequence[Sequence[Face]]) -> Self:
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        faces = Sightings.of([face for piece in pieces for face in piece])
        return cls(faces, starts, tuple(piece[0].kind for piece in pieces))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts, append=len(self.faces))

    @property
    def weights(self) -> Floats:
        """Each face's share of the pool. A track's frames are much alike, so n of them count as √n photos."""
        weights = self.faces.weights / np.repeat(np.sqrt(self.sizes), self.sizes)
        return np.asarray(weights / weights.sum())

    def mean_of_pieces(self, values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, self.starts) / self.sizes)

    def pooled(self, calibration: Calibration) -> Templates:
        return pool_each([self], calibration)

    def pieces(self, calibration: Calibration) -> Templates:
        return pool(self.faces, calibration, starts=self.starts)

    def without(self, piece: int) -> "Collection":
        kept = np.repeat(np.arange(len(self)) != piece, self.sizes)
        starts = np.cumsum([0, *np.delete(self.sizes, piece)[:-1]])
        return Collection(self.faces[kept], starts, self.kinds[:piece] + self.kinds[piece + 1 :])


@dataclass(frozen=True, slots=True, eq=False)
class Enrolled:
    """Some subjects' faces and each face's own template; subject i's begin at `starts[i]`."""

    faces: Sightings
    templates: Templates
    starts: Integers


def pool_each(collections: Sequence[Collection], calibration: Calibration) -> Templates:
    """Return each collection's pooled template, all in one go."""
    faces = Sightings.joined([one.faces for one in collections])
    if len(faces) == len(collections):
        return faces.templates(calibration)
    starts = np.cumsum([0, *(len(one.faces) for one in collections[:-1])])
    return pool(faces, calibration, starts=starts, weights=np.concatenate([one.weights for one in collections]))


def score_subjects(
    probe: Collection, subjects: Enrolled, calibration: Calibration, rule: Rule, *, pooled: Templates | None = None
) -> Floats:
    """Return the (subjects,) scores of a collection; `pooled` is its template, if that is at hand."""
    if rule.fusion == "pooled":
        yaw = probe.faces.yaw if len(probe.faces) == 1 else np.array([probe.weights @ np.abs(probe.faces.yaw)])
        pooled = pooled or probe.pooled(calibration)
        return score_templates(pooled, yaw, subjects, calibration, rule.views).ravel()
    if rule.fusion == "max":
        return np.asarray(
            score_pieces(probe, subjects, calibration, rule).max(axis=0) - _chance(len(probe), calibration)
        )
    by_face = score_templates(probe.faces.templates(calibration), probe.faces.yaw, subjects, calibration, rule.views)
    kinds = np.repeat(probe.kinds, probe.sizes)
    masks = [kinds == kind for kind in dict.fromkeys(probe.kinds)]
    by_kind = np.array(
        [by_face[mask].max(axis=0) if rule.within == "max" else by_face[mask].mean(axis=0) for mask in masks]
    )
    if rule.fusion in ("highest-rank", "borda"):
        return fuse_ranks(np.array([ranks(scores) for scores in by_kind]), rule.fusion)
    quality = np.nan_to_num(probe.faces.quality, nan=UNKNOWN_QUALITY) / 100
    return fuse_scores(normalise(by_kind), rule.fusion, weights=np.array([quality[mask].mean() for mask in masks]))


def score_pieces(probe: Collection, subjects: Enrolled, calibration: Calibration, rule: Rule) -> Floats:
    """Return the (pieces, subjects) scores of each piece by itself."""
    yaw = probe.mean_of_pieces(np.abs(probe.faces.yaw))
    return score_templates(probe.pieces(calibration), yaw, subjects, calibration, rule.views)


def score_templates(
    probes: Templates, yaws: Floats, subjects: Enrolled, calibration: Calibration, views: Views
) -> Floats:
    """Return (probes, subjects) scores, each from the enrolled views that suit the probe's yaw."""
    by_face = probes.against(subjects.templates)
    if len(subjects.starts) == len(subjects.faces):
        return by_face
    if views == "confidence":
        return np.array([_more_confident(row, yaw, subjects) for row, yaw in zip(by_face, yaws, strict=True)])
    sizes = np.diff(subjects.starts, append=len(subjects.faces))
    # Pooling would bury a subject's one photo that is like the probe, such as the only one from childhood.
    scores = np.maximum.reduceat(by_face, subjects.starts, axis=1).astype(float)
    several = sizes > 1
    faces, sizes = subjects.faces[np.repeat(several, sizes)], sizes[several]
    of_two, of_all = _chance(2, calibration), _chance(2 * sizes, calibration)
    for row, yaw in enumerate(np.abs(yaws)):
        weights = faces.weights
        if views == "suited":
            weights *= _UNSUITED_WEIGHT + np.exp(-(((np.abs(faces.yaw) - yaw) / _SUITED_WITHIN) ** 2))
        pooled = pool(faces, calibration, starts=np.cumsum(sizes) - sizes, weights=weights)
        scores[row, several] = np.maximum(
            scores[row, several] - of_all, probes[row : row + 1].against(pooled)[0] - of_two
        )
    return scores


def _chance(tries: int | Integers, calibration: Calibration) -> Floats:
    """Return how much the best of several tries gains by chance alone, which must come off its score."""
    tenfold = calibration.threshold(1e-5) - calibration.threshold(1e-4) if calibration.calibrated else 0.0
    return np.asarray(tenfold * np.log(tries) / math.log(10))


def _more_confident(by_face: Floats, yaw: float, subjects: Enrolled) -> Floats:
    """The mugshot paper's rule: front and side views each rank the subjects, and the clearer lead is believed."""
    side = np.abs(subjects.faces.yaw) > 3 * FRONTAL_WITHIN
    best = np.maximum.reduceat(by_face, subjects.starts)
    front, profile = (np.fmax.reduceat(np.where(view, by_face, np.nan), subjects.starts) for view in (~side, side))
    # A subject who lacks a view is judged by what they have.
    front, profile = np.where(np.isnan(front), best, front), np.where(np.isnan(profile), best, profile)
    if abs(yaw) <= FRONTAL_WITHIN or len(best) < 2:
        return front
    front_lead, profile_lead = (np.ptp(np.sort(scores)[-2:]) for scores in (front, profile))
    return profile if profile_lead >= min(_CONFIDENT_LEAD, front_lead) else front
