"""The charts of an evaluation report, each as SVG."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator

from vultus.arrays import Floats
from vultus.evaluation.assessment import Assessment
from vultus.evaluation.bootstrap import Rate
from vultus.evaluation.covariates import Breakdown
from vultus.evaluation.discard import MOST_DISCARDED
from vultus.evaluation.verification import FEWEST_ERRORS
from vultus.reports.charts import COLOURS, GREY, chart
from vultus.reports.page import percent

_DET_TICKS = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
_LONGEST_LABEL = 40
_CMC_RANKS = 100
_STEPS_DRAWN = 400


def _deviates(rates: Floats | Sequence[float]) -> Floats:
    """Return the normal deviates of rates: the scale on which two Gaussians give a straight DET curve."""
    return np.array([NormalDist().inv_cdf(rate) for rate in np.clip(rates, 1e-12, 1 - 1e-12)])


def _short(label: str) -> str:
    """Cut a user's name to fit; SVG has no place for control characters."""
    label = "".join(character if character.isprintable() else " " for character in label)
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def _legend(axes: Axes, lines: Sequence[Line2D], labels: Sequence[str], *, always: bool = False) -> None:
    if always or len(labels) > 1:
        axes.legend(lines, [_short(label) for label in labels])


def _percentages(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda share, _: percent(round(share, 12))))
    axis.set_minor_formatter(NullFormatter())


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def det(results: Sequence[Assessment]) -> Markup:
    with chart() as drawn:
        axes, lines = drawn.axes, []
        for index, result in enumerate(results):
            lines += axes.plot(_deviates(result.curve.fmr), _deviates(result.curve.fnmr), color=_colour(index))
            for point in result.operating_points:
                if point.supported:
                    span = _deviates([point.fnmr.low, point.fnmr.high])
                    axes.plot(_deviates([point.target] * 2), span, color=_colour(index), linewidth=4, alpha=0.25)
        ticks, labels = _deviates(_DET_TICKS), [percent(tick) for tick in _DET_TICKS]
        lowest_fmr = min(0.01, FEWEST_ERRORS / max(result.non_mated for result in results))
        seen = np.concatenate(
            [each.curve.fnmr[(each.curve.fmr >= lowest_fmr) & (each.curve.fmr <= 0.5)] for each in results]
        )
        lowest_fnmr = max(seen.min(initial=0.05), 1 / max(100, *(result.mated for result in results))) / 1.5
        highest_fnmr = min(0.97, 1.2 * seen.max(initial=0.2))
        axes.set_xticks(ticks, labels, rotation=45 if lowest_fmr < 1e-4 else 0, rotation_mode="xtick")
        axes.set_yticks(ticks, labels)
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6, linestyle=":")
        axes.set(xlim=_deviates([lowest_fmr, 0.5]), ylim=_deviates([lowest_fnmr, highest_fnmr]))
        axes.set(xlabel="False match rate (FMR)", ylabel="False non-match rate (FNMR)")
        _legend(axes, lines, [result.matcher for result in results])
    return drawn.svg


def roc(results: Sequence[Assessment]) -> Markup:
    with chart() as drawn:
        axes = drawn.axes
        lines = [axes.plot(result.curve.fmr, 1 - result.curve.fnmr)[0] for result in results]
        lowest = min(0.01, FEWEST_ERRORS / max(result.non_mated for result in results))
        _log_rate_axes(axes, lowest, "False match rate (FMR)", "True match rate (1 − FNMR)")
        _legend(axes, lines, [result.matcher for result in results])
    return drawn.svg


def _log_rate_axes(axes: Axes, lowest: float, x_label: str, y_label: str) -> None:
    axes.set(xlim=(lowest, 1), xlabel=x_label, ylabel=y_label)
    axes.set_xscale("log")
    seen = [np.asarray(line.get_ydata())[np.asarray(line.get_xdata()) >= lowest] for line in axes.lines]
    bottom = min(0.99, *(rates.min(initial=1) for rates in seen))
    axes.set_ylim(max(0, bottom - (1 - bottom) / 10), 1 + (1 - bottom) / 50)
    _percentages(axes.xaxis)
    _percentages(axes.yaxis)


