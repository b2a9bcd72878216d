"""One self-contained HTML page from a template. Whatever is not marked as markup stays text."""

import base64
import io
import math
import os
from datetime import date
from importlib.metadata import version
from typing import Any

import jinja2
from markupsafe import Markup
from PIL import Image

from vultus.arrays import Pixels
from vultus.output import atomic_path


def render(template: str, **context: Any) -> str:
    """Fill a template of reports/templates, which extends base.html and is given a `title`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vultus.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, number=number, count="{:,}".format)
    return environment.get_template(template).render(version=version("vultus"), today=date.today(), **context)


def save_page(html: str, target: str | os.PathLike[str]) -> None:
    with atomic_path(target) as scratch:
        # A file name that is not valid Unicode must not cost the whole report.
        scratch.write_text(html, encoding="utf-8", errors="replace")


def percent(share: float | None) -> str:
    """Spell a fraction as a percentage with three significant digits; an unknown one is a dash."""
    if share is None or math.isnan(share):
        return "–"
    # More digits near 100%, which must not stand for "nearly all".
    digits = 3 if not 0.9995 <= share < 1 else 1 - math.floor(math.log10(1 - share))
    return f"{number(100 * share, digits)}%"


def number(value: float | None, digits: int = 3) -> str:
    """Spell a number with `digits` significant digits and no exponent; an unknown one is a dash."""
    if value is None or not math.isfinite(value):
        return "–"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    spelled = f"{value:,.{decimals}f}"
    return spelled.rstrip("0").rstrip(".") if decimals else spelled


def thumbnail(pixels: Pixels, *, size: int = 160, alt: str = "") -> Markup:
    """Return an <img> that holds the picture itself, at most `size` pixels on its longer side."""
    image = Image.fromarray(pixels)
    image.thumbnail((size, size))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=85)
    tag = Markup('<img src="data:image/jpeg;base64,{}" width="{}" height="{}" alt="{}">')
    return tag.format(base64.b64encode(encoded.getvalue()).decode(), *image.size, alt)
