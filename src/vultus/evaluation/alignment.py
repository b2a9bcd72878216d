"""Several matchers' scores tables, lined up pair by pair."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.evaluation.levels import sides
from vultus.tables.cells import ROW, Table
from vultus.tables.reader import TableFile
from vultus.tables.scores import SUBJECTS, matcher_batches, mated

MOST_ROWS = 60_000_000
_NAMES = ("reference", "probe", *SUBJECTS)
# What only one matcher's scores mean, and so does not carry over to a fusion.
_OF_ONE_MATCHER = ("score", "match", "matcher", "fmr", "fpir", "log10_lr", "extrapolated")
_QUALITY, _REPEAT, _PAIR = "QUALITY", "REPEAT", "PAIR"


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
    qualities: Floats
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
                pl.min_horizontal(*measures, pl.lit(None, pl.Float64)).alias(_QUALITY),
                score=batch.numbers("score") * (-1 if distances else 1),
                mated=mated(batch),
            )
        )
    if not frames:
        raise InputError(f"{table.name}: has no rows of scores")
    return [MatcherRows(matcher, Table(table.name, pl.concat(parts))) for matcher, parts in frames.items()]


def _compact(batch: Table, column: str) -> pl.Series:
    if column not in _NAMES and batch.frame[column].dtype not in (pl.String, pl.Enum, pl.Categorical):
        return batch.frame[column]
    text = batch.text(column)
    return (text.str.replace_all("\\", "/", literal=True) if column in _NAMES[:2] else text).cast(pl.Categorical)


def align(matchers: Sequence[MatcherRows]) -> Aligned:
    """Match rows by the names and subjects that all the tables have, in whichever order the rows come."""
    tables = [rows.table for rows in matchers]
    keys = [name for name in _NAMES if all(name in table.columns and table.frame[name].count() for table in tables)]
    if {key.removesuffix("_subject") for key in keys} != {"reference", "probe"}:
        lacking = min(tables, key=lambda table: len(set(_NAMES) & set(table.columns)))
        raise InputError(f"{lacking.name}: to be fused, every table needs the columns reference and probe")
    # A pair that is listed twice is matched in the order of its rows.
    frames = [
        table.frame.with_columns(pl.int_range(pl.len(), dtype=pl.UInt32).over(keys).alias(_REPEAT)) for table in tables
    ]
    pairs = frames[0].drop(ROW, "score", _QUALITY)
    places: list[Integers] = [np.arange(len(pairs))]
    for table, frame in zip(tables[1:], frames[1:], strict=True):
        place = _places(frame, pairs, keys)
        if 2 * place.count() < min(len(frame), len(pairs)):
            index = place.is_null().arg_true()[0]
            raise table.error(index, keys[0], f"this pair, like most, is not in {tables[0].name}")
        truth = pairs["mated"].gather(place)
        replace(table, frame=frame).refuse(
            truth != frame["mated"], "mated", "is not what an earlier table says of this pair"
        )
        new = place.is_null()
        places.append(place.fill_null(len(pairs) - 1 + new.cum_sum()).to_numpy())
        if new.any():
            shared = [column for column, dtype in pairs.schema.items() if frame.schema.get(column) == dtype]
            pairs = pl.concat([pairs, frame.select(shared).filter(new)], how="diagonal")

    scores, qualities = np.full((2, len(frames), len(pairs)), np.nan)
    for index, (frame, place_of) in enumerate(zip(frames, places, strict=True)):
        scores[index, place_of], qualities[index, place_of] = (
            frame["score"].to_numpy(),
            frame[_QUALITY].to_numpy(),
        )
    probe = pl.struct(key for key in keys if key.startswith("probe"))
    searches = pairs.with_row_index(_PAIR).select(pl.col(_PAIR).first().over(probe)).to_series().to_numpy()
    return Aligned(pairs.drop(_REPEAT), scores, qualities, searches)


def _places(frame: pl.DataFrame, pairs: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """Return each row's position in `pairs`, or null. A pair may be listed the other way round."""
    on = [*keys, _REPEAT]
    known = pairs.select(on).with_row_index(_PAIR)

    def find(rows: pl.DataFrame, among: pl.DataFrame) -> pl.Series:
        return rows.join(among, on=on, how="left", nulls_equal=True, maintain_order="left")[_PAIR]

    place = find(frame.select(on), known)
    other = {
        key: key.replace("probe", "reference") if "probe" in key else key.replace("reference", "probe") for key in keys
    }
    if place.has_nulls() and set(other.values()) == set(keys):
        unclaimed = known.filter(~pl.col(_PAIR).is_in(place.drop_nulls().implode()))
        place = place.fill_null(find(frame.select(on).rename(other), unclaimed))
    return place
