"""The evaluation report: findings first, then curves, tables and the worst errors."""

from collections.abc import Callable, Sequence
from functools import cache

from markupsafe import Markup

from vultus.arrays import Pixels
from vultus.evaluation.assessment import Assessment
from vultus.reports import evaluation_charts, evaluation_text
from vultus.reports.page import render, thumbnail

# Called with a matcher's position, a photo's name and whether it is a probe; None if it cannot be found.
PhotoFinder = Callable[[int, str, bool], Pixels | None]


def evaluation_page(results: Sequence[Assessment], find_photo: PhotoFinder) -> str:
    @cache
    def photo(matcher: int, name: str, probe: bool) -> Markup:
        pixels = find_photo(matcher, name, probe) if name else None
        return Markup() if pixels is None else thumbnail(pixels, size=200, alt=name)

    return render(
        "evaluation.html",
        title="Evaluation of face matching",
        results=results,
        text=evaluation_text,
        charts=evaluation_charts,
        photo=photo,
    )
