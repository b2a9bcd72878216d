"""Who is this? Media to probes, and probes to candidates."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypedDict, Unpack

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.face.record import Face
from vultus.matching.collections import Collection, Fusion, Rule, Views, Within
from vultus.matching.conditions import parse_conditions
from vultus.matching.pooling import Sightings
from vultus.matching.strength import DEFAULT_FPIR
from vultus.progress import Progress, silent
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.parallel import map_in_order
from vultus.workflows.probes import Probe, group_entries, make_probe, one_group
from vultus.workflows.ranking import Query, search_probes
from vultus.workflows.rerank import RerankChoice, Reranker
from vultus.workflows.search_results import SearchResult
from vultus.workflows.session import Bound
from vultus.workflows.sources import Source


class SearchOptions(TypedDict, total=False):
    """The options of `vultus search`, under the same names."""

    sketch: Source
    top: int
    fpir: float
    face: str | int | None
    min_quality: float | None
    same_person: bool
    where: str | Sequence[str] | None
    rerank: RerankChoice
    rerank_by: str
    rescore: Literal["parts", "corrected"] | None
    fusion: Fusion
    within: Within
    views: Views
    actor: str | None
    case: str | None
    progress: Progress


def search_one(gallery: Bound, media: Source, **options: Unpack[SearchOptions]) -> SearchResult:
    query = _query(gallery, options)
    probes = _probes(gallery, [one_group(media, options.get("sketch", ()))], _reader(gallery, query, options), options)
    return next(search_probes(gallery, probes, query))


def search_each(
    gallery: Bound, media: Source, *, each: bool, all_faces: bool, **options: Unpack[SearchOptions]
) -> Iterator[SearchResult]:
    groups = group_entries(media, options.get("sketch", ()), each=each or all_faces)
    if all_faces and options.get("face") is not None:
        raise InputError("give --face or --all-faces, not both")
    query = _query(gallery, options)
    probes = (_everyone if all_faces else _probes)(gallery, groups, _reader(gallery, query, options), options)
    return search_probes(gallery, probes, query)


def search_embeddings(gallery: Bound, embeddings: Floats, **options: Unpack[SearchOptions]) -> list[SearchResult]:
    if options.get("rescore"):
        raise InputError("rescoring needs pictures, not embeddings")
    rows = np.atleast_2d(np.asarray(embeddings, np.float32))
    if rows.shape[1:] != (gallery.state.pack.dimension,) or not (np.isfinite(rows).all() and rows.any(axis=1).all()):
        raise InputError(f"embeddings must be rows of {gallery.state.pack.dimension} finite numbers, not all zero")
    unknown, first = Sightings(rows[:1], np.full(1, np.nan), np.zeros(1), np.zeros(1, bool)), np.zeros(1, int)
    probes = (
        Probe(
            (),
            collection=Collection(Sightings(row, unknown.quality, unknown.yaw, unknown.sketch), first, ("photo",)),
        )
        for row in rows[:, None]
    )
    return list(search_probes(gallery, probes, _query(gallery, options)))


def _query(gallery: Bound, options: SearchOptions) -> Query:
    if unknown := options.keys() - SearchOptions.__optional_keys__:
        raise InputError(f"search has no option {min(unknown)!r}")
    usual, where = Rule(), parse_conditions(options.get("where"))
    return Query(
        top=options.get("top", 10),
        fpir=options.get("fpir", DEFAULT_FPIR),
        rule=Rule(
            options.get("fusion", usual.fusion),
            options.get("within", usual.within),
            options.get("views", usual.views),
        ),
        exclusion=gallery.exclusions.of(gallery.store, gallery.state, where) if where else None,
        reranker=Reranker.create(gallery, options.get("rerank"), options.get("rerank_by", "soft")),
        rescore=_rescoring(gallery, options.get("rescore")),
        actor=options.get("actor"),
        case=options.get("case"),
    )


def _rescoring(gallery: Bound, method: str | None) -> Callable[[Sequence[Face], Integers], Floats] | None:
    if method is None:
        return None
    if method not in ("parts", "corrected"):
        raise InputError(f"--rescore must be parts or corrected, not {method!r}")
    # The 3D methods load SciPy, which an ordinary search should not wait for.
    from vultus.workflows.rescoring import Rescorer

    return Rescorer(gallery, by_parts=method == "parts").scores


def _reader(gallery: Bound, query: Query, options: SearchOptions) -> Reader:
    crop = bool(query.rescore or (query.reranker and query.reranker.needs_crops))
    return gallery.reader(options.get("face"), options.get("min_quality"), crop=crop)


def _probes(
    gallery: Bound, groups: Sequence[Sequence[Entry]], reader: Reader, options: SearchOptions
) -> Iterator[Probe]:
    entries = list(itertools.chain(*groups))
    read = acquire(entries, reader, progress=options.get("progress", silent))
    for group in groups:
        pieces = list(itertools.islice(read, len(group)))
        yield make_probe(pieces, gallery.calibration, same_person=options.get("same_person", False))


def _everyone(
    gallery: Bound, groups: Sequence[Sequence[Entry]], reader: Reader, options: SearchOptions
) -> Iterator[Probe]:
    read = map_in_order(reader.read_everyone, itertools.chain(*groups))
    for done, people in enumerate(read, start=1):
        options.get("progress", silent)("Reading faces", done, len(groups))
        for number, person in enumerate(people, start=1):
            yield make_probe([person], gallery.calibration, face=number if person.faces else None)