def distributions(result: Assessment) -> Markup:
    with chart() as drawn:
        axes, histogram = drawn.axes, result.histogram
        for counts, label, colour in (
            (histogram.non_mated, "Different people", COLOURS[1]),
            (histogram.mated, "Same person", COLOURS[0]),
        ):
            axes.stairs(counts / counts.sum(), histogram.edges, fill=True, alpha=0.55, color=colour, label=label)
        axes.axvline(result.at_threshold.threshold or 0, color=GREY, linestyle="--", linewidth=1, label="Threshold")
        axes.set(xlabel="Distance" if result.distances else "Score", ylabel="Share of pairs")
        _percentages(axes.yaxis)
        axes.legend()
    return drawn.svg


def cmc(results: Sequence[Assessment]) -> Markup:
    with chart() as drawn:
        axes, lines = drawn.axes, {}
        for index, result in enumerate(results):
            if result.cmc:
                rates = result.cmc[:_CMC_RANKS]
                lines[result.matcher] = axes.plot(
                    range(1, len(rates) + 1), rates, ".-", color=_colour(index), markevery=[0]
                )[0]
        axes.set(xscale="log", xlabel="Rank", ylabel="Mate found within the rank")
        ranks = [rank for rank in (1, 2, 5, 10, 20, 50, 100) if rank <= axes.get_xlim()[1]]
        axes.set_xticks(ranks, map(str, ranks))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_ylim(top=min(axes.get_ylim()[1], 1.002))
        _percentages(axes.yaxis)
        _legend(axes, list(lines.values()), list(lines), always=len(results) > 1)
    return drawn.svg


def open_set(results: Sequence[Assessment]) -> Markup:
    with chart() as drawn:
        axes, lines, lowest = drawn.axes, {}, 0.1
        for index, result in enumerate(results):
            if searches := result.identification:
                lines[result.matcher] = axes.plot(searches.fpir, searches.dir, color=_colour(index))[0]
                lowest = min(lowest, FEWEST_ERRORS / (searches.non_mated_searches or searches.mated_searches))
        _log_rate_axes(axes, lowest, "Searches for a stranger that return anyone (FPIR)", "Mate found first (DIR)")
        _legend(axes, list(lines.values()), list(lines), always=len(results) > 1)
    return drawn.svg


def levels(breakdown: Breakdown) -> Markup:
    def draw(axes: Axes, label: str, rates: Sequence[tuple[Rate, bool]]) -> None:
        for row, (rate, judged) in enumerate(rates):
            colour = COLOURS[0] if judged else GREY
            # The long interval of a tiny level would flatten all the others.
            if judged:
                axes.plot([rate.low, rate.high], [row, row], color=colour)
            axes.plot(
                rate.value,
                row,
                "o",
                color=colour,
                markerfacecolor=colour if judged else "white",
                clip_on=False,
            )
        axes.set(xlabel=label, xlim=(0, None), ylim=(len(rates) - 0.5, -0.5))
        _percentages(axes.xaxis)

    every = breakdown.levels
    with chart(width=9.2, height=0.8 + 0.25 * len(every), columns=2) as drawn:
        left, right = drawn.figure.axes
        draw(left, "FNMR", [(level.fnmr, level.fnmr_judged) for level in every])
        draw(right, "FMR", [(level.fmr, level.fmr_judged) for level in every])
        left.set_yticks(range(len(every)), [_short(level.name) for level in every])
        right.set_yticks(range(len(every)), [""] * len(every))
    return drawn.svg


def discard(result: Assessment) -> Markup:
    with chart() as drawn:
        axes, lines = drawn.axes, []
        shares = np.linspace(0, MOST_DISCARDED, _STEPS_DRAWN)
        for effect in result.quality.values():
            steps = np.searchsorted(effect.discard.discarded, shares, "right") - 1
            lines += axes.step(shares, effect.discard.fnmr[steps], where="post")
        axes.set(
            xlabel="Mated pairs discarded, worst first",
            ylabel="FNMR of the rest",
            ylim=(0, None),
            xlim=(0, MOST_DISCARDED),
        )
        _percentages(axes.xaxis)
        _percentages(axes.yaxis)
        _legend(axes, lines, list(result.quality), always=True)
    return drawn.svg
