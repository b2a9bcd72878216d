"""A gallery of 200,000 faces on PostgreSQL. VULTUS_POSTGRES_BIN names the folder of its programs."""

import itertools

import vultus
from benchmarks.bench import Bench
from benchmarks.synthetic_gallery import World, share_found
from scripts import postgres


def run(bench: Bench) -> None:
    if not (binaries := postgres.binaries()):
        raise SystemExit("set VULTUS_POSTGRES_BIN to the folder with initdb and pg_ctl")
    size, world = 25_000 if bench.quick else 200_000, World(bench)
    with postgres.temporary_server(binaries, "-c shared_buffers=1GB -c maintenance_work_mem=1GB") as server:
        url = server.new_database("gallery")
        world.fill(bench, url, size)
        measure(bench, world, url, size)


def measure(bench: Bench, world: World, url: str, size: int) -> None:
    probes, rows = world.probes.embeddings[:1000], itertools.count()
    with vultus.Gallery(url) as gallery:
        calibration = gallery.calibration
        index, asked = gallery.store.index(calibration), calibration.templates(probes)
        found, exact = index.search(asked, 10).face_ids, world.exact_best(calibration, size, probes, 10)
        mates = world.planted.subjects.searchsorted(world.probes.subjects[:1000]) + 1
        first = exact[:, 0] == mates
        figures = {
            f"Mates kept at rank 1, of the {first.sum()} that exact search puts there": (
                f"{(found[first, 0] == mates[first]).mean():.1%}"
            ),
            "Share of the exact top 10": f"{share_found(found, exact):.1%}",
        }
        searches = {
            "`Index.search`": lambda: index.search(asked[[next(rows)]], 10),
            "`Gallery.search_embeddings`": lambda: gallery.search_embeddings(probes[next(rows)]),
        }
        for name, search in searches.items():
            figures[f"One query, {name}"] = f"{bench.seconds(search, repeats=201) * 1e3:.1f} ms"
    bench.table(f"PostgreSQL, {size:,} faces", ["What", "Measured"], figures.items())
