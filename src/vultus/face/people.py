"""The people of a clip: what is kept of each, when two tracks are one person, and who is meant."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from vultus.arrays import Floats
from vultus.errors import Refused, Status
from vultus.face.choosing import DOMINANT_AREA, FaceChoice
from vultus.face.record import PROFILE_FROM, Face

# One pair of faces joins two tracks only from this likeness; below it, their faces must agree on average.
BEYOND_DOUBT = 1.5
_AGREEING = 0.9
FACES_KEPT = 8
MAX_PEOPLE = 1000
# Frames whose embeddings are closer than this cosine are the same picture.
_SAME_PICTURE = 0.985
# How much a frame's difference from those already kept counts, beside its merit as a share of the best.
_VARIETY = 1.5
_LEAST_MERIT = 0.4
# Someone seen for fewer seconds may be no more than a bad moment of someone else.
_FLEETING = 0.9
_SPANS_KEPT = 8
# A face that the detector is never sure of must come this close on average, over three looks or more.
_DOUBT, _LEAST_DOUBTFUL_SECONDS = 0.08, 0.5


class Likeness(Protocol):
    """How alike two faces are: 0 is "could be one person" and 1 is "is one person"."""

    def keys(self, faces: Sequence[Face]) -> Floats:
        """Return a row for each face, made ready for `between`."""

    def between(self, keys: Floats, others: Floats) -> Floats:
        """Return the (n, m) likenesses of n keys and m others."""


@dataclass(frozen=True, slots=True, eq=False)
class Person:
    """One person's best and most varied `faces`, the best first.

    They are first seen at `start` and last at `end`, and in view for `seconds` in all. `size` is their
    face's mean side and `offset` its mean distance from the frame's middle, both in pixels. `confidence` is
    the detector's mean.
    """

    faces: tuple[Face, ...] = field(repr=False)
    start: float
    end: float
    seconds: float
    size: float
    offset: float
    confidence: float

    def joined(self, other: "Person") -> "Person":
        share = other.seconds / (self.seconds + other.seconds)
        return Person(
            best_and_varied(self.faces + other.faces) if other.faces else self.faces,
            min(self.start, other.start),
            max(self.end, other.end),
            self.seconds + other.seconds,
            self.size + share * (other.size - self.size),
            self.offset + share * (other.offset - self.offset),
            self.confidence + share * (other.confidence - self.confidence),
        )


def best_and_varied(faces: Sequence[Face]) -> tuple[Face, ...]:
    """Return the best face, then in turn the good one that adds most to those chosen."""
    merit = np.array([_merit(face) for face in faces])
    merit /= merit.max()
    directions = np.array([face.embedding for face in faces])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    cosines = directions @ directions.T
    chosen = [int(merit.argmax())]
    while len(chosen) < FACES_KEPT:
        closest = cosines[chosen].max(axis=0)
        useful = (closest < _SAME_PICTURE) & (merit >= _LEAST_MERIT)
        if not useful.any():
            break
        chosen.append(int(np.where(useful, merit - _VARIETY * closest, -np.inf).argmax()))
    return tuple(faces[position] for position in chosen)


def _merit(face: Face) -> float:
    if face.quality is not None:
        return face.quality
    # A face gains nothing from more pixels than the recogniser is given.
    return face.confidence * min(face.eye_distance + 1, 40)


@dataclass(eq=False)
class _Member:
    person: Person
    keys: Floats
    # The start and end of their latest tracks, and those who were in view with them.
    spans: list[tuple[float, float]]
    company: set["_Member"]


class Cast:
    """Gathers finished tracks into people. Two faces in view at one time are never one person."""

    def __init__(self, name: str, likeness: Likeness, *, sure_from: float) -> None:
        self._name = name
        self._likeness = likeness
        self._sure_from = sure_from
        self._members: list[_Member] = []

    def add(self, track: Person) -> None:
        company = {
            member
            for member in self._members
            if any(start <= track.end and track.start <= end for start, end in member.spans)
        }
        new = _Member(track, self._likeness.keys(track.faces), [(track.start, track.end)], company)
        free = [member for member in self._members if member not in company]
        alike = self._alike(new, free)
        # A track may be the first to show that two earlier ones, say a front and a side, are one person.
        for known in (free[position] for position in np.argsort(-alike) if alike[position] >= 1):
            if known not in new.company:
                self._members.remove(known)
                new.person = known.person.joined(new.person)
                new.spans = sorted(known.spans + new.spans)[-_SPANS_KEPT:]
                new.company |= known.company
                for other in known.company:
                    other.company.discard(known)
        if new.person is track and not self._is_a_face(track):
            return
        if len(self._members) == MAX_PEOPLE:
            raise Refused(Status.TOO_LARGE, f"{self._name}: shows more than {MAX_PEOPLE} people; split it")
        new.keys = self._likeness.keys(new.person.faces)
        for other in new.company:
            other.company.add(new)
        self._members.append(new)

    def people(self) -> list[Person]:
        """Return everyone in order of appearance, and from left to right if they appear together."""
        kept: list[_Member] = []
        for member in sorted(self._members, key=lambda member: -member.person.seconds):
            # A blurred or half-hidden moment breaks a track. It is left out, never put in on a guess.
            owners = [other for other in kept if _is_poor_moment(member.person, other.person)]
            if not (self._alike(member, [other for other in owners if other not in member.company]) >= 0).any():
                kept.append(member)
        people = (member.person for member in kept)
        return sorted(people, key=lambda person: (person.start, person.faces[0].box[0]))

    def _is_a_face(self, track: Person) -> bool:
        """Tell a face from a print or a pattern, which the detector takes for one only weakly or briefly."""
        steady = track.confidence >= self._sure_from - _DOUBT and track.seconds >= _LEAST_DOUBTFUL_SECONDS
        return steady or max(face.confidence for face in track.faces) >= self._sure_from

    def _alike(self, track: _Member, people: Sequence[_Member]) -> Floats:
        """Return how far the track is each person: 1 and above where it is."""
        if not people:
            return np.empty(0)
        theirs = [face for member in people for face in member.person.faces]
        likenesses = self._likeness.between(track.keys, np.concatenate([member.keys for member in people]))
        counts = np.array([len(member.keys) for member in people])
        starts = counts.cumsum() - counts
        best = np.maximum.reduceat(likenesses.max(axis=0), starts)
        # Two profiles resemble each other whoever they show.
        likenesses[np.ix_(_in_profile(track.person.faces), _in_profile(theirs))] /= BEYOND_DOUBT
        mean = np.add.reduceat(likenesses.mean(axis=0), starts) / counts
        alike: Floats = np.maximum(best / BEYOND_DOUBT, mean / _AGREEING)
        return alike


def _is_poor_moment(brief: Person, other: Person) -> bool:
    shorter = brief.seconds < min(_FLEETING, other.seconds / 3)
    return shorter and _merit(brief.faces[0]) < 0.8 * _merit(other.faces[0])


def _in_profile(faces: Sequence[Face]) -> list[bool]:
    return [abs(face.yaw) >= PROFILE_FROM for face in faces]


def choose_person(people: Sequence[Person], choice: FaceChoice, name: str) -> Person:
    """Return the person meant. Without a choice, everyone else must be a small face in the background."""
    if not people:
        raise Refused(Status.NO_FACE, f"{name}: no face found")
    if isinstance(choice, int):
        if choice > len(people):
            raise Refused(Status.NO_FACE, f"{name}: has no person {choice}; {len(people)} found")
        return people[choice - 1]
    if choice == "center":
        return min(people, key=lambda person: person.offset)
    largest, *others = sorted(people, key=lambda person: -person.size)
    if choice is None and not all(
        largest.size**2 >= DOMINANT_AREA * other.size**2 and largest.seconds >= other.seconds / 2 for other in others
    ):
        raise Refused(
            Status.SEVERAL_FACES,
            f"{name}: {len(people)} people and none dominant; `vultus faces` lists them; "
            f"choose with --face center, largest or 1-{len(people)}",
        )
    return largest
