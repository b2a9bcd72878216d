"""Probes to ranked candidates, each with what its score means."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.face.record import Face
from vultus.gallery.records import Event
from vultus.matching.collections import Collection, Enrolled, Rule, score_pieces, score_subjects
from vultus.matching.filters import Exclusion
from vultus.matching.strength import DEFAULT_FPIR, UNCALIBRATED, checked_rate, fmr_for, fpir_of
from vultus.matching.templates import Templates
from vultus.workflows.probes import Probe
from vultus.workflows.rerank import Reranker
from vultus.workflows.search_results import Candidate, Evidence, SearchResult
from vultus.workflows.session import Bound
from vultus.workflows.shortlist import Fetched, fetch, shortlist

MAX_TOP = 10_000
_PROBES_AT_ONCE = 256
_NEAR_FPIR = 0.9
# Rules that normalise or rank need to see many subjects.
_FUSION_DEPTH = 500
_RESCORING_DEPTH = 100
# Leaving each piece out in turn is done for probes of up to so many.
_PIECES_EXPLAINED = 32


@dataclass(frozen=True, slots=True)
class Query:
    """What is asked of each probe of a search."""

    top: int = 10
    fpir: float = DEFAULT_FPIR
    rule: Rule = Rule()  # noqa: RUF009
    exclusion: Exclusion | None = None
    reranker: Reranker | None = None
    # Takes a probe's faces and subjects' ids, and returns scores in place of the pack's.
    rescore: Callable[[Sequence[Face], Integers], Floats] | None = None
    actor: str | None = None
    case: str | None = None

    def __post_init__(self) -> None:
        checked_rate(self.fpir, "fpir")
        if not 1 <= self.top <= MAX_TOP:
            raise InputError(f"--top must be from 1 to {MAX_TOP:,}, not {self.top}")


def search_probes(gallery: Bound, probes: Iterable[Probe], query: Query) -> Iterator[SearchResult]:
    """Yield each probe's result in order, once its search is in the audit log."""
    remaining = iter(probes)
    at_once = max(1, min(_PROBES_AT_ONCE, 50_000 // _depth(query)))
    while batch := list(itertools.islice(remaining, at_once)):
        results = _search_batch(gallery, batch, query)
        if query.reranker:
            results = [query.reranker.reranked(gallery.store, result) for result in results]
        gallery.store.record([_event(result, query) for result in results], query.actor, query.case)
        yield from results


def _depth(query: Query) -> int:
    if query.rescore:
        return max(query.top, _RESCORING_DEPTH)
    return query.top if query.rule.keeps_scale else max(query.top, _FUSION_DEPTH)


def _threshold(gallery: Bound, query: Query) -> float | None:
    """A filter does not lower the threshold, so that it can never turn a non-match into a match."""
    if query.rescore or not (gallery.calibration.calibrated and query.rule.keeps_scale):
        return None
    return gallery.calibration.threshold(fmr_for(query.fpir, gallery.state.subjects))


def _search_batch(gallery: Bound, probes: Sequence[Probe], query: Query) -> list[SearchResult]:
    blanks = [
        SearchResult(
            probe=tuple(piece.path for piece in probe.pieces),
            status=probe.status,
            message=probe.message,
            subjects=gallery.state.subjects,
            matcher=f"{gallery.pack.name}/{gallery.calibration.name}",
            face=probe.face,
            excluded=query.exclusion.count if query.exclusion else 0,
            pieces=probe.pieces,
        )
        for probe in probes
    ]
    collections = [probe.collection for probe in probes if probe.collection]
    if not collections:
        return blanks
    lists = _shortlists(gallery, collections, query)
    fetched = fetch(gallery, lists)
    judge = _Judge(gallery, query, fetched)
    listed = iter(lists)
    return [
        judge.result(blank, probe, probe.collection, next(listed)) if probe.collection else blank
        for blank, probe in zip(blanks, probes, strict=True)
    ]


def _shortlists(gallery: Bound, collections: Sequence[Collection], query: Query) -> list[Integers]:
    pooled = query.rule.fusion == "pooled"
    each = [one.pooled(gallery.calibration) if pooled else one.pieces(gallery.calibration) for one in collections]
    queries = Templates(np.vstack([one.vectors for one in each]), np.concatenate([one.terms for one in each]))
    excluded = query.exclusion.ruled_out if query.exclusion else None
    # An excluded subject is still looked at if one face comes near a match, which their pooled faces might reach.
    near = _threshold(gallery, replace(query, fpir=max(query.fpir, _NEAR_FPIR)))
    lists = iter(shortlist(gallery, queries, _depth(query), excluded=excluded, unless_from=near))
    return [np.unique(np.concatenate(list(itertools.islice(lists, len(one))))) for one in each]


class _Judge:
    """Scores shortlisted subjects in full, and says what each score means."""

    def __init__(self, gallery: Bound, query: Query, fetched: Fetched) -> None:
        self._calibration = gallery.calibration
        self._query = query
        self._fetched = fetched
        self._subjects = max(gallery.state.subjects, 1)
        self._names = gallery.store.names(np.unique(fetched.subject_ids).tolist())
        self._threshold = _threshold(gallery, query)

    def result(self, blank: SearchResult, probe: Probe, collection: Collection, listed: Integers) -> SearchResult:
        named = np.array([subject_id for subject_id in listed.tolist() if subject_id in self._names], np.int64)
        candidates = self._candidates(probe, collection, named) if len(named) else []
        hidden = []
        if exclusion := self._query.exclusion:
            out = exclusion.excludes([candidate.subject_id for candidate in candidates])
            hidden = [candidate for candidate in itertools.compress(candidates, out) if candidate.match]
            candidates = [replace(one, rank=rank) for rank, one in enumerate(itertools.compress(candidates, ~out), 1)]
        matches = [candidate.subject for candidate in candidates if candidate.match]
        notes = [blank.message]
        if self._threshold is None:
            unscaled = "this rule ranks the subjects but has no known error rate, so there is no decision"
            notes.append(unscaled if self._calibration.calibrated else UNCALIBRATED)
        if len(named) and not candidates and self._query.rescore:
            notes.append("no subject could be rescored: that needs crops of photos on both sides")
        if hidden:
            notes.append(f"the filter left out {', '.join(one.subject for one in hidden)}, who would have matched")
        if len(matches) > 1:
            notes.append(f"{len(matches)} subjects match: look-alikes, or one person under several names")
        return replace(
            blank,
            match=matches[0] if matches else None,
            candidates=tuple(candidates[: self._query.top]),
            message="; ".join(filter(None, notes)),
            threshold=self._threshold,
            excluded_matches=tuple(hidden),
        )

    def _candidates(self, probe: Probe, collection: Collection, listed: Integers) -> list[Candidate]:
        subject_ids, face_ids, enrolled = self._fetched.of(listed)
        if self._query.rescore:
            scores = self._query.rescore([face for piece in probe.used for face in piece.faces], subject_ids)
        else:
            scores = score_subjects(collection, enrolled, self._calibration, self._query.rule)
        # NaN sorts last, and is dropped.
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
        if len(face_ids) > len(subject_ids):
            likeness = collection.pooled(self._calibration).against(enrolled.templates)[0]
            owners = np.repeat(np.arange(len(subject_ids)), np.diff(enrolled.starts, append=len(face_ids)))
            face_ids = face_ids[np.lexsort((-likeness, owners))[enrolled.starts]]
        evidence = self._evidence(probe, collection, enrolled, scores)
        rows = zip(
            order.tolist(),
            subject_ids[order].tolist(),
            face_ids[order].tolist(),
            scores[order].tolist(),
            strict=True,
        )
        return [
            Candidate(rank, self._names[subject_id], score, *meaning, subject_id, face_id, evidence[place])
            for rank, ((place, subject_id, face_id, score), meaning) in enumerate(
                zip(rows, self._meanings(scores[order]), strict=True), start=1
            )
        ]

    def _meanings(
        self, scores: Floats
    ) -> Sequence[tuple[float | None, float | None, bool | None, bool | None, float | None]]:
        """Return each score's fmr, fpir, extrapolated, match and log10_lr."""
        if self._threshold is None:
            return [(None, None, None, None, None)] * len(scores)
        rates = self._calibration.fmr(scores)
        columns = (
            fpir_of(rates, self._subjects),
            scores >= self._threshold,
            self._calibration.log10_lr(scores),
        )
        return [
            (fmr, fpir, bool(self._calibration.extrapolated(fmr)), match, log10_lr)
            for fmr, fpir, match, log10_lr in zip(rates.tolist(), *(column.tolist() for column in columns), strict=True)
        ]

    def _evidence(
        self, probe: Probe, collection: Collection, enrolled: Enrolled, scores: Floats
    ) -> list[tuple[Evidence, ...]]:
        if self._query.rescore or not 1 < len(collection) <= _PIECES_EXPLAINED:
            return [()] * len(scores)
        calibration, rule = self._calibration, self._query.rule
        alone = score_pieces(collection, enrolled, calibration, rule)
        without = [
            score_subjects(collection.without(piece), enrolled, calibration, rule) for piece in range(len(collection))
        ]
        paths = [piece.path for piece in probe.used]
        return [
            tuple(map(Evidence, paths, own, added))
            for own, added in zip(alone.T.tolist(), (scores - np.array(without)).T.tolist(), strict=True)
        ]


def _event(result: SearchResult, query: Query) -> Event:
    details = {
        "status": str(result.status),
        "files": len(result.probe),
        "fpir": query.fpir,
        "matches": [candidate.subject_id for candidate in result.candidates if candidate.match],
    }
    shown = (*result.candidates, *result.excluded_matches)
    return Event("search", [candidate.subject_id for candidate in shown], details)
