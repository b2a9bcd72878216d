"""The time and memory of `evaluate` and `fuse` on simulated scores, beside pyeer."""

import json
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.bench import Bench, Run
from vultus.tables.writer import write_table

# What pyeer's own command does before it draws: read the last column of each line, and compute.
_PYEER = """
import sys
from pyeer.eer_info import get_eer_stats
print(get_eer_stats(*([float(line.split()[-1]) for line in open(name)] for name in sys.argv[1:])).eer)
"""
_HEADERS = ["Job", "Seconds", "Peak MB"]


def run(bench: Bench) -> None:
    against_pyeer(bench)
    tables(bench)
    largest(bench)


def against_pyeer(bench: Bench) -> None:
    scores = 100_000 if bench.quick else 10_000_000
    random, files = np.random.default_rng(0), [bench.scratch / "genuine.txt", bench.scratch / "impostor.txt"]
    for path, values in zip(
        files, (random.normal(3.5, 1, scores // 100), random.normal(0, 1, scores // 100 * 99)), strict=True
    ):
        pl.DataFrame({"score": values}).write_csv(path, include_header=False, float_precision=8)
    peer = bench.process(bench.peer_python("pyeer", "pyeer==0.5.6", "setuptools<80"), "-c", _PYEER, *files)
    ours = bench.vultus("evaluate", files[0], "--impostors", files[1], "--json")
    rows = [
        [*_row("pyeer", peer), f"{float(peer.output):.6f}", ""],
        [
            *_row("vultus, with intervals", ours),
            f"{json.loads(ours.output)['eer']:.6f}",
            f"{peer.seconds / ours.seconds:.1f}×",
        ],
    ]
    bench.table(f"{scores:,} scores in pyeer's two files", [*_HEADERS, "EER", "Speed"], rows)


def tables(bench: Bench) -> None:
    photos = 300 if bench.quick else 3163
    small, text, binary, other = (bench.scratch / name for name in ("small.csv", "a.csv", "a.parquet", "b.parquet"))
    for path, size, seed in (small, 100, 0), (text, photos, 0), (binary, photos, 0), (other, photos, 1):
        write_table(_searches(size, seed), path)
    report = ["--by", "sex", "--by", "quality", "--report", bench.scratch / "report.html"]
    jobs = {
        "evaluate, 10,000 rows of CSV": ["evaluate", small],
        "The same with two covariates and a report": ["evaluate", small, *report],
        f"evaluate, {photos**2:,} rows of CSV ({text.stat().st_size / 1e9:.1f} GB)": ["evaluate", text],
        "The same rows in Parquet": ["evaluate", binary],
        "Parquet with two covariates and a report": ["evaluate", binary, *report],
        "fuse two such Parquet tables": ["fuse", binary, other, "-o", bench.scratch / "fused.parquet"],
    }
    bench.table("Scores tables", _HEADERS, [_row(job, bench.vultus(*command)) for job, command in jobs.items()])


def largest(bench: Bench) -> None:
    path = bench.scratch / "largest.parquet"
    rows = write_table(_searches(1000 if bench.quick else 10_000, 0), path)
    bench.table(
        "The largest table", _HEADERS, [_row(f"evaluate, {rows:,} rows in Parquet", bench.vultus("evaluate", path))]
    )


def _row(job: str, ran: Run) -> list[str]:
    return [job, f"{ran.seconds:.1f}", f"{ran.peak_mb:,.0f}"]


def _searches(photos: int, seed: int) -> Iterator[pl.DataFrame]:
    """Yield a table as `compare` writes it, of `photos` probes against as many references, three a person."""
    random, subject = np.random.default_rng(seed), np.arange(photos) // 3

    def repeated(texts: list[str]) -> pl.Series:
        return pl.Series(texts, dtype=pl.Enum(sorted(set(texts))))

    labels = {
        "": repeated([f"person{owner:05}/photo{photo:06}.jpg" for photo, owner in enumerate(subject)]),
        "_subject": repeated([f"person{owner:05}" for owner in subject]),
        "_sex": repeated([("female", "male")[owner % 2] for owner in subject]),
        "_quality": pl.Series(random.uniform(0, 100, photos).round(1), dtype=pl.Float32),
    }
    for start in range(0, photos, 50):
        reference, probe = np.divmod(np.arange(start * photos, min(start + 50, photos) * photos), photos)
        mated = subject[reference] == subject[probe]
        score = random.standard_normal(len(mated), np.float32) + np.float32(3.5) * mated
        sides = {"reference": reference, "probe": probe}
        columns = {side + name: values.gather(rows) for name, values in labels.items() for side, rows in sides.items()}
        matcher = repeated([f"matcher {seed}"]).gather(np.zeros_like(probe))
        yield pl.DataFrame(
            columns | {"mated": mated, "score": score, "match": score > 3.7, "matcher": matcher, "log10_lr": score - 2}
        )
