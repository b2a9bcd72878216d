"""Rows of comparisons arranged as searches of one gallery, where they are that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vultus.arrays import Flags, Floats, Integers
from vultus.errors import InputError
from vultus.evaluation.comparisons import Coded, Comparisons
from vultus.tables.columns import looked_up, pieces


class NoSearches(InputError):
    """The comparisons are not searches of one gallery."""


@dataclass(frozen=True, eq=False)
class Searches:
    """`rivals` (probes, references) has the non-mated scores, else -inf; a subject's columns lie together.

    `mate_probes` and `mate_scores` list the mated pairs, with -inf for a failure to acquire.
    """

    rivals: Floats
    subject_starts: Integers
    probe_subjects: Integers | None
    mate_probes: Integers
    mate_scores: Floats


@dataclass(frozen=True, eq=False)
class _Side:
    """The photos on one side of the pairs: a code for each row, and for each code a name and an owner.

    The owner is the subject or, where none is known, the photo itself; 0 if the code is not on this side.
    """

    codes: Integers
    names: Sequence[str]
    owners: Integers

    @classmethod
    def of(cls, photos: Integers | None, people: Integers | None, samples: Coded, subjects: Coded) -> "_Side":
        codes, names = (people, subjects.labels) if photos is None else (photos, samples.labels)
        if codes is None:
            raise NoSearches("it does not name the reference and the probe of every row")
        people = codes if people is None else people
        owners = np.zeros(len(names), people.dtype)
        for piece in pieces(len(codes)):
            owners.put(codes[piece], people[piece])
        if all((owners.take(codes[piece]) == people[piece]).all() for piece in pieces(len(codes))):
            return cls(codes, names, owners)
        # Labels such as "1" and "2" name a photo only together with its subject.
        both, codes = np.unique(people.astype(np.int64) * len(names) + codes, return_inverse=True)
        full = [f"{subjects.labels[key // len(names)]} {names[key % len(names)]}" for key in both]
        return cls(codes, full, both // len(names))

    @cached_property
    def photos(self) -> Integers:
        """The codes on this side, owner by owner."""
        return np.argsort(self.owners, kind="stable")[np.count_nonzero(self.owners == 0) :]

    @cached_property
    def _places(self) -> Integers:
        places = np.zeros(len(self.names), np.int64)
        places[self.photos] = np.arange(len(self.photos))
        return places

    def places(self, rows: slice | Flags) -> Integers:
        """Return the position of each row's photo in `photos`."""
        return looked_up(self._places, self.codes[rows])


def arrange(pairs: Comparisons, *, leave_one_out: bool) -> Searches:
    """Return a search for each probe or, with `leave_one_out`, for each photo among all the others."""
    subjects, samples = pairs.subjects, pairs.samples
    reference = _Side.of(samples.reference, subjects.reference, samples, subjects)
    probe = _Side.of(samples.probe, subjects.probe, samples, subjects)
    mates = pairs.mated
    if leave_one_out:
        if not reference.names is probe.names is samples.labels or subjects.reference is None:
            raise NoSearches("leaving one out needs each photo to have a name of its own and a subject")
        owners = np.maximum(reference.owners, probe.owners)
        reference, probe = replace(reference, owners=owners), replace(probe, owners=owners)
        mates = mates & (probe.codes != reference.codes)
    directions = [(probe, reference), (reference, probe)] if leave_one_out else [(probe, reference)]
    rivals = _rivals(pairs, directions)
    subject_starts = np.unique(reference.owners[reference.photos], return_index=True)[1]
    if len(subject_starts) < 2 or not mates.any():
        raise NoSearches("its gallery has one subject, or no probe has a mate but itself")
    if samples.probe is None and len(pairs.scores) > rivals.size:
        raise NoSearches("it has no column probe to tell one subject's searches apart")

    # A pair that is listed twice, or both ways round, counts once.
    width = rivals.shape[1]
    listed = np.concatenate([one.places(mates) * width + other.places(mates) for one, other in directions])
    cells, which = np.unique(listed, return_inverse=True)
    mate_scores = np.full(len(cells), -np.inf)
    np.fmax.at(mate_scores, which, np.tile(pairs.scores[mates], len(directions)))
    probe_subjects = None if subjects.probe is None else probe.owners[probe.photos]
    return Searches(rivals, subject_starts, probe_subjects, cells // width, mate_scores)


def _rivals(pairs: Comparisons, directions: Sequence[tuple[_Side, _Side]]) -> Floats:
    probe, reference = directions[0]
    height, width, itself = len(probe.photos), len(reference.photos), len(directions) - 1

    photos = np.count_nonzero(probe.owners | reference.owners) if probe.names is reference.names else 0
    all_pairs = not itself and len(pairs.scores) in (photos * (photos - 1) // 2, photos * (photos - 1))
    advice = "; with all pairs of one source, --leave-one-out lets each photo search the others" if all_pairs else ""

    def require_all(met: Integers) -> None:
        if met.min() < width - itself:
            raise NoSearches(
                f"its probes met different galleries: probe {probe.names[probe.photos[met.argmin()]]} met "
                f"{met.min():,} of {width - itself:,} references{advice}"
            )

    # Counted first: the matrix of a sparse list of pairs could be far larger than the list.
    rows = list(pieces(len(pairs.scores)))
    counts = (np.bincount(side.places(piece), minlength=height) for side, _ in directions for piece in rows)
    require_all(sum(counts, np.zeros(height, np.int64)))
    rivals = np.full(height * width, np.nan)
    for piece in rows:
        scores = np.where(pairs.mated[piece], -np.inf, np.fmax(pairs.scores[piece], -np.inf))
        for searcher, searched in directions:
            np.fmax.at(rivals, searcher.places(piece) * width + searched.places(piece), scores)
    matrix = rivals.reshape(height, width)
    if itself:
        np.fill_diagonal(matrix, -np.inf)
    if np.isnan(rivals.max()):
        require_all(width - itself - np.isnan(matrix).sum(axis=1))
    return matrix
