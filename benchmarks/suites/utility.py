"""How well the utility predicts scores, on people whom no fit saw, and how well ratings are completed."""

import time
from collections import Counter

import numpy as np

from benchmarks.bench import Bench
from benchmarks.people import seen_in_fit
from benchmarks.simulated_raters import simulated_ratings
from vultus.evaluation.discard import error_against_discard, rank_correlation
from vultus.matching.calibration import load_calibration
from vultus.models.pack import Pack, load_pack
from vultus.tables.manifest import read_manifest
from vultus.training.ratings import rate_faces
from vultus.training.score_labels import best_photos, score_labels
from vultus.workflows.acquire import Reader, acquire


def run(bench: Bench) -> None:
    _predictions(bench, load_pack("standard"), ("cfp", "lfw", "fgnet"))
    if not bench.quick:
        _predictions(bench, load_pack("classic"), ("lfw", "fgnet"))
    _ratings(bench)


def _predictions(bench: Bench, pack: Pack, datasets: tuple[str, ...]) -> None:
    areas, correlations, pairs = {}, {}, []
    for dataset in datasets:
        faces, people = _unseen_faces(bench, pack, dataset)
        embeddings = np.array([face.embedding for face in faces])
        templates = load_calibration(pack).templates(embeddings)
        measures = {
            "Utility": np.array([face.quality for face in faces]),
            "Embedding length": np.linalg.norm(embeddings, axis=1).round(4),
            "Detector confidence": np.array([face.confidence for face in faces]),
        }
        scores = templates.against(templates)
        mates = (people[:, None] == people) & ~np.eye(len(people), dtype=bool)
        first, second = np.nonzero(np.triu(mates))
        pairs.append(f"{dataset} ({len(first):,} pairs)")
        for name, values in measures.items():
            curve = error_against_discard(scores[first, second], np.minimum(values[first], values[second]))
            areas.setdefault(name, []).append(curve.relative_area)
        if dataset == "lfw":
            best = best_photos(templates, people, measures["Detector confidence"])
            probes = np.setdiff1d(np.arange(len(faces)), best)
            labels = score_labels(templates[probes], people[probes], templates[best])
            correlations = {name: rank_correlation(values[probes], labels) for name, values in measures.items()}
            mates[:, best] = False
            known = mates[probes].any(axis=1)
            others = (scores * mates).sum(axis=1)[probes][known] / mates[probes][known].sum(axis=1)
            oracle = rank_correlation(others, labels[known])
    rows = [
        [name, *(f"{area:.3f}" for area in (*found, np.mean(found))), f"{correlations[name]:.3f}"]
        for name, found in areas.items()
    ]
    headers = ["Measure", *pairs, "Mean", f"Spearman, lfw ({len(probes):,} probes)"]
    bench.table(f"{pack.name}: mean FNMR over the first 20% discarded, as a share of the start", headers, rows)
    print(f"\nA probe's mean score against its person's other probes correlates with its label at {oracle:.3f}.")


def _unseen_faces(bench: Bench, pack: Pack, dataset: str):
    entries = read_manifest(bench.data / dataset / "manifest.csv")
    photos = Counter(entry.subject for entry in entries)
    unseen = [name for name, count in photos.items() if count > 1 and not seen_in_fit(dataset, name)]
    chosen = set(unseen[:: 4 if bench.quick or pack.name == "classic" else 1])
    wanted = [entry for entry in entries if entry.subject in chosen]
    read = [acquired for acquired in acquire(wanted, Reader(pack, "center")) if acquired.faces]
    return [one.faces[0] for one in read], np.unique([one.entry.subject for one in read], return_inverse=True)[1]


def _ratings(bench: Bench) -> None:
    rows = []
    for photos, raters, pairs in [(300, 10, 200), (13_233, 194, 974)][: 1 if bench.quick else 2]:
        quality = np.random.default_rng(1).normal(size=photos)
        names = [f"{number:05}" for number in range(photos)]
        careless = raters // 10
        table = simulated_ratings(quality, names, raters=raters, pairs=pairs, careless=careless)
        start = time.process_time()
        rated = rate_faces(table)
        seconds = time.process_time() - start
        truth = quality[[int(name) for name in rated.photos]]
        dropped = [not rater.accepted for rater in rated.raters]
        rows.append(
            [
                f"{photos:,}",
                f"{raters} × {pairs}",
                f"{sum(dropped[-careless:])} of {careless}",
                f"{sum(dropped[:-careless])} of {raters - careless}",
                f"{rank_correlation(rated.labels, truth):.3f}",
                f"{seconds:.1f}",
            ]
        )
    headers = ["Photos", "Raters × pairs", "Careless dropped", "Careful dropped", "Spearman with truth", "CPU seconds"]
    bench.table("Simulated raters", headers, rows)
