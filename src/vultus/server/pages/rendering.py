"""Pages and parts of pages from templates. Whatever a template is given stays text."""

import math
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from vultus.matching.strength import RAREST
from vultus.reports.wording import WORDS
from vultus.server.access import Caller


def _scale_position(rate: float) -> str:
    return f"{abs(100 * math.log(max(rate, RAREST), RAREST)):.1f}%"


def _counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vultus.server"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(WORDS, scale_position=_scale_position)
    environment.filters.update(counted=_counted)
    return environment


def _filled(request: Request, template: str, context: Mapping[str, Any]) -> str:
    user = getattr(request.state, "caller", None)
    shared = {"request": request, "user": user, "admin": user is not None and user.token.role.covers("admin")}
    return str(request.app.state.templates.get_template(template).render(**shared, **context))


def page(caller: Caller, template: str, **context: Any) -> HTMLResponse:
    return HTMLResponse(_filled(caller.request, template, context))


def failure_page(request: Request, code: int, message: str, headers: Mapping[str, str] | None) -> HTMLResponse:
    """A visitor who has not signed in gets the form in place, and so lands where they meant to."""
    template = "sign_in.html" if code == HTTPStatus.UNAUTHORIZED else "failure.html"
    context = {"title": HTTPStatus(code).phrase.capitalize(), "message": message}
    return HTMLResponse(_filled(request, template, context), code, headers)
