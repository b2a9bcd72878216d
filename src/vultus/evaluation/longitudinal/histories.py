"""From a scores table to each subject's history: the later photos' scores against the youngest."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vultus.arrays import Floats
from vultus.errors import InputError
from vultus.tables.cells import ROW, Table
from vultus.tables.manifest import DAYS_A_YEAR
from vultus.tables.reader import TableFile
from vultus.tables.scores import SUBJECTS, mated

SIDES = ("reference", "probe")
# Non-mated rows kept whole, for the effect of age on them. Thresholds use every score.
IMPOSTOR_SAMPLE = 1_000_000
_NUMBERS = ("age", "quality", "frontalness", "yaw", "eye_distance")
_DATES = ("reference_taken", "probe_taken", "reference_born", "probe_born", "born")
_LABELS = ("sex", "group")
_MOST_YEARS = 130
# Ages worked out and rounded row by row differ by this much for one photo.
_SAME_TIME = 0.02


@dataclass(frozen=True, eq=False)
class Histories:
    """What a longitudinal study needs of a scores table.

    `genuine` is sorted by `subject` and has `score`, `elapsed` and typed covariates; `left_out` counts the
    other mated rows by cause. `impostors` has `score`, both subjects and both ages, where the table gives
    them.
    """

    name: str
    genuine: pl.DataFrame
    left_out: dict[str, int]
    non_mated: Floats
    impostors: pl.DataFrame
    matcher: str | None


def read_histories(
    source: TableFile, *, columns: Collection[str] = (), matcher: str | None = None, min_age: float = 0
) -> Histories:
    """Read the usual covariates and `columns`, each with or without reference_ or probe_ before it.

    Photos taken before `min_age` are left out, as if nobody were enrolled younger.
    """
    stems = {"", "subject", "taken", "born", *_NUMBERS, *_LABELS, *map(stem, columns)}
    wanted = [
        name for name in source.columns if name in ("score", "mated", "matcher", "elapsed") or stem(name) in stems
    ]
    if not {"subject", *SUBJECTS} & set(wanted):
        source.require("subject")
    if matcher is not None:
        source.require("matcher")
    left_out: Counter[str] = Counter()
    genuine, impostors, non_mated, matchers = _split(source, wanted, matcher, min_age, left_out)
    if (len(matchers) > 1 and matcher is None) or matcher not in (None, *matchers):
        names = ", ".join(sorted(matchers)[:10])
        raise InputError(f"{source.name}: holds the scores of {names}: choose one with --matcher")
    if not len(genuine) and not left_out.total():
        raise InputError(f"{source.name}: has no genuine scores: a subject needs several photos, not one")

    frame = _typed(genuine, columns)
    frame = _keep(frame, pl.col("subject").is_not_null(), "no subject", left_out)
    frame = _keep(frame, pl.col("elapsed").is_not_null(), "no elapsed time, ages or dates", left_out)
    frame = _against_youngest(frame, left_out).sort("subject", "elapsed", ROW)
    if frame.is_empty():
        raise InputError(f"{source.name}: no genuine score is left: {describe(left_out)}")
    if np.ptp(frame["elapsed"].to_numpy()) == 0:
        raise InputError(
            f"{source.name}: elapsed time does not vary (it is {frame['elapsed'][0]:g} in every row), "
            "so no trend can be fitted"
        )
    return Histories(
        name=source.name,
        genuine=_with_derived(frame),
        left_out=dict(+left_out),
        non_mated=non_mated,
        impostors=_impostors(impostors),
        matcher=matcher or next(iter(matchers), None),
    )


def describe(left_out: Mapping[str, int]) -> str:
    return "; ".join(f"{count:,} with {cause}" for cause, count in left_out.items() if count)


def stem(column: str) -> str:
    """Return a column's name without its side."""
    side, _, rest = column.partition("_")
    return rest if side in SIDES else column


