"""Matplotlib figures in one calm style, as SVG to put in a page."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
GREY = "#6b7280"

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "grid.color": "#e5e7eb",
    "xtick.color": "#374151",
    "ytick.color": "#374151",
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    # The browser draws the text, in any script, and a user's dollar signs do not start a formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "vultus",
}
# Matplotlib's settings belong to the process, so one chart is drawn at a time.
_DRAWING = threading.RLock()


@dataclass
class Chart:
    """`axes` is the first of `figure.axes`. `svg` is filled when the block that draws the chart ends."""

    figure: Figure
    axes: Axes
    svg: Markup


@contextmanager
def chart(*, width: float = 4.6, height: float = 3.4, columns: int = 1) -> Iterator[Chart]:
    """Yield a chart to draw on, of a size in inches. Two of the default size fill a page's width.

    Formulas are off, so an axis with a logarithmic scale needs a formatter of its own.
    """
    with _DRAWING, matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        drawn = Chart(figure, figure.subplots(1, columns, squeeze=False)[0, 0], Markup())
        yield drawn
        text = io.StringIO()
        with warnings.catch_warnings():
            # Matplotlib only measures the text; the glyphs that its own font lacks come from the browser's.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    document = text.getvalue()
    drawn.svg = Markup(document[document.index("<svg") :])
