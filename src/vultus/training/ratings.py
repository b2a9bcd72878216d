"""Quality labels from people's pairwise ratings (Best-Rowden, 2016, section 3.3.1)."""

from dataclasses import dataclass, field

import polars as pl

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.tables.cells import Table
from vultus.tables.reader import TableSource, read_table
from vultus.training.completion import complete_ratings, median_rating

COLUMNS = ("rater", "left", "right", "answer")
MOST_RATINGS = 50_000_000
# "Much" and "slightly" are merged.
_PREFERENCE = {"left": 1.0, "similar": 0.5, "same": 0.5, "equal": 0.5, "right": 0.0}
_FILLER = r"much|slightly|better|faces?|both|are|\bis\b|[\s_-]"
_LEAST_AGREEING = 10 / 21
# With fewer repeats than this, one slip would cost a careful rater all their work.
_FEWEST_REPEATS = 5


@dataclass(frozen=True, slots=True)
class RaterCheck:
    """`agreeing` counts the `repeats` answered as before. `reason` says why a rater was not `accepted`."""

    name: str
    answers: int
    repeats: int
    agreeing: int
    accepted: bool
    reason: str


@dataclass(frozen=True, slots=True, eq=False)
class Ratings:
    """A label, 0-1, for each of the `photos` that an accepted rater saw."""

    photos: tuple[str, ...]
    labels: Floats = field(repr=False)
    raters: tuple[RaterCheck, ...]


def check_raters(source: TableSource) -> tuple[RaterCheck, ...]:
    """Say which raters of a ratings table passed the tutorial and agreed with themselves."""
    return _checked_raters(_answers(_read(source)))


def rate_faces(source: TableSource) -> Ratings:
    """Check the raters of a table of rater, left, right and answer, and turn the rest's answers into labels."""
    table = _read(source)
    answers = _answers(table)
    raters = _checked_raters(answers)
    accepted = [rater.name for rater in raters if rater.accepted]
    if not accepted:
        first = f" ({raters[0].name} {raters[0].reason})" if raters else ""
        raise InputError(f"{table.name}: no rater passed the checks{first}")
    used = answers.filter(pl.col("rater").is_in(accepted), pl.col("expected").is_null(), ~pl.col("repeat"))
    photos = pl.concat([used["left"], used["right"].rename("left")]).unique().sort()
    if len(accepted) * len(photos) > MOST_RATINGS:
        raise InputError(f"{table.name}: raters × photos is more than {MOST_RATINGS:,}")

    def numbered(column: str, names: pl.Series | list[str]) -> Integers:
        return used[column].cast(pl.Enum(names)).to_physical().to_numpy().astype(int)

    places = numbered("rater", accepted), numbered("left", photos), numbered("right", photos)
    return Ratings(tuple(photos), median_rating(complete_ratings(*places, used["preference"].to_numpy())), raters)


def _read(source: TableSource) -> Table:
    return read_table(source, required=COLUMNS, known=(*COLUMNS, "expected"))


def _answers(table: Table) -> pl.DataFrame:
    """Return the answers with each pair in one order, so that a repeat is known whichever way it was shown."""
    cells = {"rater": table.text("rater"), "left": table.paths("left"), "right": table.paths("right")}
    for column, values in cells.items():
        table.refuse(values.is_null(), column, "is not allowed")
    table.refuse(cells["left"] == cells["right"], "right", "is the same photo as the left one")
    table.refuse(table.text("answer").is_null(), "answer", "is not an answer")
    left, right = pl.col("left"), pl.col("right")
    sides = pl.col("preference", "expected")
    pair = ("rater", "left", "right", pl.col("expected").is_null())
    return (
        pl.DataFrame(
            {**cells, "preference": _preferences(table, "answer"), "expected": _preferences(table, "expected")}
        )
        .with_columns(
            pl.when(left > right).then(1 - sides).otherwise(sides).name.keep(),
            left=pl.min_horizontal(left, right),
            right=pl.max_horizontal(left, right),
        )
        .with_columns(repeat=pl.int_range(pl.len()).over(*pair) > 0, before=pl.col("preference").first().over(*pair))
    )


def _preferences(table: Table, column: str) -> pl.Series:
    if column not in table.columns:
        return pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    words = table.text(column).str.to_lowercase().str.replace_all(_FILLER, "")
    preferences = words.replace_strict(_PREFERENCE, default=None, return_dtype=pl.Float64)
    table.refuse(words.is_not_null() & preferences.is_null(), column, "is not left, similar or right")
    return preferences


def _checked_raters(answers: pl.DataFrame) -> tuple[RaterCheck, ...]:
    preference, study = pl.col("preference"), pl.col("expected").is_null()
    repeat = pl.col("repeat") & study
    counts = answers.group_by("rater", maintain_order=True).agg(
        answers=pl.len(),
        repeats=repeat.sum(),
        agreeing=(repeat & (preference == pl.col("before"))).sum(),
        mistakes=(preference != pl.col("expected")).sum(),
        choices=(study & ~repeat & (preference != _PREFERENCE["similar"])).sum(),
    )
    checks = []
    for name, given, repeats, agreeing, mistakes, choices in counts.iter_rows():
        reason = ""
        if mistakes:
            reason = f"got {mistakes} of the tutorial pairs wrong"
        elif repeats >= _FEWEST_REPEATS and agreeing / repeats < _LEAST_AGREEING:
            reason = f"answered only {agreeing} of {repeats} repeated pairs as before"
        elif not choices:
            reason = "preferred no photo to another"
        checks.append(RaterCheck(name, given, repeats, agreeing, not reason, reason))
    return tuple(checks)
