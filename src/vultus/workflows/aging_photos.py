"""What a longitudinal study needs of a pack: scores for a manifest's photos, and a calibration."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from vultus.errors import InputError
from vultus.evaluation.longitudinal.histories import IMPOSTOR_SAMPLE, Histories
from vultus.matching.calibration import Calibration, CalibrationChoice, load_calibration
from vultus.models.pack import BUILT_IN, PackChoice, load_pack
from vultus.progress import Progress
from vultus.tables.entry import Entry
from vultus.tables.manifest import read_manifest
from vultus.tables.reader import TableFile, TableSource
from vultus.tables.scores import open_scores
from vultus.workflows.compare import compare
from vultus.workflows.probes import Piece

# The youngest photo may give no face, so the next few are compared too.
_REFERENCES = 5


def compare_over_time(
    manifest: TableSource,
    name: str,
    *,
    min_age: float,
    pack: PackChoice,
    calibration: CalibrationChoice,
    face: str | int | None,
    progress: Progress,
) -> tuple[TableFile, tuple[Piece, ...]]:
    """Return the scores of a manifest's pairs, and its photos that gave no face."""
    entries = read_manifest(manifest)
    photos: defaultdict[str, list[int]] = defaultdict(list)
    for position, entry in enumerate(entries):
        if entry.subject is not None and (entry.age is not None or entry.taken):
            photos[entry.subject].append(position)
    if not photos:
        raise InputError(f"{name}: no photo has both a subject and an age or a date (column age or taken)")
    most = max(map(len, photos.values()))
    if most < 3:
        count = "one photo" if most == 1 else "two photos at most"
        raise InputError(f"{name}: has {count} of each subject, and a trend takes three of some")
    if all(len({(entries[position].age, entries[position].taken) for position in own}) == 1 for own in photos.values()):
        raise InputError(f"{name}: elapsed time does not vary: each subject's photos have one age and date")
    every_pair = math.comb(len(entries), 2) <= IMPOSTOR_SAMPLE
    pairs = None if every_pair else _some_pairs(entries, list(photos.values()), min_age)
    comparison = compare(entries, pairs=pairs, pack=pack, calibration=calibration, face=face, progress=progress)
    return replace(open_scores(comparison), name=name), comparison.refused


def _some_pairs(entries: Sequence[Entry], subjects: Sequence[list[int]], min_age: float) -> pl.DataFrame:
    """Return the mated pairs of each subject's youngest photos, and a fixed sample of non-mated ones."""
    mated = []
    for own in subjects:
        own = [position for position in own if (entries[position].age or 0) >= min_age]
        dated = all(entries[position].taken for position in own)
        own = sorted(own, key=lambda position: _time(entries[position], dated))
        mated += [(first, later) for rank, first in enumerate(own[:_REFERENCES]) for later in own[rank + 1 :]]
    drawn = np.sort(np.random.default_rng(0).integers(len(entries), size=(IMPOSTOR_SAMPLE, 2)))
    first, second = np.divmod(np.unique(drawn @ [len(entries), 1]), len(entries))
    people = pl.Series([entry.subject for entry in entries])
    different = (people.gather(first) != people.gather(second)).fill_null(False).to_numpy()
    pairs = np.concatenate([np.array(mated, dtype=int).reshape(-1, 2), np.column_stack([first, second])[different]])
    names = pl.Series([entry.name for entry in entries])
    return pl.DataFrame({"reference": names.gather(pairs[:, 0]), "probe": names.gather(pairs[:, 1])})


def _time(entry: Entry, by_date: bool) -> float:
    if by_date and entry.taken:
        return entry.taken.toordinal()
    return math.inf if entry.age is None else entry.age


def calibration_of(histories: Histories, pack: PackChoice, calibration: CalibrationChoice) -> Calibration | None:
    """Return the calibration behind a table's scores: the one given, or the built-in one that it names."""
    given = pack is not None or calibration is not None
    named = (histories.matcher or "").partition("/")[0]
    if not given and named not in BUILT_IN:
        return None
    loaded = load_pack(named if pack is None and named in BUILT_IN else pack)
    found = load_calibration(loaded, calibration)
    matcher = f"{loaded.name}/{found.name}"
    if histories.matcher in (None, matcher):
        return found if found.calibrated else None
    if given:
        raise InputError(f"{histories.name}: its scores were made by {histories.matcher}, not by {matcher}")
    return None
