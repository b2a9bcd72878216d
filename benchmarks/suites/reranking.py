"""Rank-1 and mean average precision after each step of re-ranking: London's hard probes against its fronts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import cv2
import numpy as np

from benchmarks.bench import Bench
from benchmarks.people import seen_in_fit
from scripts.test_assets import CACHE
from vultus.matching.attributes import Attributes, load_attributes
from vultus.matching.reranking import STEPS, Clue
from vultus.media.photo import encode_jpeg, read_photo
from vultus.tables.entry import Entry
from vultus.training.attribute_labels import AGE_GROUPS, age_group_names
from vultus.workflows.gallery import Gallery
from vultus.workflows.rerank import Reranker
from vultus.workflows.search_results import SearchResult
from vultus.workflows.sources import read_source
from vultus.workflows.train_attributes import train_attributes

# Sides to which a 450-pixel front is shrunk, which leave about 10 and 7 pixels between the eyes.
DEGRADED_SIDES = (64, 44)
DEEP = 50
Choice = Callable[[Entry], Reranker | None]


def run(bench: Bench) -> None:
    london = read_source(bench.data / "london" / "manifest.csv")
    # Probes and fronts were taken at one sitting, so no time has passed between them.
    fronts = [replace(entry, taken=date.today()) for entry in london if entry.name.startswith("neutral_front")]
    unseen = [entry for entry in london if not seen_in_fit("london", str(entry.subject))]
    probes = {
        "turned": [entry for entry in unseen if "3quarter" in entry.name],
        "degraded": [
            degraded(e, side) for e in unseen if e.name.startswith("smiling_front") for side in DEGRADED_SIDES
        ],
    }
    for name in ("standard", "classic"):
        with Gallery(bench.scratch / f"{name}.vultus", pack=name) as gallery:
            gallery.enroll(fronts)
            estimators = [load_attributes(gallery.pack, trained(bench, "half-face", "standard"))]
            if name == "standard":
                estimators.append(load_attributes(gallery.pack, trained(bench, "embedding", name)))
            found = {
                kind: searched(gallery, one[:: 20 if bench.quick else 1], estimators[0]) for kind, one in probes.items()
            }
            rows = [
                (title, *(figures(gallery, results, choice, top) for results in found.values()))
                for title, choice, top in variants(estimators)
            ]
        headers = [f"{kind}, {len(results)} of {len(probes[kind])} acquired" for kind, results in found.items()]
        bench.table(f"{name}: rank-1 / mean average precision", ("Order", *headers), rows)


def trained(bench: Bench, method: str, pack: str) -> Path:
    """Return estimators trained on UTKFace, which are kept for the next run."""
    path = CACHE / "attributes" / f"{method}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # A linear head has no epochs; they would only be spent on the networks beside it.
        options = {"epochs": 1} if method == "embedding" else {}
        train_attributes(
            bench.data / "utkface" / "manifest.csv", path, keep=method, pack=pack, face="center", **options
        )
    return path


def degraded(entry: Entry, side: int) -> Entry:
    small = cv2.resize(read_photo(entry.media, entry.name).pixels, (side, side), interpolation=cv2.INTER_AREA)
    compressed = read_photo(encode_jpeg(small, quality=40), entry.name).pixels
    return replace(entry, media=cv2.resize(compressed, (160, 160), interpolation=cv2.INTER_CUBIC))


def searched(gallery: Gallery, probes: Sequence[Entry], networks: Attributes) -> list[tuple[Entry, SearchResult]]:
    """Search once, with the probes' crops, and put the candidates back in the order of their scores."""
    results = gallery.search_each(list(probes), top=DEEP, face="center", rerank=networks)
    return [
        (entry, replace(result, candidates=tuple(sorted(result.candidates, key=lambda one: -one.score))))
        for entry, result in zip(probes, results, strict=True)
        if result.candidates
    ]


def true_labels(entry: Entry, columns: Sequence[str]) -> tuple[Clue, ...]:
    labels = {column: entry.covariates.get(column) for column in columns}
    if "age" in columns and entry.age is not None:
        labels["age"] = age_group_names(AGE_GROUPS)[sum(entry.age >= start for start in AGE_GROUPS)]
    return tuple(Clue.stated(f"{column}={label}:1") for column, label in labels.items() if label)


def variants(estimators: Sequence[Attributes]) -> Iterator[tuple[str, Choice, int]]:
    def stated(rule: str, columns: Sequence[str]) -> Choice:
        return lambda entry: Reranker(rule, true_labels(entry, columns), None)

    def estimated(rule: str, attributes: Attributes, columns: Sequence[str]) -> Choice:
        some = replace(attributes, estimators=tuple(one for one in attributes.estimators if one.column in columns))
        return lambda _: Reranker(rule, (), some)

    steps = [STEPS[:count] for count in (1, 2, 3)]
    yield "by score", lambda _: None, 10
    for columns in steps:
        yield f"true labels, stepwise: {', '.join(columns)}", stated("labels", columns), 10
    yield "true labels, soft", stated("soft", STEPS), 10
    yield f"true labels, stepwise, top {DEEP}", stated("labels", STEPS), DEEP
    for attributes in estimators:
        for rule in ("labels", "features"):
            for columns in steps if attributes.method == "half-face" else steps[-1:]:
                title = f"{attributes.method} {rule}, stepwise: {', '.join(columns)}"
                yield title, estimated(rule, attributes, columns), 10
        yield f"{attributes.method}, soft", estimated("soft", attributes, STEPS), 10


def figures(gallery: Gallery, results: Sequence[tuple[Entry, SearchResult]], choice: Choice, top: int) -> str:
    """With one mate for each probe, its average precision is 1 over the mate's rank, and 0 beyond the list."""
    precisions = []
    for entry, result in results:
        result, reranker = replace(result, candidates=result.candidates[:top]), choice(entry)
        names = [one.subject for one in (reranker.reranked(gallery.store, result) if reranker else result).candidates]
        precisions.append(1 / (names.index(entry.subject) + 1) if entry.subject in names else 0)
    return f"{np.mean(np.equal(precisions, 1)):.1%} / {np.mean(precisions):.1%}"