def _split(
    source: TableFile, columns: list[str], matcher: str | None, min_age: float, left_out: Counter[str]
) -> tuple[Table, Table, Floats, set[str]]:
    """Return the mated rows, a sample of the others, all the others' scores, and the matchers' names."""
    has_truth = "mated" in columns or set(SUBJECTS) <= set(columns)
    of_impostors = [name for name in columns if name == "score" or stem(name) in ("subject", "age", "taken", "born")]
    genuine: list[pl.DataFrame] = []
    non_mated, matchers = [np.empty(0)], set[str]()
    sample, generator = None, np.random.default_rng(0)
    for table in source.batches(columns):
        if "matcher" in columns:
            names = table.paths("matcher")
            matchers |= set(names.drop_nulls().unique())
            table = table if matcher is None else table.filter(names == matcher)
        scores = table.numbers("score")
        truth = mated(table) if has_truth else pl.repeat(True, len(table), eager=True)
        if min_age:
            young = _too_young(table, min_age)
            left_out[f"a photo taken before age {min_age:g}"] += int((truth & young).sum())
            table, scores, truth = table.filter(~young), scores.filter(~young), truth.filter(~young)
        left_out["no subject"] += truth.null_count()
        left_out["no score"] += int((truth & scores.is_null()).sum())
        rows = table.frame.with_columns(scores)
        genuine.append(rows.filter(truth & scores.is_not_null()))
        others = rows.select(ROW, *of_impostors).filter(~truth & scores.is_not_null())
        non_mated.append(others["score"].to_numpy())
        others = others.with_columns(LOT=generator.random(len(others)))
        sample = others if sample is None else pl.concat([sample, others])
        if len(sample) > IMPOSTOR_SAMPLE:
            sample = sample.bottom_k(IMPOSTOR_SAMPLE, by="LOT")
    if sample is None:
        raise InputError(f"{source.name}: has no rows")
    return (
        replace(table, frame=pl.concat(genuine)),
        replace(table, frame=sample),
        np.concatenate(non_mated),
        matchers,
    )


def _times(table: Table) -> dict[str, pl.Series]:
    """Return each side's `age`, and its `year` (2003.5 is the summer of 2003), where the table tells them."""
    dated = [name for name in _DATES if name in table.columns]
    years = {name: 1970 + table.dates(name, like=dated).to_physical() / DAYS_A_YEAR for name in dated}
    times = {}
    for side in SIDES:
        ages = [table.numbers(f"{side}_age")] if f"{side}_age" in table.columns else []
        if ages:
            table.refuse(~ages[0].is_between(0, _MOST_YEARS), f"{side}_age", "is not an age in years")
        taken, born = years.get(f"{side}_taken"), years.get(f"{side}_born", years.get("born"))
        if taken is not None:
            times[f"{side}_year"] = taken
            if born is not None:
                table.refuse(taken < born, f"{side}_taken", "is before the birth date")
                ages.append(taken - born)
        if ages:
            times[f"{side}_age"] = ages[0].fill_null(ages[-1])
    return times


def _too_young(table: Table, min_age: float) -> pl.Series:
    times = _times(table)
    if "reference_age" not in times:
        raise InputError(f"{table.name}: --min-age needs ages, and it has no column reference_age")
    ages = (cells for name, cells in times.items() if stem(name) == "age")
    return (pl.select(pl.min_horizontal(ages)).to_series() < min_age).fill_null(False)


def _typed(table: Table, extra: Collection[str]) -> pl.DataFrame:
    columns = table.columns
    typed = {ROW: table.frame[ROW], "score": table.frame["score"], **_times(table)}
    typed["subject"] = table.text(next(name for name in (*SUBJECTS, "subject") if name in columns))
    typed |= {side: table.paths(side) for side in SIDES if side in columns}
    typed["elapsed"] = _elapsed(table, typed)
    asked = set(map(stem, extra))
    for name in columns:
        if name in typed or name in _DATES or stem(name) == "subject":
            continue
        if name != stem(name) and stem(name) in _NUMBERS:
            typed[name] = table.numbers(name)
        elif stem(name) in _LABELS:
            typed[name] = table.text(name).str.to_lowercase()
        elif stem(name) in asked:
            text = table.text(name)
            numeric = text.str.contains(r"^[+\-−]?[\d.,]+([eE][+-]?\d+)?$").sum() > text.count() / 2
            typed[name] = table.numbers(name) if numeric else text.str.to_lowercase()
    return pl.DataFrame(typed)


def _elapsed(table: Table, typed: dict[str, pl.Series]) -> pl.Series:
    """Return years from reference to probe: as stated, else from the dates, else from the ages."""
    ways = {"elapsed": table.numbers("elapsed")} if "elapsed" in table.columns else {}
    for unit, column in (("year", "probe_taken"), ("age", "probe_age")):
        if all(f"{side}_{unit}" in typed for side in SIDES) and column in table.columns:
            ways[column] = typed[f"probe_{unit}"] - typed[f"reference_{unit}"]
    if not ways:
        raise InputError(
            f"{table.name}: does not say how much time has passed: it needs a column elapsed (in years), "
            "reference_age and probe_age, or reference_taken and probe_taken"
        )
    elapsed = pl.select(pl.coalesce(ways.values())).to_series()
    # A pair that names both photos is turned round later, if their ages or dates bear the order out.
    gaps = [gap for column, gap in ways.items() if column != "elapsed"]
    turnable = pl.repeat(False, len(table), eager=True)
    if gaps and set(SIDES) <= set(typed):
        turnable = (pl.select(pl.coalesce(gaps)).to_series() < 0).fill_null(False)
    for column, gap in ways.items():
        wrong = (gap < 0) & (elapsed < 0) & ~turnable
        table.refuse(wrong, column, "makes elapsed time negative: the reference must be the earlier photo")
        table.refuse(gap > _MOST_YEARS, column, "is more than a lifetime: give elapsed time in years")
    return elapsed


