"""A gallery's faces as a Parquet table and a folder of crops."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from vultus.errors import InputError
from vultus.gallery import queries, rows, schema
from vultus.gallery.database import last_id
from vultus.gallery.records import Event, State, StoredFace
from vultus.gallery.store import Store
from vultus.progress import Progress, silent
from vultus.tables.writer import write_table
from vultus.workflows.gallery_table import CALIBRATION_FILE, TABLE_FILE, columns

_SUBJECTS_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Exported:
    folder: Path
    faces: int


def export_gallery(
    store: Store,
    folder: str | os.PathLike[str],
    *,
    crops: bool = True,
    actor: str | None = None,
    case: str | None = None,
    progress: Progress = silent,
) -> Exported:
    """Write faces.parquet, the crops and the gallery's own calibration to a new folder, whole or not at all."""
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: is there already; an export needs a new or empty folder")
    try:
        scratch = Path(tempfile.mkdtemp(dir=folder.resolve().parent, prefix=".partial-"))
        try:
            state = store.state()
            store.record([Event("export", details={"faces": state.faces, "crops": crops})], actor, case)
            if calibration := store.calibration():
                _write_private(scratch / CALIBRATION_FILE, calibration)
            count = write_table(_frames(store, state, scratch, crops, progress), scratch / TABLE_FILE)
            scratch.replace(folder.resolve())
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror or error}") from error
    return Exported(folder, count)


def _write_private(path: Path, content: bytes) -> None:
    path.touch(0o600)
    path.write_bytes(content)


def _frames(store: Store, state: State, folder: Path, crops: bool, progress: Progress) -> Iterator[pl.DataFrame]:
    """Yield whole subjects, each from one moment, in short transactions that hold up no erasure."""
    with store.database.connected() as connection:
        last_subject = last_id(connection, schema.names)
    kinds, done = columns(state.pack.dimension), 0
    yield pl.DataFrame(schema=kinds)
    for start in range(1, last_subject + 1, _SUBJECTS_AT_ONCE):
        ids = range(start, start + _SUBJECTS_AT_ONCE)
        with store.database.reading() as connection:
            queries.require_pack(store.name, queries.state(connection), state.pack.fingerprint)
            names = queries.subject_names(connection, ids)
            found = queries.stored_faces(
                connection, schema.faces.c.subject_id.between(ids[0], ids[-1]), with_crops=crops
            )
        if not found:
            continue
        faces, sources = [stored.face for stored in found], [stored.source for stored in found]
        values = {
            "subject": [names[stored.subject_id] for stored in found],
            "embedding": np.array([face.embedding for face in faces]),
            "pack": [state.pack.name] * len(found),
            "pack_fingerprint": [state.pack.fingerprint] * len(found),
            "path": [source.name for source in sources],
            **{name: [getattr(source, name) for source in sources] for name in ("sha256", "age", "taken")},
            "covariates": [rows.json_text(source.covariates) if source.covariates else None for source in sources],
            **{
                name: [getattr(face, name) for face in faces]
                for name in ("kind", "time", "quality", "yaw", "eye_distance", "confidence")
            },
            "box": np.array([face.box for face in faces]),
            "landmarks": np.array([face.landmarks.ravel() for face in faces]),
            "crop": [_saved_crop(folder, stored) for stored in found],
            "crop_transform": np.array([face.crop.transform.ravel() if face.crop else [np.nan] * 6 for face in faces]),
            "assessment": [
                None if stored.assessment is None else rows.json_text(stored.assessment) for stored in found
            ],
        }
        yield pl.DataFrame(values, schema=kinds)
        done += len(found)
        progress("Exporting", done, max(done, state.faces))


def _saved_crop(folder: Path, stored: StoredFace) -> str | None:
    if stored.face.crop is None:
        return None
    name = f"crops/{stored.id // 10_000}/{stored.id}.jpg"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    _write_private(folder / name, stored.face.crop.jpeg)
    return name
