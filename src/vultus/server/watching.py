"""The outermost layer: protective headers on every response, and Prometheus metrics."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vultus.server.shared import Service

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # No face stays in a browser's cache after its subject is erased.
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(self), microphone=(), geolocation=()",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """Labels hold route patterns, never paths, which may hold names."""

    def __init__(self, service: Service) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("vultus_requests", "Requests answered", ["route", "status"], registry=registry)
        self.seconds = Histogram(
            "vultus_request_seconds", "Time to answer", ["route"], buckets=_BUCKETS, registry=registry
        )
        gallery, workload = service.gallery, service.workload
        for name, meaning, value in (
            ("subjects", "Subjects enrolled", lambda: gallery.store.state().subjects),
            ("faces", "Faces enrolled", lambda: gallery.store.state().faces),
            ("requests_under_way", "Requests running or waiting", lambda: workload.requests),
            ("long_jobs", "Clips and other long jobs running or waiting", lambda: workload.long_jobs),
        ):
            Gauge(f"vultus_{name}", meaning, registry=registry).set_function(value)


class Watched:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                route = getattr(scope.get("route"), "path_format", "other")
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, send_protected)
