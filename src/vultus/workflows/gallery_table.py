"""The Parquet table of faces that an export writes and an import reads."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from vultus.arrays import Flags, Floats
from vultus.errors import InputError
from vultus.face.record import Crop, Face
from vultus.gallery.enrolment import usable_embeddings
from vultus.gallery.index import faces_at_once
from vultus.gallery.records import Enrolment, Source
from vultus.progress import Progress
from vultus.tables.entry import Kind

TABLE_FILE = "faces.parquet"
CALIBRATION_FILE = "calibration.npz"
_LARGEST_CROP = 5_000_000
# For each enrolment that has any: its faces' places in it, with their quality results as JSON.
Assessments = dict[int, list[tuple[int, str]]]


def columns(dimension: int) -> dict[str, Any]:
    """Return the table's columns and their types. `covariates` and `assessment` are JSON."""
    return {
        "subject": pl.String,
        "embedding": pl.Array(pl.Float32, dimension),
        "pack": pl.String,
        "pack_fingerprint": pl.String,
        "path": pl.String,
        "sha256": pl.String,
        "age": pl.Float64,
        "taken": pl.Date,
        "covariates": pl.String,
        "kind": pl.String,
        "time": pl.Float64,
        "quality": pl.Float64,
        "yaw": pl.Float64,
        "eye_distance": pl.Float64,
        "confidence": pl.Float64,
        "box": pl.Array(pl.Float64, 4),
        "landmarks": pl.Array(pl.Float32, 10),
        "crop": pl.String,
        "crop_transform": pl.Array(pl.Float64, 6),
        "assessment": pl.String,
    }


