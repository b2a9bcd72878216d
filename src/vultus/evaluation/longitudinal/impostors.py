"""Whether different people look more alike at some ages, or when they are close in age."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtrit

from vultus.arrays import Floats
from vultus.evaluation.longitudinal.answers import AGE_BANDS, FEWEST_SUBJECTS, UNSCALED, Threshold, bands
from vultus.evaluation.longitudinal.resampling import Interval
from vultus.tables.scores import SUBJECTS

GAP_BANDS = (0, 2, 5, 10, 20)
_FEWEST_PAIRS = 30


@dataclass(frozen=True)
class Slope:
    """The change in the mean non-mated score for each year, with a 95% interval where subjects are named."""

    estimate: float
    interval: Interval | None


@dataclass(frozen=True)
class ImpostorCell:
    """Pairs by the younger person's age and the age gap, with their count over each threshold."""

    age: str
    gap: str
    pairs: int
    mean: float
    false_matches: tuple[int, ...]


@dataclass(frozen=True)
class ImpostorAging:
    """`slopes` has `younger_age` and `age_gap`, each with the other held fixed, on the models' scale."""

    pairs: int
    slopes: Mapping[str, Slope]
    cells: tuple[ImpostorCell, ...]


def impostor_aging(impostors: pl.DataFrame, thresholds: Sequence[Threshold]) -> ImpostorAging | None:
    """Return None where there are too few non-mated pairs with both ages, or their ages do not vary."""
    if not {"reference_age", "probe_age"} <= set(impostors.columns) or len(impostors) < _FEWEST_PAIRS:
        return None
    pairs = impostors.with_columns(
        younger_age=pl.min_horizontal("reference_age", "probe_age"),
        age_gap=(pl.col("reference_age") - pl.col("probe_age")).abs(),
    )
    names = [name for name in ("younger_age", "age_gap") if np.ptp(pairs[name].to_numpy()) > 1e-6]
    if not names:
        return None
    terms = pairs.select(pl.col(names) - pl.col(names).mean()).to_numpy()
    if np.linalg.matrix_rank(terms.T @ terms, rtol=1e-10) < len(names):
        return None
    cells = []
    for age, of_age in bands(
        pairs.select("score", UNSCALED, "younger_age", "age_gap"), pl.col("younger_age"), AGE_BANDS
    ):
        for gap, cell in bands(of_age, pl.col("age_gap"), GAP_BANDS):
            scores = cell["score"].to_numpy()
            false_matches = tuple(each.passes(cell) for each in thresholds)
            cells.append(ImpostorCell(age, gap, len(scores), float(scores.mean()), false_matches))
    return ImpostorAging(len(pairs), dict(zip(names, _slopes(pairs, terms), strict=True)), tuple(cells))


def _slopes(pairs: pl.DataFrame, terms: Floats) -> list[Slope]:
    """Least squares, with errors that allow for any correlation between pairs that share a person."""
    scores = pairs["score"].to_numpy() - pairs["score"].to_numpy().mean()
    inverse = np.linalg.inv(terms.T @ terms)
    slopes = inverse @ (terms.T @ scores)
    unbounded = [Slope(float(slope), None) for slope in slopes]
    if not set(SUBJECTS) <= set(pairs.columns):
        return unbounded
    named = pl.concat([pairs[side] for side in SUBJECTS])
    known = named.unique()
    if len(known) < FEWEST_SUBJECTS:
        return unbounded
    first, second = named.cast(pl.Enum(known)).to_physical().to_numpy().astype(np.int64).reshape(2, -1)
    couple = np.unique(np.minimum(first, second) * len(known) + np.maximum(first, second), return_inverse=True)[1]
    found = []
    for slope, influence in zip(slopes, (terms @ inverse).T * (scores - terms @ slopes), strict=True):
        by_person = sum(np.bincount(side, influence, len(known)) for side in (first, second))
        # Each couple of people is counted under both of them, and once is enough.
        by_couple = np.square(np.bincount(couple, influence)).sum()
        margin = stdtrit(len(known) - 1, 0.975) * np.sqrt(max(np.square(by_person).sum() - by_couple, by_couple))
        found.append(Slope(float(slope), (float(slope - margin), float(slope + margin))))
    return found
