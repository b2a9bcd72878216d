"""Several matchers' scores tables, lined up pair by pair."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.evaluation.levels import sides
from vultus.tables.cells import ROW, Table, as_text
from vultus.tables.reader import TableFile
from vultus.tables.scores import SUBJECTS, matcher_batches, mated, score_values

MOST_ROWS = 60_000_000
_NAMES = ("reference", "probe", *SUBJECTS)
# What only one matcher's scores mean, and so does not carry over to a fusion.
_OF_ONE_MATCHER = ("score", "match", "matcher", "fmr", "fpir", "log10_lr", "extrapolated")
_QUALITY = "QUALITY"
_HALF = 1 << 32


@dataclass(frozen=True, eq=False)
class MatcherRows:
    """One matcher's rows: their score and quality, and the columns that describe the pair."""

    matcher: str
    table: Table


@dataclass(frozen=True, eq=False)
class Aligned:
    """`pairs` has a row for each pair in any table. `scores` and `qualities` are (matchers, pairs), or NaN."""

    pairs: pl.DataFrame
    scores: Floats
    qualities: Floats | None
    searches: Integers


def read_matchers(table: TableFile, *, distances: bool, with_quality: bool) -> list[MatcherRows]:
    frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
    rows = 0
    for matcher, batch in matcher_batches(table, table.columns):
        rows += len(batch)
        if rows > MOST_ROWS:
            raise InputError(f"{table.name}: has more than {MOST_ROWS:,} rows, which is too many to fuse")
        described = [_compact(batch, column) for column in batch.columns if column not in _OF_ONE_MATCHER]
        measures = [batch.numbers(column) for column in sides(table, "quality") if with_quality]
        frames[matcher].append(
            pl.DataFrame([batch.frame[ROW], *described]).with_columns(
                (pl.min_horizontal(measures) if measures else pl.lit(None)).alias(_QUALITY),
                score=score_values(batch) * (-1 if distances else 1),
                mated=mated(batch),
            )
        )
    if not frames:
        raise InputError(f"{table.name}: has no rows of scores")
    return [MatcherRows(matcher, Table(table.name, pl.concat(parts))) for matcher, parts in frames.items()]


def _compact(batch: Table, column: str) -> pl.Series:
    """Return text as categories, cleaning each distinct spelling once."""
    cells = batch.frame[column]
    if cells.dtype not in (pl.String, pl.Enum, pl.Categorical):
        return batch.text(column).cast(pl.Categorical) if column in _NAMES else cells
    cells = cells.cast(pl.Categorical)
    spellings = cells.drop_nulls().unique()
    text = as_text(spellings, escaped=batch.separator is not None)
    text = text.str.replace_all("\\", "/", literal=True) if column in _NAMES[:2] else text
    if text.equals(spellings.cast(pl.String)):
        return cells
    return cells.replace_strict(spellings, text.cast(pl.Categorical), default=None)


def align(matchers: Sequence[MatcherRows]) -> Aligned:
    """Match rows by the names and subjects that all the tables have, in whichever order the rows come."""
    tables = [rows.table for rows in matchers]
    keys, *others = _pair_keys(tables)
    pairs = tables[0].frame.drop(ROW, "score", _QUALITY)
    places: list[Integers | slice] = [slice(len(keys))]
    for table, own in zip(tables[1:], others, strict=True):
        place = _places(own, keys)
        new = place < 0
        if 2 * np.count_nonzero(~new) < min(len(own), len(keys)):
            raise table.error(int(new.argmax()), "probe", f"this pair, like most, is not in {tables[0].name}")
        if new.any():
            place[new] = len(keys) + np.arange(new.sum())
            shared = [name for name, dtype in pairs.schema.items() if table.frame.schema.get(name) == dtype]
            pairs = pl.concat([pairs, table.frame.select(shared).filter(new)], how="diagonal")
            keys = np.r_[keys, own[new]]
        table.refuse(pairs["mated"].gather(place) != table.frame["mated"], "mated", "is not what an earlier table says")
        places.append(place)

    def spread(column: str) -> Floats:
        values = np.full((len(tables), len(keys)), np.nan)
        for row, table, where in zip(values, tables, places, strict=True):
            row[where] = table.frame[column].cast(pl.Float64).to_numpy()
        return values

    qualities = spread(_QUALITY) if any(table.frame[_QUALITY].count() for table in tables) else None
    return Aligned(pairs, spread("score"), qualities, searches=keys.astype(np.uint32))


def _pair_keys(tables: Sequence[Table]) -> list[Integers]:
    """Number the photos of all the tables alike, and return a reference's and a probe's number in 64 bits."""
    shared = [name for name in _NAMES if all(name in each.columns and each.frame[name].count() for each in tables)]
    if {name.removesuffix("_subject") for name in shared} != {"reference", "probe"}:
        lacking = min(tables, key=lambda table: len(set(_NAMES) & set(table.columns)))
        raise InputError(f"{lacking.name}: to be fused, every table needs the columns reference and probe")

    def photo(side: str) -> pl.Expr:
        name, subject = (
            (pl.col(column).to_physical().cast(pl.UInt64) + 1).fill_null(0)
            if column in shared
            else pl.lit(0, pl.UInt64)
            for column in (side, f"{side}_subject")
        )
        return (name * _HALF + subject).alias(side)

    sides = [photo("reference"), photo("probe")]
    photos = (
        pl.concat(table.frame.select(side.unique().alias("photo")) for table in tables for side in sides)
        .to_series()
        .unique()
    )
    reference, probe = (
        side.replace_strict(photos, pl.int_range(len(photos), dtype=pl.UInt64, eager=True)) for side in sides
    )
    return [table.frame.lazy().select(reference * _HALF + probe).collect().to_series().to_numpy() for table in tables]


def _places(keys: Integers, known: Integers) -> Integers:
    """Return each key's position in `known`, or -1. A pair may be listed the other way round."""
    if np.array_equal(keys, known):
        return np.arange(len(keys))
    place = _positions(keys, known)
    unclaimed = np.ones(len(known), bool)
    unclaimed[place[place >= 0]] = False
    lost, free = np.flatnonzero(place < 0), np.flatnonzero(unclaimed)
    turned = _positions(keys[lost] % _HALF * _HALF + keys[lost] // _HALF, known[free])
    place[lost[turned >= 0]] = free[turned[turned >= 0]]
    return place


def _positions(keys: Integers, known: Integers) -> Integers:
    """A key that occurs twice is matched in the order of its rows."""
    order, known_order = np.argsort(keys, kind="stable"), np.argsort(known, kind="stable")
    keys, known = keys[order], known[known_order]
    at = np.searchsorted(known, keys) + np.arange(len(keys)) - np.searchsorted(keys, keys)
    found = at < np.searchsorted(known, keys, "right")
    place = np.full(len(keys), -1)
    place[order[found]] = known_order[at[found]]
    return place
