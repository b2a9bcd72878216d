"""Searching, enrolling and erasing in a gallery of a million faces, beside faiss's exact index."""

import itertools
import time
from pathlib import Path

import faiss
import numpy as np

import vultus
from benchmarks.bench import Bench
from benchmarks.synthetic_gallery import World, share_found


def run(bench: Bench) -> None:
    size, world = 20_000 if bench.quick else 1_000_000, World(bench)
    path = world.gallery(bench, size)
    probes = world.probes.embeddings[:1000]
    with vultus.Gallery(path) as gallery:
        calibration = gallery.calibration
        index, asked = gallery.store.index(calibration), calibration.templates(probes)
        flat = faiss.IndexFlatIP(asked.vectors.shape[1])
        for table in world.tables(size, [world.planted.table()]):
            flat.add(calibration.templates(table["embedding"].to_numpy()).vectors)
        searches = {
            "faiss `IndexFlatIP`": lambda rows: flat.search(asked.vectors[rows], 10),
            "`Index.search`": lambda rows: index.search(asked[rows], 10),
            "`Gallery.search_embeddings`": lambda rows: gallery.search_embeddings(probes[rows]),
        }
        # Taken in turn, so that whatever else the machine does falls on all alike.
        rounds = [[_one_and_all(bench, search) for search in searches.values()] for _ in range(7)]
        times = dict(zip(searches, np.median(rounds, axis=0), strict=True))
        peer_one, peer_all = times["faiss `IndexFlatIP`"]
        rows = [
            (name, f"{one * 1e3:.1f} ms", f"{peer_one / one:.1f}×", f"{every:.2f} s", f"{peer_all / every:.1f}×")
            for name, (one, every) in times.items()
        ]
        headers = ["Top 10", "One query", "Against faiss", f"{len(probes):,} queries", "Against faiss"]
        bench.table(f"Search of {size:,} faces", headers, rows)
        exact = world.exact_best(calibration, size, probes, 10)
        singly = np.vstack([index.search(asked[[row]], 10).face_ids for row in range(100)])
        shares = share_found(index.search(asked, 10).face_ids, exact), share_found(singly, exact[:100])
        bench.table("Share of the exact top 10", ["In a batch", "One by one"], [[f"{x:.2%}" for x in shares]])
    bench.table(f"Everyday work with {size:,} faces", ["What", "Measured"], everyday(bench, world, path).items())


def _one_and_all(bench: Bench, search) -> tuple[float, float]:
    rows = itertools.count()
    # Idle BLAS and OpenMP threads spin for a while, and would slow whoever is timed next.
    time.sleep(0.5)
    return bench.seconds(lambda: search([next(rows)]), repeats=101), bench.seconds(
        lambda: search(slice(None)), repeats=1
    )


def everyday(bench: Bench, world: World, path: Path) -> dict[str, str]:
    """Time a new process's search, and one person's enrolment and erasure, each with the next search."""
    photo = bench.data / "lfw" / world.probes.paths[0]
    figures = {}
    for label, options in (("", ()), (" --where sex=male", ("--where", "sex=male"))):
        runs = [bench.vultus("search", path, photo, "--face", "center", *options) for _ in range(3)]
        middle = sorted(runs, key=lambda run: run.seconds)[1]
        figures[f"`vultus search{label}`, new process"] = f"{middle.seconds:.2f} s, {middle.peak_mb:.0f} MB"
    newcomer = min((bench.data / "london" / "neutral_front").iterdir())
    with vultus.Gallery(path) as gallery:
        gallery.search(newcomer)
        steps = {
            "Enrolling one photo": lambda: gallery.enroll(newcomer, subject="newcomer"),
            "The next search with a photo": lambda: gallery.search(newcomer),
            "Erasing one subject": lambda: gallery.store.erase_subject("newcomer"),
        }
        times = [[bench.seconds(step, repeats=1) for step in steps.values()] for _ in range(5)]
    return figures | {
        name: f"{seconds * 1e3:.0f} ms" for name, seconds in zip(steps, np.median(times, axis=0), strict=True)
    }
