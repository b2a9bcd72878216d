"""Faces into a gallery from an export, or from any Parquet table of one pack's embeddings."""

import json
import os
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from vultus.errors import InputError
from vultus.gallery.store import Location, Store
from vultus.matching.calibration import load_calibration
from vultus.models.pack import BUILT_IN, Pack, PackChoice, load_pack
from vultus.progress import Progress, silent
from vultus.workflows.gallery_table import CALIBRATION_FILE, FaceTable
from vultus.workflows.session import Session


@dataclass(frozen=True, slots=True)
class Imported:
    """Counts of faces."""

    added: int
    already_there: int


def import_faces(
    gallery: Location,
    source: str | os.PathLike[str],
    *,
    pack: PackChoice = None,
    actor: str | None = None,
    case: str | None = None,
    progress: Progress = silent,
) -> Imported:
    """Add an export's folder or a Parquet table to a gallery, which is created if need be.

    A table needs `subject` and `embedding`. Without `pack_fingerprint`, `pack` must say what made the
    embeddings. The whole table is checked before anything is added.
    """
    table = FaceTable(Path(source))
    pack = _pack_for(gallery, pack, table)
    table.check(pack.dimension, progress)
    saved = Path(source) / CALIBRATION_FILE
    calibration = load_calibration(pack, saved) if saved.is_file() else None
    Store.open_or_create(gallery, pack.identity).close()
    faces: Counter[bool] = Counter()
    with closing(Session(gallery, pack)) as session:
        store = session.store()
        if calibration and not (store.state().faces or store.calibration()):
            store.set_calibration(calibration.to_bytes(), pack_fingerprint=pack.fingerprint, actor=actor)
        for batch, assessments in table.batches(pack.dimension):
            results = store.add(batch, pack_fingerprint=pack.fingerprint, actor=actor, case=case, as_import=True)
            for place, (file, result) in enumerate(zip(batch, results, strict=True)):
                faces[result.outcome == "added"] += len(file.faces)
                for number, text in assessments.get(place, ()) if result.outcome == "added" else ():
                    store.attach_assessment(result.face_ids[number], json.loads(text))
            progress("Importing", faces.total(), table.height)
        store.index(session.bound().calibration).refresh(progress)
    return Imported(faces[True], faces[False])


def _pack_for(gallery: Location, asked: PackChoice, table: FaceTable) -> Pack:
    if not (asked or table.fingerprint):
        raise InputError(f"{table.path}: does not say which pack made its embeddings; name it with --pack")
    if Store.exists(gallery):
        with closing(Session(gallery, asked)) as session:
            pack = session.bound().pack
    elif asked or table.pack_name in BUILT_IN:
        pack = load_pack(asked or table.pack_name)
    else:
        raise InputError(f"{table.path}: give the folder of the pack that made it with --pack")
    if table.fingerprint not in (None, pack.fingerprint):
        raise InputError(f"{table.path}: its embeddings were made by another pack than {pack.name}")
    return pack
