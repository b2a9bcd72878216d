"""Probes to ranked candidates, each with what its score means."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.face.record import Face
from vultus.gallery.records import Event
from vultus.matching.calibration import Calibration
from vultus.matching.collections import Collection, Rule, pool_each, score_pieces, score_subjects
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
    if _why_undecided(gallery, query):
        return None
    return gallery.scale.threshold(fmr_for(query.fpir, gallery.state.subjects))


def _search_batch(gallery: Bound, probes: Sequence[Probe], query: Query) -> list[SearchResult]:
    blanks = [
        SearchResult(
            probe=tuple(piece.path for piece in probe.pieces),
            status=probe.status,
            message=probe.message,
            subjects=gallery.state.subjects,
            matcher=f"{gallery.pack.name}/{gallery.calibration.name}",
            margin=gallery.margin,
            face=probe.face,
            excluded=query.exclusion.count if query.exclusion else 0,
            pieces=probe.pieces,
        )
        for probe in probes
    ]
    collections = [probe.collection for probe in probes if probe.collection]
    if not collections:
        return blanks
    pooled = pool_each(collections, gallery.calibration)
    lists = _shortlists(gallery, collections, pooled, query)
    fetched, threshold = fetch(gallery, lists), _threshold(gallery, query)
    usable = [probe for probe in probes if probe.collection]
    rankings = [
        _rank(gallery.calibration, query, probe, collections[row], pooled[row : row + 1], fetched, lists[row])
        for row, probe in enumerate(usable)
    ]
    judged = iter(_candidates(gallery, query, rankings, threshold))
    return [
        _result(blank, *next(judged), _why_undecided(gallery, query), threshold) if probe.collection else blank
        for blank, probe in zip(blanks, probes, strict=True)
    ]


def _shortlists(gallery: Bound, collections: Sequence[Collection], pooled: Templates, query: Query) -> list[Integers]:
    excluded = query.exclusion.ruled_out if query.exclusion else None
    # An excluded subject is still looked at if one face comes near a match, which their pooled faces might reach.
    near = _threshold(gallery, replace(query, fpir=max(query.fpir, _NEAR_FPIR)))
    listed = partial(shortlist, gallery, count=_depth(query), excluded=excluded, unless_from=near)
    if query.rule.fusion == "pooled":
        return listed(pooled)
    return [np.unique(np.concatenate(listed(one.pieces(gallery.calibration)))) for one in collections]


@dataclass(frozen=True, slots=True, eq=False)
class _Ranking:
    """One probe's subjects, best first: its `top`, and any that a filter leaves out."""

    subject_ids: Integers
    face_ids: Integers
    scores: Floats
    evidence: Sequence[tuple[Evidence, ...]]


def _rank(
    calibration: Calibration,
    query: Query,
    probe: Probe,
    collection: Collection,
    pooled: Templates,
    fetched: Fetched,
    listed: Integers,
) -> _Ranking:
    subject_ids, face_ids, enrolled = fetched.of(listed)
    if not len(subject_ids):
        return _Ranking(subject_ids, face_ids, np.zeros(0), [])
    if query.rescore:
        scores = query.rescore([face for piece in probe.used for face in piece.faces], subject_ids)
    else:
        scores = score_subjects(collection, enrolled, calibration, query.rule, pooled=pooled)
    # NaN sorts last, and is dropped.
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
    # One more is kept than is shown, to tell whether a second subject matches.
    if query.exclusion:
        out = query.exclusion.excludes(subject_ids[order])
        order = order[out | (np.cumsum(~out) <= query.top + 1)]
    else:
        order = order[: query.top + 1]
    if len(face_ids) > len(subject_ids):
        owners = np.repeat(np.arange(len(subject_ids)), np.diff(enrolled.starts, append=len(face_ids)))
        face_ids = face_ids[np.lexsort((-pooled.against(enrolled.templates)[0], owners))[enrolled.starts]]
    evidence: list[tuple[Evidence, ...]] = [()] * len(order)
    if 1 < len(collection) <= _PIECES_EXPLAINED and not query.rescore:
        alone = score_pieces(collection, enrolled, calibration, query.rule)
        without = [
            score_subjects(collection.without(at), enrolled, calibration, query.rule) for at in range(len(alone))
        ]
        paths, added = [piece.path for piece in probe.used], scores - np.array(without)
        evidence = [tuple(map(Evidence, paths, alone[:, at].tolist(), added[:, at].tolist())) for at in order]
    return _Ranking(subject_ids[order], face_ids[order], scores[order], evidence)


