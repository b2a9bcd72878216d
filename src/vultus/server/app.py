"""The ASGI application."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from vultus.server.failures import handle_failures
from vultus.server.limits import Limits
from vultus.server.pages import faces as face_pages
from vultus.server.pages import records
from vultus.server.pages.rendering import templates
from vultus.server.rest import cases, faces, gallery, service, studies
from vultus.server.shared import Service
from vultus.server.watching import Metrics, Watched
from vultus.workflows.gallery import Gallery

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
API_ROUTERS = (
    *(faces.router, gallery.examiners, gallery.admins, cases.examiners, cases.admins),
    *(studies.raters, studies.admins, service.anyone, service.raters, service.admins),
)
PAGE_ROUTERS = (face_pages.router, records.raters, records.examiners, records.admins)


def create_app(
    served: Gallery, *, hosts: Sequence[str] = (), limits: Limits | None = None, profile: str = "passport"
) -> ASGIApp:
    """Return the web app and REST API of a gallery. It answers to loopback names and to `hosts` only."""
    shared = Service(served, limits or Limits(), profile)
    app = FastAPI(
        title="vultus",
        summary="Face identification and verification that says how far each answer can be trusted",
        version=version("vultus"),
        # The stock documentation pages load scripts from another site.
        openapi_url=None,
        telemetry={
            "tracing": False,
            "metrics": False,
            "logs": False,
            "operation_spans": False,
            "auto_configure": False,
        },
        max_body_size=shared.limits.upload_bytes,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.metrics, app.state.templates = shared, Metrics(shared), templates()
    for router in API_ROUTERS:
        app.include_router(router)
    for router in PAGE_ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("vultus.server", "static")]))
    handle_failures(app)
    checked = TrustedHostMiddleware(app, [*LOOPBACK_NAMES, *hosts], www_redirect=False)
    return Watched(checked, app.state.metrics)
