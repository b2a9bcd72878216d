"""The index of a gallery file: every face's 8-bit template, mapped into memory and scanned on all cores."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from sqlalchemy import ColumnElement, Connection

from vultus.arrays import Integers
from vultus.cores import usable_cores
from vultus.gallery.array_files import Columns
from vultus.gallery.database import Database
from vultus.gallery.index import Index, Scoring, Shortlist, faces_at_once, index_name
from vultus.gallery.mirror import mirror
from vultus.gallery.records import State
from vultus.gallery.scan import Barred, Quantised, Shortlister, code_width, quantise
from vultus.matching.templates import Templates
from vultus.progress import Progress, silent

# Multiplications below which waking another thread costs more than it saves.
_WORK_FOR_A_THREAD = 2**23


class ScanIndex(Index):
    def __init__(self, database: Database, calibration: Scoring) -> None:
        super().__init__(database, calibration)
        layout = {
            "codes": np.dtype((np.int8, (code_width(self._width),))),
            "scales": np.dtype("<f4"),
            "offsets": np.dtype("<f4"),
            "subjects": np.dtype("<i8"),
        }
        chunk = faces_at_once(self._dimension)
        self._mirror = mirror(database, index_name(calibration), layout, self._derive, chunk=chunk)
        self._cores = usable_cores()
        self._threads = ThreadPoolExecutor(self._cores, "vultus-scan")

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _derive(self, connection: Connection, which: ColumnElement[bool]) -> tuple[Integers, Columns]:
        face_ids, subject_ids, templates = self._read(connection, which)
        rows = quantise(templates)
        return face_ids, {
            "codes": rows.codes,
            "scales": rows.scales,
            "offsets": rows.offsets,
            "subjects": subject_ids,
        }

    def _catch_up(self, state: State, progress: Progress) -> Columns:
        return self._mirror.at(state, progress).columns

    def _shortlist(self, state: State, probes: Templates, k: int, barred: Barred | None) -> Shortlist:
        columns = self._catch_up(state, silent)
        rows = Quantised(columns["codes"], columns["scales"], columns["offsets"])
        shortlister = Shortlister(probes, k, barred)
        scan = partial(shortlister.scan, rows, columns["subjects"])
        shares = int(np.clip(rows.codes.size * len(probes) // _WORK_FOR_A_THREAD, 1, min(self._cores, len(rows))))
        mine, *theirs = itertools.pairwise(len(rows) * share // shares for share in range(shares + 1))
        others = [self._threads.submit(scan, *share) for share in theirs]
        asked, found = shortlister.shortlist([scan(*mine), *(other.result() for other in others)])
        return asked, found + 1, columns["subjects"][found]