class FaceTable:
    """Only `subject` and `embedding` are required. Columns that `columns` does not name are covariates."""

    def __init__(self, source: Path) -> None:
        self.path = source / TABLE_FILE if source.is_dir() else source
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file")
        with self._errors():
            self._frame = pl.scan_parquet(self.path, glob=False).rename(lambda name: name.strip().lower())
            self._kinds = self._frame.collect_schema()
            if missing := [name for name in ("subject", "embedding") if name not in self._kinds]:
                raise InputError(f"{self.path}: has no column {missing[0]}, only {', '.join(self._kinds)}")
            self.height: int = self._frame.select(pl.len()).collect().item()
            self.pack_name, self.fingerprint = self._only("pack"), self._only("pack_fingerprint")
        if not self.height:
            raise InputError(f"{self.path}: has no rows")
        self._extras = [name for name in self._kinds if name not in columns(1)]
        # As in a manifest, age and date are labels like any other; an export has them among its covariates.
        dated = [name for name in ("age", "taken") if name in self._kinds and "covariates" not in self._kinds]
        self._labels = self._extras + dated

    def check(self, dimension: int, progress: Progress) -> None:
        """Refuse the table if any row could not be imported."""
        step = 16 * faces_at_once(dimension)
        for start in range(0, self.height, step):
            part = self._part(start, step, dimension)
            self._refuse(start, part["subject"].str.strip_chars().fill_null("") == "", "the subject is empty")
            usable = usable_embeddings(_matrix(part["embedding"]))
            self._refuse(start, ~usable, "the embedding is missing, zero or not finite")
            self._refuse(start, ~part["sha256"].str.contains("^[0-9a-f]{64}$"), "sha256 is not 64 hex digits")
            self._refuse(start, ~part["kind"].is_in(get_args(Kind)), f"kind is not {' or '.join(get_args(Kind))}")
            self._refuse(start, ~part["age"].is_between(0, 150), "age is not between 0 and 150 years")
            for name, sound in (
                ("covariates", _is_text_mapping),
                ("assessment", _is_json),
                ("crop", self._is_crop),
            ):
                bad = [value for value in part[name].drop_nulls().unique() if not sound(value)]
                self._refuse(start, part[name].is_in(bad), f"{name} {_COMPLAINTS[name]}")
            placed = np.isfinite(np.hstack([_matrix(part["landmarks"]), _matrix(part["crop_transform"])])).all(axis=1)
            self._refuse(
                start,
                part["crop"].is_not_null().to_numpy() & ~placed,
                "a crop needs landmarks and crop_transform",
            )
            progress("Checking", start + part.height, self.height)

    def batches(self, dimension: int) -> Iterator[tuple[list[Enrolment], Assessments]]:
        """Yield the rows of a checked table as enrolments, never dividing one file's faces between batches."""
        # Each batch rewrites much of the names' index, so few large ones are best; crops must fit in memory.
        step = faces_at_once(dimension) // 2 if "crop" in self._kinds else 4 * faces_at_once(dimension)
        may_end = self._ends_of_files()
        start = 0
        while start < self.height:
            stop = min(start + step, self.height)
            stop += int(may_end[stop - 1 :].argmax())
            yield self._enrolments(self._part(start, stop - start, dimension), start)
            start = stop

    def _ends_of_files(self) -> Flags:
        """Mark the rows after which no file that has begun has another face."""
        if "sha256" not in self._kinds:
            return np.ones(self.height, bool)
        with self._errors():
            files = self._frame.select(file=pl.struct("subject", "sha256").hash(), known=pl.col("sha256").is_not_null())
            row = pl.col("index")
            last = pl.when("known").then(row.max().over("file")).otherwise(row)
            return (
                files.collect(engine="streaming").with_row_index().select(last.cum_max() == row).to_series().to_numpy()
            )

    def _enrolments(self, part: pl.DataFrame, start: int) -> tuple[list[Enrolment], Assessments]:
        arrays = ("embedding", "box", "landmarks", "crop_transform")
        vectors, boxes, landmarks, transforms = (_matrix(part[name]) for name in arrays)
        landmarks, corners = landmarks.reshape(-1, 5, 2), list(map(tuple, boxes.tolist()))
        files: dict[tuple[str, str], tuple[int, list[Face]]] = {}
        enrolments: list[Enrolment] = []
        assessments: Assessments = {}
        for n, row in enumerate(part.drop(arrays).iter_rows(named=True)):
            key = row["subject"], row["sha256"] or hashlib.sha256(vectors[n]).hexdigest()
            if key not in files:
                covariates = json.loads(row["covariates"]) if row["covariates"] else {}
                covariates.update((name, str(row[name])) for name in self._labels if row[name] not in (None, ""))
                name = row["path"] or f"{self.path.name}, row {start + n + 1}"
                files[key] = len(enrolments), []
                source = Source(name, key[1], None, row["age"], row["taken"], covariates)
                enrolments.append(Enrolment(key[0], source, files[key][1]))
            elif not row["sha256"]:
                # The same embedding again: a file of its own, which the store will find it has already.
                enrolments.append(enrolments[files[key][0]])
                continue
            place, faces = files[key]
            if row["assessment"]:
                assessments.setdefault(place, []).append((len(faces), row["assessment"]))
            crop = row["crop"] and Crop((self.path.parent / row["crop"]).read_bytes(), transforms[n].reshape(2, 3))
            faces.append(
                Face(
                    box=corners[n],
                    landmarks=landmarks[n],
                    confidence=row["confidence"],
                    embedding=vectors[n],
                    yaw=row["yaw"],
                    eye_distance=row["eye_distance"],
                    quality=row["quality"],
                    kind=row["kind"],
                    time=row["time"],
                    crop=crop,
                )
            )
        return enrolments, assessments

    def _part(self, start: int, count: int, dimension: int) -> pl.DataFrame:
        """Return some rows with every column, in its type. A face of unknown pose is taken as frontal."""
        with self._errors():
            part = self._frame.slice(start, count).collect()
        given = part["embedding"]
        if not isinstance(given.dtype, pl.List | pl.Array):
            raise InputError(f"{self.path}: column embedding must hold lists of numbers, not {given.dtype}")
        lengths = given.list.len() if isinstance(given.dtype, pl.List) else given.arr.len()
        self._refuse(start, lengths != dimension, f"the embedding does not have the pack's {dimension} values")
        typed = []
        for name, kind in (columns(dimension) | dict.fromkeys(self._extras, pl.String)).items():
            with self._errors(f"column {name} cannot be read as {kind}"):
                typed.append(_as(part[name], kind) if name in part else pl.Series(name, [], kind).clear(part.height))
        return pl.DataFrame(typed).with_columns(
            pl.col("kind").str.to_lowercase().fill_null("photo"),
            pl.col("sha256").str.to_lowercase(),
            pl.col("subject").str.strip_chars() if "pack_fingerprint" not in self._kinds else pl.col("subject"),
            pl.col("yaw").fill_nan(None).fill_null(0.0),
            pl.col("confidence", "eye_distance").fill_null(math.nan),
            pl.col("age", "quality", "time").fill_nan(None),
        )

    def _only(self, column: str) -> str | None:
        if column not in self._kinds:
            return None
        values = self._frame.select(pl.col(column).cast(pl.String).unique()).collect(engine="streaming")
        if values.height > 1:
            raise InputError(f"{self.path}: column {column} has several values; a gallery has one pack")
        return values.item() if values.height else None

    def _is_crop(self, name: str) -> bool:
        """A table must not be able to have other files of the machine copied into a gallery."""
        path = (self.path.parent / name.replace("\0", "?")).resolve()
        return (
            path.is_relative_to(self.path.parent.resolve()) and path.is_file() and path.stat().st_size <= _LARGEST_CROP
        )

    def _refuse(self, start: int, bad: pl.Series | Flags, cause: str) -> None:
        if len(places := pl.Series(bad).arg_true()):
            raise InputError(f"{self.path}: row {start + places[0] + 1}: {cause}")

    @contextmanager
    def _errors(self, cause: str = "cannot be read as a Parquet table") -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"{self.path}: {cause}: {str(error).splitlines()[0]}") from None


_COMPLAINTS = {
    "covariates": "is not a JSON object of texts",
    "assessment": "is not JSON",
    "crop": "is not a file of at most 5 MB inside the table's folder",
}


def _as(cells: pl.Series, kind: Any) -> pl.Series:
    if kind == pl.Date and cells.dtype == pl.String:
        return cells.str.to_date("%Y-%m-%d")
    if kind == pl.Date and cells.dtype.is_numeric():
        raise pl.exceptions.InvalidOperationError("it holds numbers")
    return cells.cast(kind)


def _matrix(cells: pl.Series) -> Floats:
    """Return an array column as rows of numbers, NaN where they are missing."""
    return np.where(cells.is_null().to_numpy()[:, None], np.nan, cells.to_numpy())


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _is_text_mapping(text: str) -> bool:
    value = json.loads(text) if _is_json(text) else None
    return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())
