"""Recorded labels as arrays over the whole gallery, for filters."""

import hashlib
import json
import threading
from functools import partial

import numpy as np
from sqlalchemy import ColumnElement, Connection, select

from vultus.arrays import Integers
from vultus.gallery import queries, rows
from vultus.gallery.array_files import Columns
from vultus.gallery.database import Database, among
from vultus.gallery.mirror import Mirror, Snapshot, mirror
from vultus.gallery.records import Ages, Labels
from vultus.gallery.schema import faces, sources

_CHUNK = 50_000
_LABEL_LAYOUT = {"subjects": np.dtype("<i8"), "digests": np.dtype("<u8")}
_AGE_LAYOUT = {"subjects": np.dtype("<i8"), "ages": np.dtype("<f8"), "taken": np.dtype("<M8[D]")}
_FACES = select(faces.c.id, faces.c.subject_id).select_from(queries.FACES_WITH_SOURCES)


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(rows.storable(text).encode(), digest_size=8).digest())


def _values(connection: Connection, which: ColumnElement[bool], column: str) -> list[tuple[int, int, str]]:
    query = _FACES.add_columns(sources.c.covariates).where(which, sources.c.covariates.is_not(None))
    found = connection.execute(query).all()
    value_in = {text: json.loads(text).get(column, "").strip().casefold() for text in {row[2] for row in found}}
    return [(face_id, subject_id, value_in[text]) for face_id, subject_id, text in found if value_in[text]]


def _derive_labels(column: str, connection: Connection, which: ColumnElement[bool]) -> tuple[Integers, Columns]:
    """Keep a digest of each value: rows of one width can be zeroed in place when a face is erased."""
    found = _values(connection, which, column)
    face_ids, subject_ids, values = zip(*found, strict=True) if found else ((), (), ())
    digest_of = {value: _digest(value) for value in set(values)}
    digests = np.array([digest_of[value] for value in values], np.uint64)
    return np.array(face_ids, np.int64), {"subjects": np.array(subject_ids, np.int64), "digests": digests}


def _derive_ages(connection: Connection, which: ColumnElement[bool]) -> tuple[Integers, Columns]:
    query = _FACES.add_columns(sources.c.age, sources.c.taken).where(which, sources.c.age.is_not(None))
    found = connection.execute(query).all()
    face_ids, *columns = zip(*found, strict=True) if found else [()] * 4
    derived = {name: np.array(values, _AGE_LAYOUT[name]) for name, values in zip(_AGE_LAYOUT, columns, strict=True)}
    return np.array(face_ids, np.int64), derived


class LabelIndex:
    """Reads each column from the store once, and after that only what has changed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._mirrors: dict[str, Mirror] = {}
        self._labels: dict[str, tuple[Snapshot, Labels]] = {}
        self._age_mirror = mirror(database, "ages", _AGE_LAYOUT, _derive_ages, chunk=_CHUNK)
        self._ages: tuple[Snapshot, Ages] | None = None

    def labels(self, column: str) -> Labels:
        with self._lock:
            if column not in self._mirrors:
                name, derive = f"labels_{_digest(column):016x}", partial(_derive_labels, column)
                self._mirrors[column] = mirror(self._database, name, _LABEL_LAYOUT, derive, chunk=_CHUNK)
            while True:
                snapshot = self._now(self._mirrors[column])
                if column in self._labels and self._labels[column][0] is snapshot:
                    return self._labels[column][1]
                labels, complete = self._decoded(column, snapshot)
                if complete or self._now(self._mirrors[column]) is snapshot:
                    self._labels[column] = snapshot, labels

    def ages(self) -> Ages:
        with self._lock:
            snapshot = self._now(self._age_mirror)
            if not (self._ages and self._ages[0] is snapshot):
                known = snapshot.columns["subjects"] > 0
                self._ages = snapshot, Ages(*(snapshot.columns[name][known] for name in _AGE_LAYOUT))
            return self._ages[1]

    def _now(self, arrays: Mirror) -> Snapshot:
        with self._database.connected() as connection:
            state = queries.state(connection)
        return arrays.at(state)

    def _decoded(self, column: str, snapshot: Snapshot) -> tuple[Labels, bool]:
        """Spell out each digest from one face that has it; say too whether none of those has just changed."""
        known = np.flatnonzero(snapshot.columns["subjects"])
        digests = snapshot.columns["digests"][known]
        distinct = np.unique(digests)
        codes = np.searchsorted(distinct, digests)
        examples = np.empty(len(distinct), np.int64)
        examples[codes] = known + 1
        with self._database.connected() as connection:
            found = _values(connection, among(faces.c.id, examples), column)
        spelt = {_digest(value): value for _, _, value in found}
        values = tuple(spelt.get(digest, "") for digest in distinct.tolist())
        return Labels(snapshot.columns["subjects"][known], codes, values), all(values)
