"""A search with and without `--where`, in a gallery of made-up people who each have a sex."""

import time

import numpy as np

from benchmarks.bench import Bench
from benchmarks.synthetic_gallery import World
from vultus.workflows.gallery import Gallery

SEARCHES = 60


def run(bench: Bench) -> None:
    size = 10_000 if bench.quick else 1_000_000
    with Gallery(World(bench).gallery(bench, size)) as gallery:
        probes = gallery.store.arrays_of(range(size // 2, size // 2 + SEARCHES)).embeddings
        probes = probes + np.random.default_rng(0).normal(0, 3 * probes.std(), probes.shape)
        filters = (None, "sex=female")
        spent(gallery, probes[0], None)
        first = spent(gallery, probes[0], filters[1])
        # Taken in turn, so that whatever else the machine does falls on both alike.
        times = [[spent(gallery, probe, where) for where in filters] for probe in probes]
    names = ("none (median)", f"{filters[1]} (median)", f"{filters[1]}, first use in a process")
    rows = zip(names, (f"{1e3 * seconds:.1f}" for seconds in (*np.median(times, axis=0), first)), strict=True)
    bench.table(f"One search of {size:,} faces", ("Filter", "Processor ms"), rows)


def spent(gallery: Gallery, probe: np.ndarray, where: str | None) -> float:
    start = time.process_time()
    gallery.search_embeddings(probe, where=where)
    return time.process_time() - start