def _candidates(
    gallery: Bound, query: Query, rankings: Sequence[_Ranking], threshold: float | None
) -> Iterator[tuple[list[Candidate], list[Candidate], bool]]:
    """Yield each ranking's candidates, its excluded matches, and whether more than one subject matches."""
    names = gallery.store.names(np.unique(np.concatenate([one.subject_ids for one in rankings])).tolist())
    meanings = _meanings(gallery, np.concatenate([one.scores for one in rankings]), threshold)
    for ranking in rankings:
        out = query.exclusion.excludes(ranking.subject_ids) if query.exclusion else np.zeros(len(ranking.scores))
        columns = (ranking.subject_ids, ranking.face_ids, ranking.scores, out)
        kept: list[Candidate] = []
        hidden: list[Candidate] = []
        for subject_id, face_id, score, excluded, evidence in zip(
            *(column.tolist() for column in columns), ranking.evidence, strict=True
        ):
            meaning, into = next(meanings), hidden if excluded else kept
            # A subject erased a moment ago has no name.
            if subject_id in names:
                into.append(Candidate(len(into) + 1, names[subject_id], score, *meaning, subject_id, face_id, evidence))
        yield kept[: query.top], [one for one in hidden if one.match], bool(kept[1:] and kept[1].match)


def _meanings(
    gallery: Bound, scores: Floats, threshold: float | None
) -> Iterator[tuple[float | None, float | None, bool | None, bool | None, float | None]]:
    """Yield each score's fmr, fpir, extrapolated, match and log10_lr."""
    if threshold is None:
        return itertools.repeat((None, None, None, None, None))
    calibration = gallery.scale
    rates = calibration.fmr(scores)
    return zip(
        rates.tolist(),
        fpir_of(rates, max(gallery.state.subjects, 1)).tolist(),
        map(calibration.extrapolated, rates.tolist()),
        (scores >= threshold).tolist(),
        calibration.log10_lr(scores).tolist(),
        strict=True,
    )


def _why_undecided(gallery: Bound, query: Query) -> str:
    if not gallery.calibration.calibrated:
        return UNCALIBRATED
    if query.rescore or not query.rule.keeps_scale:
        return "this method ranks the subjects that it can compare, but has no known error rate: there is no decision"
    return ""


def _result(
    blank: SearchResult,
    candidates: list[Candidate],
    hidden: list[Candidate],
    several: bool,
    undecided: str,
    threshold: float | None,
) -> SearchResult:
    notes = [blank.message, undecided]
    if hidden:
        notes.append(f"the filter left out {', '.join(one.subject for one in hidden)}, who would have matched")
    if several:
        notes.append("more than one subject matches: look-alikes, or one person under several names")
    return replace(
        blank,
        match=candidates[0].subject if candidates and candidates[0].match else None,
        candidates=tuple(candidates),
        message="; ".join(filter(None, notes)),
        threshold=threshold,
        excluded_matches=tuple(hidden),
    )


def _event(result: SearchResult, query: Query) -> Event:
    details = {
        "status": str(result.status),
        "files": len(result.probe),
        "fpir": query.fpir,
        "matches": [candidate.subject_id for candidate in result.candidates if candidate.match],
    }
    shown = (*result.candidates, *result.excluded_matches)
    return Event("search", [candidate.subject_id for candidate in shown], details)
