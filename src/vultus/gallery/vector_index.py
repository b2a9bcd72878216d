"""The index of a PostgreSQL gallery: a pgvector table for each calibration, with an HNSW graph once it is large."""

import threading
from typing import Any

import numpy as np
from pgvector import HalfVector
from pgvector.psycopg import register_vector
from sqlalchemy import Connection, inspect, select, text

from vultus.arrays import Floats, Integers
from vultus.gallery.database import Database, among
from vultus.gallery.index import PREFIX, Index, Scoring, faces_at_once, index_name
from vultus.gallery.records import State
from vultus.gallery.schema import faces
from vultus.matching.templates import Templates
from vultus.progress import Progress, silent

# Smaller galleries are scanned, which is exact and as quick.
GRAPH_FROM = 20_000
_GRAPH = "m = 24, ef_construction = 128"
_BEAM = 400
# pgvector's limits.
_WIDEST_BEAM = 1000
_GRAPH_DIMENSIONS = 4000
_LOCK = int.from_bytes(b"vultusx")


def _with_last(vectors: Floats, last: Floats) -> Floats:
    """Append a value, so that one inner product takes in the face's term."""
    return np.column_stack([vectors, last])


class VectorIndex(Index):
    def __init__(self, database: Database, calibration: Scoring) -> None:
        super().__init__(database, calibration)
        self._table = index_name(calibration)
        self._lock = threading.Lock()
        self._filled: tuple[int, str | None] | None = None

    def _catch_up(self, state: State, progress: Progress) -> None:
        """Add the new faces. Erased ones have gone already, by the foreign key."""
        with self._lock:
            if self._filled == (state.last_face, state.calibration_id) and self._exists():
                return
            with self._database.connected() as connection:
                connection.exec_driver_sql(f"SELECT pg_advisory_lock({_LOCK})")
                try:
                    self._fill(connection, state, progress)
                except BaseException:
                    # Ending the session gives up its lock, whatever state it is in.
                    connection.invalidate()
                    raise
                connection.exec_driver_sql(f"SELECT pg_advisory_unlock({_LOCK})")
            self._filled = state.last_face, state.calibration_id

    def _exists(self) -> bool:
        with self._database.connected() as connection:
            return bool(connection.exec_driver_sql(f"SELECT to_regclass('{self._table}') IS NOT NULL").scalar())

    def _fill(self, connection: Connection, state: State, progress: Progress) -> None:
        table, run = self._table, connection.exec_driver_sql
        run(
            f"CREATE TABLE IF NOT EXISTS {table} (face_id bigint PRIMARY KEY REFERENCES faces ON DELETE CASCADE, "
            f"template halfvec({self._width + 1}) NOT NULL)"
        )
        known = run(f"SELECT coalesce(max(face_id), 0) FROM {table}").scalar_one()
        if state.last_face > 2 * known:
            # Building a graph at once is several times quicker than growing it.
            run(f"DROP INDEX IF EXISTS {table}_graph")
        chunk = faces_at_once(self._dimension)
        for start in range(known, state.last_face, chunk):
            stop = min(start + chunk, state.last_face)
            run("BEGIN")
            # Holds off these faces' erasure until their templates are there to go with them.
            held = (
                select(faces.c.id).where(faces.c.id.between(start + 1, stop)).with_for_update(read=True, key_share=True)
            )
            face_ids, _, templates = self._read(connection, among(faces.c.id, connection.scalars(held).all()))
            self._copy(connection, face_ids, _with_last(templates.vectors, -templates.terms / 2))
            run("COMMIT")
            progress("Indexing", stop - known, state.last_face - known)
        wanted = state.faces >= GRAPH_FROM and self._width < _GRAPH_DIMENSIONS
        if wanted and run(f"SELECT to_regclass('{table}_graph') IS NULL").scalar():
            progress("Building the graph", 0, 1)
            run(f"CREATE INDEX {table}_graph ON {table} USING hnsw (template halfvec_ip_ops) WITH ({_GRAPH})")
            run(f"ANALYZE {table}")
            progress("Building the graph", 1, 1)

    def _copy(self, connection: Connection, face_ids: Integers, vectors: Floats) -> None:
        driver: Any = connection.connection.driver_connection
        if not driver.adapters.types.get("halfvec"):
            register_vector(driver)
        with driver.cursor() as cursor, cursor.copy(f"COPY {self._table} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int8", "halfvec"])
            for face_id, vector in zip(face_ids.tolist(), vectors, strict=True):
                copy.write_row((face_id, HalfVector(vector)))

    def _shortlist(
        self, state: State, probes: Templates, k: int, subjects: Integers | None
    ) -> tuple[Integers, Integers]:
        self._catch_up(state, silent)
        wanted = k + k // 4 + 8
        distance = "template <#> CAST(probe AS halfvec)"
        source, chosen = self._table, ""
        if subjects is not None or wanted > _WIDEST_BEAM // 2:
            # The graph cannot answer these in full; an expression that it does not index makes a scan.
            distance = f"({distance}) + 0"
        if subjects is not None:
            source += " JOIN faces ON faces.id = face_id"
            chosen = "WHERE subject_id = ANY(CAST(:subjects AS bigint[]))"
        nearest = text(
            "SELECT place - 1, face_id FROM unnest(CAST(:probes AS halfvec[])) WITH ORDINALITY AS asked(probe, place), "
            f"LATERAL (SELECT face_id FROM {source} {chosen} ORDER BY {distance} LIMIT {wanted}) AS found"
        )
        values = {
            "probes": [HalfVector(row).to_text() for row in _with_last(probes.vectors, np.ones(len(probes)))],
            "subjects": None if subjects is None else np.asarray(subjects).tolist(),
        }
        with self._database.reading() as connection:
            beam = min(max(_BEAM, 2 * wanted), _WIDEST_BEAM)
            connection.exec_driver_sql(f"SET LOCAL hnsw.ef_search = {beam}; SET LOCAL jit = off")
            found = np.array([tuple(row) for row in connection.execute(nearest, values)], np.int64).reshape(-1, 2)
        return found[:, 0], found[:, 1]


def drop_all(connection: Connection) -> None:
    for table in inspect(connection).get_table_names():
        if table.startswith(PREFIX) and len(table) == len(PREFIX) + 16 and table.isidentifier():
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {table}")
