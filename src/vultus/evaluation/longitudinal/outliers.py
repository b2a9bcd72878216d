"""Each subject's own line under model BT, and the subjects whose line is out of the ordinary."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import chdtrc

from vultus.evaluation.longitudinal.mixed import MixedFit

SURPRISING = 0.01


@dataclass(frozen=True)
class Outlier:
    """A subject whose scores would be this far from the population's with probability `p_value`.

    `intercept` and `slope` are its predicted line, and `direction` says on which side of the mean trend its
    scores lie. `reference` and `worst_probe`, the furthest below the trend, are the photos to look at first.
    """

    subject: str
    scores: int
    intercept: float
    slope: float
    p_value: float
    direction: str
    reference: str | None
    worst_probe: str | None


def subject_lines(genuine: pl.DataFrame, trend: MixedFit) -> pl.DataFrame:
    """Return `subject`, `intercept`, `slope` and `p_value`, a row a subject."""
    found = trend.subject_effects()
    intercept, slope = (trend.estimates.fixed[0] + found.effects).T
    return pl.DataFrame(
        {
            "subject": genuine["subject"].unique(maintain_order=True),
            "intercept": intercept,
            "slope": slope,
            "p_value": chdtrc(np.maximum(found.degrees, 1), found.distance),
        }
    )


def outliers(genuine: pl.DataFrame, trend: MixedFit, lines: pl.DataFrame) -> tuple[Outlier, ...]:
    """Return the subjects outside the population's 99% region, the most surprising first."""
    intercept, slope = trend.estimates.fixed[0]
    off = pl.col("score") - intercept - slope * pl.col("elapsed")
    reference, probe = (pl.col(side) if side in genuine.columns else pl.lit(None) for side in ("reference", "probe"))
    found = (
        genuine.select("subject", off=off, reference=reference, probe=probe)
        .join(lines.filter(pl.col("p_value") < SURPRISING), on="subject", maintain_order="left")
        .group_by("subject")
        .agg(
            pl.col("intercept", "slope", "p_value", "reference").first(),
            scores=pl.len(),
            direction=pl.when(pl.col("off").mean() < 0).then(pl.lit("low")).otherwise(pl.lit("high")),
            worst_probe=pl.col("probe").get(pl.col("off").arg_min()),
        )
        .sort("p_value", "subject")
    )
    return tuple(Outlier(**row) for row in found.iter_rows(named=True))