def _keep(frame: pl.DataFrame, keep: pl.Expr, cause: str, left_out: Counter[str]) -> pl.DataFrame:
    kept = frame.filter(keep)
    left_out[cause] += len(frame) - len(kept)
    return kept


def _turned(frame: pl.DataFrame, turn: pl.Expr) -> pl.DataFrame:
    """Exchange reference and probe in some rows."""
    swapped = [pl.when(turn).then(-pl.col("elapsed")).otherwise("elapsed").alias("elapsed")]
    for one, other in (SIDES, SIDES[::-1]):
        for name in frame.columns:
            if name.partition("_")[0] == one:
                partner = other + name.removeprefix(one)
                if partner in frame.columns:
                    swapped.append(pl.when(turn).then(partner).otherwise(name).alias(name))
                elif stem(name) not in _LABELS:
                    swapped.append(pl.when(~turn).then(name).alias(name))
    return frame.with_columns(swapped)


def _against_youngest(frame: pl.DataFrame, left_out: Counter[str]) -> pl.DataFrame:
    cause = "a reference that is not the subject's youngest photo"
    times = [name for name in ("reference_year", "reference_age") if name in frame.columns]
    if "reference" not in frame.columns or frame["reference"].has_nulls():
        frame = _turned(frame, pl.col("elapsed") < 0) if set(SIDES) <= set(frame.columns) else frame
        for time in times:
            later = pl.col(time) > pl.col(time).min().over("subject") + _SAME_TIME
            frame = _keep(frame, ~later.fill_null(False), cause, left_out)
        return frame

    named = "probe" in frame.columns
    if named:
        frame = _keep(frame, pl.col("reference").ne_missing(pl.col("probe")), "a photo compared with itself", left_out)
        frame = _turned(frame, pl.col("elapsed") < 0)
    # Where only elapsed times are known, the youngest photo is the one from which the most time passes.
    complete = [pl.when(~pl.col(time).has_nulls().over("subject")).then(time).alias(time) for time in times]
    youngest = (
        frame.with_columns(complete)
        .group_by("subject", "reference")
        .agg(
            *(pl.col(time).min() for time in times),
            span=-pl.col("elapsed").max(),
            rows=-pl.len().cast(pl.Int64),
        )
        .sort(*times, "span", "rows", "reference")
        .unique("subject", keep="first")
        .select("subject", YOUNGEST="reference")
    )
    frame = frame.join(youngest, on="subject", maintain_order="left")
    if named:
        # Another photo of the same age may stand first in its pair with the youngest.
        frame = _turned(frame, pl.col("probe").eq_missing(pl.col("YOUNGEST")) & (pl.col("elapsed") == 0))
    frame = _keep(frame, pl.col("reference") == pl.col("YOUNGEST"), cause, left_out).drop("YOUNGEST")
    if named:
        first = pl.struct("subject", "probe").is_first_distinct() | pl.col("probe").is_null()
        frame = _keep(frame, first, "a pair that is already listed", left_out)
    return frame.with_columns(pl.col("elapsed").abs())


def _with_derived(frame: pl.DataFrame) -> pl.DataFrame:
    """Add the covariates that follow from others."""
    has = set(frame.columns)
    derived = {}
    if "reference_age" in has and "probe_age" not in has:
        derived["probe_age"] = pl.col("reference_age") + pl.col("elapsed")
    if "probe_age" in has and "reference_age" not in has:
        derived["reference_age"] = (pl.col("probe_age") - pl.col("elapsed")).clip(0).mean().over("subject")
    for label in _LABELS:
        if given := [name for name in (label, *(f"{side}_{label}" for side in SIDES)) if name in has]:
            # A label written once holds for all of the subject's rows.
            known = pl.coalesce(given)
            derived[label] = known.fill_null(known.first(ignore_nulls=True).over("subject"))
    for side in SIDES:
        if f"{side}_yaw" in has and f"{side}_frontalness" not in has:
            derived[f"{side}_frontalness"] = -pl.col(f"{side}_yaw").abs()
    frame = frame.with_columns(**derived)
    return frame.drop(cells.name for cells in frame if not cells.count())


def _impostors(table: Table) -> pl.DataFrame:
    times = _times(table)
    ages = {f"{side}_age": times[f"{side}_age"] for side in SIDES if f"{side}_age" in times}
    subjects = {name: table.text(name) for name in SUBJECTS if name in table.columns}
    return pl.DataFrame({"score": table.frame["score"], **ages, **subjects}).drop_nulls()
