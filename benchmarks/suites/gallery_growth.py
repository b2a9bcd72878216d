"""How time and memory grow from one million faces to ten. It needs about 20 GB of disk."""

import itertools
from pathlib import Path

import vultus
from benchmarks.bench import Bench
from benchmarks.suites.gallery_search import everyday
from benchmarks.synthetic_gallery import World


def run(bench: Bench) -> None:
    world = World(bench)
    sizes = (20_000, 200_000) if bench.quick else (1_000_000, 10_000_000)
    small, large = (_figures(bench, world, world.gallery(bench, size)) for size in sizes)
    rows = [(name, figure, large[name]) for name, figure in small.items()]
    bench.table("Growth", ["What", *(f"{size:,} faces" for size in sizes)], rows)


def _figures(bench: Bench, world: World, path: Path) -> dict[str, str]:
    probes, rows = world.probes.embeddings[:1000], itertools.count()
    with vultus.Gallery(path) as gallery:
        one = bench.seconds(lambda: gallery.search_embeddings(probes[next(rows)]), repeats=51)
        every = bench.seconds(lambda: gallery.search_embeddings(probes), repeats=1)
        index_bytes = sum(file.stat().st_size for file in gallery.store.database.folder.glob("templates_*"))
    return {
        "Gallery file, without crops": f"{path.stat().st_size / 1e9:.2f} GB",
        "Index": f"{index_bytes / 1e9:.2f} GB",
        "One query": f"{one * 1e3:.1f} ms",
        "1,000 queries": f"{every:.1f} s",
        **everyday(bench, world, path),
    }
