"""Large galleries of made-up embeddings that resemble real ones, with real people planted among them."""

import itertools
import resource
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.bench import Bench
from scripts.test_assets import CACHE
from vultus.matching.calibration import Calibration
from vultus.models.pack import load_pack
from vultus.tables.writer import write_table
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.sources import read_source

# Kept between suites, because they take minutes to make. Delete the folder to get the room back.
FOLDER = CACHE / "galleries"
_FACES_AT_ONCE = 100_000


@dataclass(frozen=True)
class Faces:
    subjects: np.ndarray
    paths: np.ndarray
    embeddings: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Faces":
        return Faces(self.subjects[rows], self.paths[rows], self.embeddings[rows])

    def nth_of_each(self, number: int) -> "Faces":
        """Return photo `number`, from 0, of everyone who has so many; in order of name."""
        order = np.argsort(self.subjects, kind="stable")
        places = np.arange(len(order)) - np.searchsorted(self.subjects[order], self.subjects[order])
        return self[order[places == number]]

    def table(self, suffix: str = "") -> pl.DataFrame:
        sex = pl.Series([], dtype=pl.String).clear(len(self.subjects))
        return pl.DataFrame({"subject": np.char.add(self.subjects, suffix), "embedding": self.embeddings, "sex": sex})


def real_faces(bench: Bench, dataset: str) -> Faces:
    pack = load_pack()
    path = FOLDER / f"{dataset}-{pack.fingerprint}.npz"
    if not path.exists():
        entries = read_source(bench.data / dataset / "manifest.csv")
        read = [one for one in acquire(entries, Reader(pack, "center")) if one.faces]
        FOLDER.mkdir(parents=True, exist_ok=True)
        np.savez(
            path,
            subjects=[one.entry.subject for one in read],
            paths=[one.entry.name for one in read],
            embeddings=[one.faces[0].embedding for one in read],
        )
    return Faces(**np.load(path))


class World:
    """Normal distributions with LFW's mean and its covariances between and within people."""

    def __init__(self, bench: Bench) -> None:
        self.lfw = real_faces(bench, "lfw")
        unit = self.lfw.embeddings / np.linalg.norm(self.lfw.embeddings, axis=1, keepdims=True)
        first, second = self.lfw.nth_of_each(0), self.lfw.nth_of_each(1)
        self.planted, self.probes = first, second
        pairs = first[np.isin(first.subjects, second.subjects)].embeddings, second.embeddings
        differences = np.subtract(*(one / np.linalg.norm(one, axis=1, keepdims=True) for one in pairs))
        within = np.cov(differences.T) / 2
        values, axes = np.linalg.eigh(np.cov(unit.T) - within)
        self._mean = unit.mean(axis=0)
        self._between = np.float32(axes * np.sqrt(values.clip(0))).T
        self._within = np.float32(np.linalg.cholesky(within)).T

    def people(self, random: np.random.Generator, count: int) -> np.ndarray:
        return self._mean + random.standard_normal((count, len(self._mean)), np.float32) @ self._between

    def photos(self, random: np.random.Generator, people: np.ndarray) -> np.ndarray:
        return people + random.standard_normal(people.shape, np.float32) @ self._within

    def tables(self, size: int, planted: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Yield `size` faces: the planted ones, then made-up people, a quarter of whom have two."""
        yield from planted
        left = size - sum(map(len, planted))
        for chunk in itertools.takewhile(lambda n: n * _FACES_AT_ONCE < left, itertools.count()):
            random = np.random.default_rng(chunk)
            owners = np.arange(min(_FACES_AT_ONCE, left - chunk * _FACES_AT_ONCE)) * 4 // 5
            embeddings = self.photos(random, self.people(random, owners[-1] + 1)[owners])
            yield pl.DataFrame({"number": owners + chunk * _FACES_AT_ONCE, "embedding": embeddings}).select(
                subject=pl.format("made-up {}", pl.col("number")),
                embedding="embedding",
                sex=pl.when(pl.col("number") % 2 == 0).then(pl.lit("female")).otherwise(pl.lit("male")),
            )

    def fill(self, bench: Bench, location: Path | str, size: int, planted: list[pl.DataFrame] | None = None):
        """Import a gallery, whose face ids follow the order of `tables`."""
        source = bench.scratch / "faces.parquet"
        write_table(self.tables(size, planted or [self.planted.table()]), source)
        measured_command(bench, size, "import", location, source, "--pack", "standard")
        source.unlink()

    def gallery(self, bench: Bench, size: int) -> Path:
        path = FOLDER / f"{size}-{load_pack().fingerprint}.vultus"
        if not path.with_suffix(".ready").exists():
            self.fill(bench, path, size)
            path.with_suffix(".ready").touch()
        return path

    def exact_best(self, calibration: Calibration, size: int, probes: np.ndarray, k: int) -> np.ndarray:
        """Return each probe's best face ids by plain floating-point products, best first."""
        asked, start = calibration.templates(probes), 1
        scores, ids = np.empty((len(probes), 0), np.float32), np.empty((len(probes), 0), np.int64)
        for table in self.tables(size, [self.planted.table()]):
            block = asked.against(calibration.templates(table["embedding"].to_numpy()))
            best = np.argpartition(block, -k, axis=1)[:, -k:]
            scores = np.hstack([scores, np.take_along_axis(block, best, axis=1)])
            ids, start = np.hstack([ids, best + start]), start + len(table)
        return np.take_along_axis(ids, np.argsort(-scores, axis=1)[:, :k], axis=1)


def share_found(found: np.ndarray, exact: np.ndarray) -> float:
    return float((found[:, :, None] == exact[:, None, :]).any(axis=1).mean())


def measured_command(bench: Bench, size: int, action: str, *arguments: object) -> str:
    """Run `vultus gallery ACTION`, print what it took, and return its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = bench.vultus("gallery", action, *arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    figures = [f"{size:,}", f"{done.seconds:.0f} s", f"{processor:.0f} s", f"{done.peak_mb:.0f} MB"]
    bench.table(f"vultus gallery {action}", ["Faces", "Time", "Processor time", "Peak memory"], [figures])
    return done.output
