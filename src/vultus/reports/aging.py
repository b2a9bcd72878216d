"""The page of a longitudinal study."""

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from scipy.special import ndtri

from vultus.arrays import Floats
from vultus.evaluation.longitudinal.answers import UNSCALED
from vultus.evaluation.longitudinal.study import Study
from vultus.evaluation.longitudinal.trend import Band, mean_and_spread
from vultus.reports import aging_tables as tables
from vultus.reports import aging_text as text
from vultus.reports.charts import COLOURS, GREY, chart
from vultus.reports.page import percent, render

_MOST_POINTS = 1500
_SAMPLE_SUBJECTS = 6
_MOST_OUTLIERS = 30
_DASHES = ("-", "--", ":", "-.")


def aging_page(study: Study) -> str:
    return render(
        "aging.html",
        title="When to re-enrol",
        study=study,
        text=text,
        tables=tables,
        outliers=tables.outlier_rows(study, _MOST_OUTLIERS),
        trend=_trend(study),
        subjects=_subjects(study),
        quantiles=_quantiles(study),
    )


def _unscaled(study: Study, scores: Floats) -> Floats:
    return study.scale.mean + study.scale.deviation * scores


def _draw_thresholds(axes: Axes, study: Study) -> None:
    for index, threshold in enumerate(study.thresholds):
        dashes = _DASHES[index % len(_DASHES)]
        axes.axhline(threshold.score, color=COLOURS[1], linestyle=dashes, linewidth=1.1, label=text.setting(threshold))


def _trend(study: Study) -> Markup:
    share = max((answer.share for answer in study.answers), default=0.99)
    years = np.linspace(0, study.years_observed[1], 60)
    mean, spread = mean_and_spread(study.trend, years)
    paper = Band.of_paper(share).width * mean_and_spread(study.trend, years, residual=False)[1]
    points = study.genuine.sample(min(_MOST_POINTS, study.scores), seed=study.seed)
    by_year = study.genuine.group_by(pl.col("elapsed").floor().alias("year")).agg(
        pl.col("elapsed", UNSCALED).mean(), pl.len()
    )
    with chart(width=9.2, height=4.4) as drawn:
        axes = drawn.axes
        axes.plot(
            points["elapsed"],
            points[UNSCALED],
            ".",
            color=GREY,
            markersize=3,
            alpha=0.4,
            label="genuine scores",
        )
        band = (_unscaled(study, mean - paper), _unscaled(study, mean + paper))
        axes.fill_between(years, *band, alpha=0.12, label=f"{percent(share)} of trends (dissertation's band)")
        axes.plot(years, _unscaled(study, mean), color=COLOURS[0], label="mean trend")
        edge = _unscaled(study, mean - Band.of_comparisons(share).width * spread)
        axes.plot(years, edge, "--", color=COLOURS[0], label=f"{percent(share)} of comparisons do better")
        counted = by_year.filter(pl.col("len") >= 5).sort("year")
        axes.plot(
            counted["elapsed"],
            counted[UNSCALED],
            "D",
            color=COLOURS[6],
            markersize=3.5,
            label="mean of each year",
        )
        _draw_thresholds(axes, study)
        for answer in study.answers:
            if answer.share == share and 0 < answer.years <= years[-1]:
                axes.plot(answer.years, answer.threshold, "o", color=COLOURS[1])
        axes.set(xlabel="Years since the reference photo", ylabel="Score")
        drawn.figure.legend(loc="outside lower center", ncols=4)
    return drawn.svg


def _subjects(study: Study) -> Markup:
    """Draw people from the lowest line to the highest, among the half with the most scores."""
    counts = study.genuine.group_by("subject").len()
    middle = pl.col("intercept") + pl.col("slope") * study.genuine["elapsed"].mean()
    lines = (
        study.lines.join(counts, on="subject").filter(pl.col("len") >= pl.col("len").median()).sort(middle, "subject")
    )
    chosen = lines[np.unique(np.linspace(0, len(lines) - 1, _SAMPLE_SUBJECTS).round().astype(int)).tolist()]
    with chart(width=9.2, height=2.6, columns=len(chosen)) as drawn:
        for axes, line in zip(drawn.figure.axes, chosen.iter_rows(named=True), strict=True):
            own = study.genuine.filter(pl.col("subject") == line["subject"]).head(_MOST_POINTS)
            years = np.array([0, own["elapsed"].max()], dtype=np.float64)
            axes.plot(years, _unscaled(study, mean_and_spread(study.trend, years)[0]), color=GREY, linewidth=1)
            axes.plot(years, _unscaled(study, line["intercept"] + line["slope"] * years), color=COLOURS[0])
            axes.plot(own["elapsed"], own[UNSCALED], ".", color=COLOURS[0])
            _draw_thresholds(axes, study)
            axes.set(title=line["subject"][:16], xlabel="Years")
            axes.sharey(drawn.axes)
            axes.label_outer()
        drawn.axes.autoscale(axis="y")
        drawn.axes.set_ylabel("Score")
    return drawn.svg


def _quantiles(study: Study) -> Markup:
    residual = pl.col("score") - pl.col("intercept") - pl.col("slope") * pl.col("elapsed")
    panels = {
        "Residuals": study.genuine.select("subject", "score", "elapsed")
        .join(study.lines, on="subject")
        .select(residual),
        "People's intercepts": study.lines.select("intercept"),
        "People's slopes": study.lines.select("slope"),
    }
    with chart(width=9.2, height=3, columns=len(panels)) as drawn:
        for axes, (title, column) in zip(drawn.figure.axes, panels.items(), strict=True):
            values = np.sort(column.to_numpy().ravel())
            normal = ndtri((np.arange(len(values)) + 0.5) / len(values))
            # Evenly along the axis, which keeps every point of the tails.
            shown = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], 300)))
            axes.plot(normal[[0, -1]], values.mean() + values.std() * normal[[0, -1]], color=GREY, linewidth=1)
            axes.plot(normal[shown], values[shown], ".", markersize=4)
            axes.set(title=title, xlabel="Normal quantile")
    return drawn.svg
