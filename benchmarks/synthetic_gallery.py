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
from vultus.gallery import audit, erasure, rows, schema
from vultus.gallery.database import insert_rows
from vultus.gallery.records import Event
from vultus.gallery.store import Store
from vultus.matching.calibration import Calibration, load_calibration
from vultus.models.pack import load_pack
from vultus.tables.writer import write_table
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.sources import read_source

# Kept between suites, because they take minutes to make. Delete the folder to get the room back.
FOLDER = CACHE / "galleries"
_FACES_AT_ONCE = 100_000
_MOST_IMPORTED = 1_000_000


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
            self.fill(bench, path, min(size, _MOST_IMPORTED))
            with Store.open(path) as store:
                _append_the_rest(store, self.tables(size, [self.planted.table()]))
                store.index(load_calibration(load_pack())).refresh()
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


def _append_the_rest(store: Store, tables: Iterator[pl.DataFrame]) -> None:
    """Write the rows that an import of the remaining faces would, without its checks: several times as fast."""
    state, (by_name,) = store.state(), schema.subjects.indexes
    geometry = rows.embedding_row(1, store.faces([1])[1].face)[-1]
    with store.database.writing() as connection:
        by_name.drop(connection, checkfirst=True)
    faces = subjects = 0
    for table in tables:
        new = table.with_row_index("id", faces + 1).with_columns(owner=pl.col("subject").rle_id() + subjects + 1)
        faces, subjects = new["id"][-1], new["owner"][-1]
        new = new.filter(pl.col("id") > state.faces)
        people = new.filter(pl.col("owner") > state.subjects).select("owner", "subject").unique(maintain_order=True)
        if new.is_empty():
            continue
        vectors = new["embedding"].to_numpy()
        blobs, ids = vectors.view(f"V{vectors[0].nbytes}").ravel().tolist(), new["id"].to_list()
        labels = new.select(pl.struct("sex").struct.json_encode()).to_series().to_list()
        contents = {
            schema.subjects: [(owner, rows.name_key(name)) for owner, name in people.rows()],
            schema.names: [(owner, name, name) for owner, name in people.rows()],
            schema.faces: [(n, owner, n, None) for n, owner in new.select("id", "owner").rows()],
            schema.embeddings: [(n, blob, None, "photo", 0.0, geometry) for n, blob in zip(ids, blobs, strict=True)],
            schema.sources: [
                (n, f"faces.parquet, row {n}", blob[:32], None, None, None, label)
                for n, blob, label in zip(ids, blobs, labels, strict=True)
            ],
        }
        with store.database.writing() as connection:
            for into, content in contents.items():
                insert_rows(connection, into, content)
            erasure.adjust_counts(connection, subjects=len(people), faces=len(new))
            audit.append_revision(connection, [Event("import", details={"count": len(new)})], actor=None)
    with store.database.writing() as connection:
        by_name.create(connection)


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
