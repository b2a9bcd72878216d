"""Finding each query's best faces: an approximate shortlist, then exact scores from the store."""

import hashlib
import math
from abc import ABC, abstractmethod
from typing import Protocol, TypeAlias

import numpy as np
from sqlalchemy import ColumnElement, Connection, select

from vultus.arrays import Flags, Floats, Integers
from vultus.gallery import queries, rows
from vultus.gallery.database import Database, among
from vultus.gallery.records import Hits, State
from vultus.gallery.scan import Barred, Candidates
from vultus.gallery.schema import embeddings, faces
from vultus.matching.templates import Templates
from vultus.progress import Progress, silent

PREFIX = "templates_"
# A probe's row, a face id and its subject's id; by probe, and then about best first.
Shortlist: TypeAlias = tuple[Integers, Integers, Integers]
_PROBES_AT_ONCE = 256
_EMBEDDINGS = (
    select(faces.c.id, faces.c.subject_id, embeddings.c.embedding, embeddings.c.kind == "sketch")
    .select_from(queries.FACES_WITH_EMBEDDINGS)
    .order_by(faces.c.id)
)


class Scoring(Protocol):
    """What an index needs of a calibration."""

    @property
    def pack_fingerprint(self) -> str: ...
    @property
    def digest(self) -> str: ...
    def templates(self, embeddings: Floats, *, sketch: bool | Flags = False) -> Templates: ...


def index_name(calibration: Scoring) -> str:
    return PREFIX + hashlib.sha256(f"{calibration.pack_fingerprint} {calibration.digest}".encode()).hexdigest()[:16]


def template_width(calibration: Scoring, dimension: int) -> int:
    return int(calibration.templates(np.ones((1, dimension), np.float32)).vectors.shape[1])


def faces_at_once(dimension: int) -> int:
    """Return how many embeddings make about 4 MB."""
    return max(2**20 // dimension, 16)


def read_templates(
    database: Database, connection: Connection, calibration: Scoring, which: ColumnElement[bool]
) -> tuple[Integers, Integers, Templates]:
    """Return the face ids, subject ids and templates of the faces that meet a condition, in order of id."""
    state = queries.state(connection)
    queries.require_pack(database.name, state, calibration.pack_fingerprint)
    found = connection.execute(_EMBEDDINGS.where(which)).all()
    face_ids, subject_ids, blobs, sketch = zip(*found, strict=True) if found else [()] * 4
    templates = calibration.templates(rows.matrix_from(blobs, state.pack.dimension), sketch=np.array(sketch, bool))
    return np.array(face_ids, np.int64), np.array(subject_ids, np.int64), templates


class Index(ABC):
    """One calibration's view of a gallery. It follows other processes' changes by itself."""

    def __init__(self, database: Database, calibration: Scoring) -> None:
        self._database = database
        self._calibration = calibration
        self._dimension = self._state().pack.dimension
        self._width = template_width(calibration, self._dimension)

    def search(
        self,
        probes: Templates,
        k: int,
        *,
        excluded: Flags | None = None,
        unless_from: float | None = None,
    ) -> Hits:
        """Return each probe's `k` best faces.

        `excluded` has a flag for each subject id, and its last for any later id. Those subjects' faces are hits
        only if they score at least `unless_from`.
        """
        state, barred = self._state(), _barred(excluded, unless_from)
        shape = len(probes), min(k, state.faces)
        hits = Hits(np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.full(shape, -np.inf, np.float32))
        if not hits.scores.size:
            return hits
        at_once = int(np.clip(8 * faces_at_once(self._dimension) // shape[1], 1, _PROBES_AT_ONCE))
        for start in range(0, len(probes), at_once):
            block = probes[start : start + at_once]
            asked, face_ids, _ = self._shortlist(state, block, shape[1], barred)
            with self._database.reading() as connection:
                ids, owners, stored = self._read(connection, among(faces.c.id, np.unique(face_ids)))
            # The store has the last word: a face erased a moment ago drops out here.
            alive = np.isin(face_ids, ids)
            asked, places = asked[alive], np.searchsorted(ids, face_ids[alive])
            scored = Candidates(asked, places, block[asked].paired_with(stored[places]))
            if barred:
                scored = scored[~barred.of(owners[places]) | (scored.scores >= barred.unless_from)]
            best, ranks = scored.ranked()
            best, ranks = best[ranks < shape[1]], ranks[ranks < shape[1]]
            cells = best.queries + start, ranks
            hits.face_ids[cells], hits.subject_ids[cells] = ids[best.rows], owners[best.rows]
            hits.scores[cells] = best.scores
        return hits

    def owners_of_best(
        self, probes: Templates, k: int, *, excluded: Flags | None = None, unless_from: float | None = None
    ) -> list[Integers]:
        """Return, for each probe, the subject of each of its best `k` faces and of a few that come close.

        This is `search` without the exact scores, for callers who will score the subjects themselves. The order
        is approximate. Excluded subjects who come close to `unless_from` are listed on top of the `k`.
        """
        state, barred = self._state(), _barred(excluded, unless_from)
        if not (k := min(k, state.faces)):
            return [np.zeros(0, np.int64)] * len(probes)
        lists = []
        for start in range(0, len(probes), _PROBES_AT_ONCE):
            block = probes[start : start + _PROBES_AT_ONCE]
            asked, _, owners = self._shortlist(state, block, k, barred)
            lists += np.split(owners, np.searchsorted(asked, range(1, len(block))))
        return lists

    def refresh(self, progress: Progress = silent) -> None:
        """Catch up now, and not at the next search."""
        self._catch_up(self._state(), progress)

    def close(self) -> None:  # noqa: B027
        """Let go of threads."""

    def _state(self) -> State:
        with self._database.connected() as connection:
            state = queries.state(connection)
        queries.require_pack(self._database.name, state, self._calibration.pack_fingerprint)
        return state

    def _read(self, connection: Connection, which: ColumnElement[bool]) -> tuple[Integers, Integers, Templates]:
        return read_templates(self._database, connection, self._calibration, which)

    @abstractmethod
    def _catch_up(self, state: State, progress: Progress) -> object: ...

    @abstractmethod
    def _shortlist(self, state: State, probes: Templates, k: int, barred: Barred | None) -> Shortlist:
        """Return some faces for each probe, among which are its best `k`."""


def _barred(excluded: Flags | None, unless_from: float | None) -> Barred | None:
    return None if excluded is None else Barred(excluded, math.inf if unless_from is None else unless_from)
