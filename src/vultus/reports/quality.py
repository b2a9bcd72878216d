"""The quality report: each photo, with its failed checks drawn on it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
from markupsafe import Markup

from vultus.arrays import Pixels
from vultus.quality.assessment import Assessment
from vultus.quality.profile import Profile
from vultus.quality.summary import ReferenceSummary
from vultus.reports import quality_text as text
from vultus.reports.page import render, save_page, thumbnail

MOST_DRAWN = 500
_PICTURE_SIDE = 320
_FAULT_COLOUR = "#e8590c"


@dataclass(frozen=True, slots=True)
class _Card:
    photo: Assessment
    picture: Markup | None


def overlay(assessment: Assessment) -> Markup:
    """Return an <svg> that outlines the regions of the failed checks; stretch it over the photo."""
    geometry = assessment.geometry
    if geometry is None:
        return Markup()
    titles: dict[str, list[str]] = {}
    for check in assessment.failed:
        titles.setdefault(check.region or "face", []).append(check.title)
    polygon = Markup(
        '<polygon points="{}" vector-effect="non-scaling-stroke" stroke-width="{}"><title>{}</title></polygon>'
    )
    shapes = Markup().join(
        polygon.format(
            " ".join(f"{x:g},{y:g}" for x, y in shape), 8 if region == "background" else 1.5, "; ".join(names)
        )
        for region, names in titles.items()
        for shape in geometry.regions[region]
    )
    frame = Markup('<svg viewBox="0 0 {} {}" fill="none" stroke="{}" role="img" aria-label="Failed checks">{}</svg>')
    return frame.format(geometry.width, geometry.height, _FAULT_COLOUR, shapes)


def save_quality_report(
    photos: Sequence[Assessment],
    profile: Profile | None,
    summary: ReferenceSummary | None,
    picture_of: Callable[[int], Pixels | None],
    target: str | os.PathLike[str],
) -> None:
    """Write the report. It draws the photos that failed first, and the lowest utility first among them."""
    order = sorted(range(len(photos)), key=lambda index: (photos[index].passed is True, photos[index].utility or 0))
    cards = [_Card(photos[index], _small(picture_of(index), photos[index].path)) for index in order[:MOST_DRAWN]]
    page = render(
        "quality.html",
        title="Photo quality",
        photos=photos,
        profile=profile,
        summary=summary,
        cards=cards,
        text=text,
        overlay=overlay,
    )
    save_page(page, target)


def _small(pixels: Pixels | None, name: str) -> Markup | None:
    if pixels is None:
        return None
    scale = _PICTURE_SIDE / max(pixels.shape)
    size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
    return thumbnail(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), size=_PICTURE_SIDE, alt=name)
