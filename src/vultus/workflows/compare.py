"""Many comparisons at once, as a scores table."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vultus.errors import InputError
from vultus.face.choosing import parse_face_choice
from vultus.matching.calibration import CalibrationChoice, load_calibration
from vultus.matching.pair_classifier import ClassifierChoice, load_classifier
from vultus.matching.strength import DEFAULT_FMR, checked_rate
from vultus.models.pack import PackChoice, load_pack
from vultus.output import check_output
from vultus.progress import Progress, silent
from vultus.tables.entry import Entry
from vultus.tables.pairs import Pairs, read_pairs
from vultus.tables.reader import TableSource
from vultus.tables.writer import check_table_path
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.comparison import Comparison, count_pairs
from vultus.workflows.matchers import Matcher, baseline_matcher, classifier_matcher, pack_matcher
from vultus.workflows.probes import Piece
from vultus.workflows.sources import Source, read_source, root_of

MAX_PAIRS = 2_000_000_000


def compare(
    source: Source,
    other: Source = None,
    *,
    pairs: TableSource = None,
    output: str | os.PathLike[str] | None = None,
    pack: PackChoice | Sequence[PackChoice] = None,
    calibration: CalibrationChoice = None,
    baseline: str | Sequence[str] = (),
    classifier: ClassifierChoice | None = None,
    fmr: float = DEFAULT_FMR,
    face: str | int | None = None,
    min_quality: float | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Compare every pair of one source, every pair across two, or the `pairs` listed.

    Each pack, each `baseline` (pca, lda; fitted on the references) and a pair `classifier` gives a block of
    rows; the last two use the first pack's aligned faces. `fmr` sets the `match` column's threshold.
    """
    checked_rate(fmr, "fmr")
    sources = [source] if other is None else [source, other]
    if output is not None:
        check_table_path(output)
        check_output(output, [*sources, pairs])
    chosen = pack if isinstance(pack, Sequence) and not isinstance(pack, str) else [pack]
    packs = [load_pack(one) for one in chosen or [None]]
    if calibration is not None and len(packs) > 1:
        raise InputError("--calibration belongs to one pack; with several, put each in its pack's folder")
    calibrations = [load_calibration(one, calibration) for one in packs]
    baselines = [baseline] if isinstance(baseline, str) else list(baseline)
    if set(baselines) - {"pca", "lda"}:
        raise InputError("--baseline must be pca or lda")
    trained = None if classifier is None else load_classifier(packs[0], classifier)
    entries, references, listed = _planned([read_source(one) for one in sources], pairs)
    matchers: list[Matcher] = []
    refused: dict[str, Piece] = {}
    for one, calibrated in zip(packs, calibrations, strict=True):
        reader = Reader(
            one, parse_face_choice(face), min_quality, aligned=one is packs[0] and bool(baselines or trained)
        )
        read = list(acquire(entries, reader, scheduler=scheduler, progress=progress))
        refused |= {each.message: Piece.of(each) for each in read if not each.faces}
        matchers.append(pack_matcher(one.name, calibrated, read))
        if reader.aligned:
            matchers += [baseline_matcher(name, read, references) for name in baselines]
            matchers += [classifier_matcher(trained, read)] if trained else []
    if len({matcher.name for matcher in matchers}) < len(matchers):
        raise InputError("two of the matchers have the same name; give each pack its own name in pack.toml")
    roots = tuple(map(root_of, sources))
    comparison = Comparison(entries, references, listed, matchers, fmr, tuple(refused.values()), roots)
    if output is not None:
        comparison.save(output, progress=progress)
    return comparison


def _planned(sides: list[list[Entry]], pairs: TableSource) -> tuple[list[Entry], int, Pairs | None]:
    """Return the entries to read, how many of them are references, and the pairs if they are listed."""
    listed = None
    if pairs is not None:
        # Only the photos that the list names are read.
        listed = read_pairs(pairs, sides[0], sides[-1])
        both = [listed.references, listed.probes]
        needed = [np.union1d(*both)] if len(sides) == 1 else [np.unique(side) for side in both]
        sides = [[side[position] for position in kept] for side, kept in zip(sides, needed, strict=True)]
        listed = replace(
            listed,
            references=np.searchsorted(needed[0], both[0]),
            probes=np.searchsorted(needed[-1], both[1]),
        )
    entries = [entry for side in sides for entry in side]
    count = count_pairs(len(sides[0]), len(entries), len(listed.probes) if listed else None)
    if not count:
        raise InputError(f"{entries[0].name}: there is nothing to compare it with")
    if count > MAX_PAIRS:
        advice = "list the pairs with --pairs, or enrol the photos and run `vultus gallery rates`"
        raise InputError(f"{count:,} pairs are more than the {MAX_PAIRS:,} that a table may hold; {advice}")
    return entries, len(sides[0]), listed
