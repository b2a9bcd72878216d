"""Reading subjects and faces, inside the caller's transaction."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, func, select

from vultus.errors import GalleryError, InputError
from vultus.gallery import rows
from vultus.gallery.database import among
from vultus.gallery.records import FaceArrays, State, StoredFace, Subject, SubjectPage
from vultus.gallery.schema import assessments, crops, embeddings, faces, gallery, names, sources, subjects
from vultus.models.identity import PackIdentity

# Built once: constructing a statement costs more than running it.
_STATE = select(
    *gallery.c["pack_name", "pack_location", "pack_fingerprint", "dimension"],
    *gallery.c["calibration_id", "subjects", "faces", "revision", "revision_hash"],
    select(func.coalesce(func.max(embeddings.c.id), 0)).scalar_subquery(),
)
_BY_NAME_KEY = (
    select(names.c.name, names.c.id)
    .join_from(subjects, names, names.c.id == subjects.c.id)
    .where(among(subjects.c.name_key))
)
_NAMES = select(names.c.id, names.c.name).where(among(names.c.id), names.c.name.is_not(None))
_FACE_COUNTS = select(faces.c.subject_id, func.count()).where(among(faces.c.subject_id)).group_by(faces.c.subject_id)
FACES_WITH_EMBEDDINGS = faces.join(embeddings, embeddings.c.id == faces.c.id)
FACES_WITH_SOURCES = faces.join(sources, sources.c.id == faces.c.source_id)
SOURCE_COLUMNS = sources.c["name", "sha256", "path", "age", "taken", "covariates"]
_ARRAYS = (
    select(faces.c.id, faces.c.subject_id, *embeddings.c["embedding", "yaw", "quality", "kind"])
    .select_from(FACES_WITH_EMBEDDINGS)
    .where(among(faces.c.subject_id))
    .order_by(faces.c.subject_id, faces.c.id)
)
_FACES = (
    select(faces.c.subject_id, embeddings, *SOURCE_COLUMNS, assessments.c.content)
    .select_from(FACES_WITH_EMBEDDINGS)
    .join(sources, sources.c.id == faces.c.source_id)
    .outerjoin(assessments, assessments.c.id == faces.c.assessment_id)
    .order_by(faces.c.id)
)
_FACES_WITH_CROPS = _FACES.add_columns(crops.c.transform, crops.c.jpeg).outerjoin(crops, crops.c.id == faces.c.id)


def state(connection: Connection) -> State:
    name, location, fingerprint, dimension, *rest = connection.execute(_STATE).one()
    return State(PackIdentity(name, location, fingerprint, dimension), *rest)


def require_pack(gallery_name: str, found: State, fingerprint: str) -> None:
    """Refuse embeddings or calibrations of another pack, whose scores would mean nothing here."""
    if found.pack.fingerprint != fingerprint:
        raise GalleryError(
            f"{gallery_name}: holds faces of the pack {found.pack.name} ({found.pack.fingerprint[:12]}), not of "
            f"this one ({fingerprint[:12]}); use its own pack, or change it with `vultus gallery upgrade`"
        )


def subject_ids(connection: Connection, wanted: Iterable[str]) -> dict[str, int]:
    """Return the id of each name that is enrolled."""
    stored = {name: rows.stored_name(name) for name in wanted}
    keys = sorted({rows.name_key(name) for name in stored.values()})
    found = dict(connection.execute(_BY_NAME_KEY, {"ids": keys}).all())
    return {name: found[form] for name, form in stored.items() if form in found}


def subject_names(connection: Connection, ids: Iterable[int]) -> dict[int, str]:
    return dict(connection.execute(_NAMES, {"ids": ids}).all())


def subject(connection: Connection, gallery_name: str, name: str) -> Subject:
    if found := subject_ids(connection, [name]).get(name):
        return _with_counts(connection, [(found, rows.stored_name(name))])[0]
    alike = subject_page(connection, search=name, offset=0, limit=3).subjects if name else ()
    hint = f"; names that contain it: {', '.join(other.name for other in alike)}" if alike else ""
    raise InputError(f"{gallery_name}: no subject is named {name!r}{hint}")


def subject_page(connection: Connection, *, search: str, offset: int, limit: int | None) -> SubjectPage:
    """Return, in order of name, the subjects whose name contains `search`, whatever its case and accents."""
    text = rows.folded(rows.storable(search))
    fits = names.c.folded.contains(text, autoescape=True) if text else names.c.folded.is_not(None)
    counted: Select[Any] = select(func.count()).where(fits) if text else select(gallery.c.subjects)
    page = select(names.c.id, names.c.name).where(fits).order_by(names.c.folded, names.c.id)
    found = connection.execute(page.offset(offset).limit(limit)).all()
    return SubjectPage(connection.execute(counted).scalar_one(), _with_counts(connection, found))


def _with_counts(connection: Connection, found: Any) -> tuple[Subject, ...]:
    counts = dict(connection.execute(_FACE_COUNTS, {"ids": [row[0] for row in found]}).all())
    return tuple(Subject(subject_id, name, counts.get(subject_id, 0)) for subject_id, name in found)


def stored_faces(connection: Connection, which: ColumnElement[bool], *, with_crops: bool) -> list[StoredFace]:
    return [
        StoredFace(
            row.id,
            row.subject_id,
            rows.face_from(row, with_crop=with_crops),
            rows.source_from(row),
            None if row.content is None else json.loads(row.content),
        )
        for row in connection.execute((_FACES_WITH_CROPS if with_crops else _FACES).where(which))
    ]


def face_arrays(connection: Connection, ids: Iterable[int]) -> FaceArrays:
    found = connection.execute(_ARRAYS, {"ids": ids}).all()
    face_ids, owners, blobs, yaw, quality, kinds = zip(*found, strict=True) if found else [()] * 6
    dimension = len(blobs[0]) // 4 if blobs else state(connection).pack.dimension
    return FaceArrays(
        np.array(face_ids, np.int64),
        np.array(owners, np.int64),
        rows.matrix_from(blobs, dimension),
        np.array(yaw, np.float64),
        np.array(quality, np.float64),
        np.array(kinds, np.str_),
    )
