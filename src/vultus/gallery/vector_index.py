"""The index of a PostgreSQL gallery: a pgvector table for each calibration, with an HNSW graph once it is large."""

from typing import Any

import numpy as np
from pgvector import HalfVector
from pgvector.psycopg import register_vector
from sqlalchemy import Connection, inspect, select, text

from vultus.arrays import Floats, Integers
from vultus.gallery.database import Database, among
from vultus.gallery.index import PREFIX, Index, Scoring, Shortlist, faces_at_once, index_name
from vultus.gallery.records import State
from vultus.gallery.scan import Barred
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


def _exists(connection: Connection, relation: str) -> bool:
    return bool(connection.exec_driver_sql(f"SELECT to_regclass('{relation}') IS NOT NULL").scalar())


class VectorIndex(Index):
    def __init__(self, database: Database, calibration: Scoring) -> None:
        super().__init__(database, calibration)
        self._table = index_name(calibration)
        self._graph = f"{self._table}_graph"

    def _catch_up(self, state: State, progress: Progress) -> None:
        """Add the new faces. Erased ones have gone already, by the foreign key."""
        wants_graph = state.faces >= GRAPH_FROM and self._width < _GRAPH_DIMENSIONS
        with self._database.connected() as connection:
            run = connection.exec_driver_sql
            current = f"SELECT (SELECT max(face_id) FROM {self._table}) >= (SELECT max(id) FROM faces)"
            if _exists(connection, self._graph if wants_graph else self._table) and run(current).scalar():
                return
            run(f"SELECT pg_advisory_lock({_LOCK})")
            try:
                self._fill(connection, state, progress)
                if wants_graph and not _exists(connection, self._graph):
                    progress("Building the graph", 0, 1)
                    self._build_graph(connection, state.faces)
                    progress("Building the graph", 1, 1)
            except BaseException:
                # Ending the session gives up its lock, whatever state it is in.
                connection.invalidate()
                raise
            run(f"SELECT pg_advisory_unlock({_LOCK})")

    def _fill(self, connection: Connection, state: State, progress: Progress) -> None:
        run = connection.exec_driver_sql
        if not _exists(connection, self._table):
            run(
                f"CREATE TABLE {self._table} (face_id bigint PRIMARY KEY REFERENCES faces ON DELETE CASCADE, "
                f"template halfvec({self._width + 1}) NOT NULL)"
            )
        known = run(f"SELECT coalesce(max(face_id), 0) FROM {self._table}").scalar_one()
        if state.last_face > 2 * known:
            # Building a graph at once is several times quicker than growing it.
            run(f"DROP INDEX IF EXISTS {self._graph}")
        chunk = faces_at_once(self._dimension)
        for start in range(known, state.last_face, chunk):
            stop = min(start + chunk, state.last_face)
            run("BEGIN")
            # Holds off these faces' erasure until their templates are there to go with them.
            held = select(faces.c.id).where(faces.c.id.between(start + 1, stop))
            ids = connection.scalars(held.with_for_update(read=True, key_share=True)).all()
            face_ids, _, templates = self._read(connection, among(faces.c.id, ids))
            self._copy(connection, face_ids, _with_last(templates.vectors, -templates.terms / 2))
            run("COMMIT")
            progress("Indexing", stop - known, state.last_face - known)

    def _build_graph(self, connection: Connection, faces: int) -> None:
        run = connection.exec_driver_sql
        run("BEGIN")
        kilobytes = min(faces * (2 * self._width + 1024) // 1024, 2**20)
        if run("SELECT setting::bigint FROM pg_settings WHERE name = 'maintenance_work_mem'").scalar_one() < kilobytes:
            # A graph that outgrows this memory builds many times slower. Parallel workers would need it shared,
            # and a container has little of that.
            run(f"SET LOCAL maintenance_work_mem = {kilobytes}; SET LOCAL max_parallel_maintenance_workers = 0")
        run(f"CREATE INDEX {self._graph} ON {self._table} USING hnsw (template halfvec_ip_ops) WITH ({_GRAPH})")
        run("COMMIT")
        run(f"ANALYZE {self._table}, faces, subjects, names, sources, embeddings")

    def _copy(self, connection: Connection, face_ids: Integers, vectors: Floats) -> None:
        driver: Any = connection.connection.driver_connection
        if not driver.adapters.types.get("halfvec"):
            register_vector(driver)
        with driver.cursor() as cursor, cursor.copy(f"COPY {self._table} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int8", "halfvec"])
            for face_id, vector in zip(face_ids.tolist(), vectors, strict=True):
                copy.write_row((face_id, HalfVector(vector)))

    def _shortlist(self, state: State, probes: Templates, k: int, barred: Barred | None) -> Shortlist:
        self._catch_up(state, silent)
        wanted = k + k // 4 + 8
        vectors = _with_last(probes.vectors, np.ones(len(probes)))
        asked, face_ids, owners = self._nearest(vectors, max(wanted, _BEAM) if barred else wanted)
        if not barred:
            return asked, face_ids, owners
        # Keep the nearest, whoever they are, and the nearest that are not barred.
        free, firsts = ~barred.of(owners), np.searchsorted(asked, asked)
        free_before: Integers = np.cumsum(free) - free
        kept = (np.arange(len(asked)) - firsts < wanted) | (free & (free_before - free_before[firsts] < wanted))
        found = np.array([asked, face_ids, owners])[:, kept]
        short = np.flatnonzero(np.bincount(asked[free], minlength=len(probes)) < wanted)
        if len(short):
            # The scan's list takes the place of the graph's, after the barred faces that the graph found.
            scanned = self._nearest(vectors[short], wanted, barred)
            scanned[0] = short[scanned[0]]
            found = np.hstack([found[:, ~(np.isin(found[0], short) & free[kept])], scanned])
        asked, face_ids, owners = found[:, np.argsort(found[0], kind="stable")]
        return asked, face_ids, owners

    def _nearest(self, vectors: Floats, count: int, barred: Barred | None = None) -> Integers:
        """Return rows of probes' places, face ids and subject ids, by probe and then nearest first."""
        distance, source = "template <#> probe", self._table
        if barred or count > _WIDEST_BEAM // 2:
            # The graph cannot answer these in full; an expression that it does not index makes a scan.
            distance = f"({distance}) + 0"
        if barred:
            source += " JOIN faces ON id = face_id WHERE get_byte(:flags, CAST(least(subject_id, :last) AS int)) = 0"
        nearest = text(
            "SELECT place - 1, face_id, (SELECT subject_id FROM faces WHERE id = face_id) "
            "FROM unnest(CAST(:probes AS halfvec[])) WITH ORDINALITY AS asked(probe, place), LATERAL "
            f"(SELECT face_id, {distance} AS distance FROM {source} ORDER BY distance LIMIT {count}) AS found "
            "ORDER BY place, distance"
        )
        values: dict[str, Any] = {"probes": [HalfVector(row).to_text() for row in vectors]}
        if barred:
            values |= {"flags": barred.flags.tobytes(), "last": len(barred.flags) - 1}
        with self._database.reading() as connection:
            # With sorting allowed, stale statistics could make the planner scan a table that has a graph.
            connection.exec_driver_sql(
                f"SET LOCAL hnsw.ef_search = {min(max(_BEAM, 2 * count), _WIDEST_BEAM)}; "
                "SET LOCAL enable_sort = off; SET LOCAL jit = off"
            )
            return np.array([tuple(row) for row in connection.execute(nearest, values)], np.int64).reshape(-1, 3).T


def drop_all(connection: Connection) -> None:
    for table in inspect(connection).get_table_names():
        if table.startswith(PREFIX) and len(table) == len(PREFIX) + 16 and table.isidentifier():
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {table}")
