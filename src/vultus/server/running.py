"""Listening and serving until interrupted."""

import ipaddress
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import uvicorn
from threadpoolctl import threadpool_limits

from vultus.errors import InputError
from vultus.server.app import create_app
from vultus.server.limits import Limits
from vultus.workflows.gallery import Gallery
from vultus.workflows.tokens import first_token

_SHUTDOWN_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Started:
    """`token` and `sign_in` are given when the gallery had no administrator. `exposed` means beyond loopback."""

    url: str
    token: str | None
    sign_in: str | None
    exposed: bool


def serve(
    gallery: Gallery,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    allowed_hosts: Sequence[str] = (),
    limits: Limits | None = None,
    profile: str = "passport",
    announce: Callable[[Started], None] = print,
) -> None:
    """Serve a gallery, which is created if it is missing. Port 0 takes any free port."""
    if any("*" in name or "/" in name for name in allowed_hosts):
        raise InputError("--allow-host takes a name such as faces.example.org, with no scheme or wildcard")
    with _listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        bound_to = ipaddress.ip_address(address)
        name = "localhost" if bound_to.is_unspecified else f"[{host}]" if ":" in host else host
        gallery.session.store(create=True)
        app = create_app(gallery, hosts=[name, *allowed_hosts], limits=limits, profile=profile)
        config = uvicorn.Config(
            app,
            # Paths and queries hold names, and the gallery's audit log has who did what.
            access_log=False,
            log_level="warning",
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        # Last, since the token is shown only once.
        url, first = f"http://{name}:{port}", first_token(gallery.store)
        token = first.token if first else None
        announce(Started(url, token, token and f"{url}/#token={token}", not bound_to.is_loopback))
        # Requests keep the cores busy. BLAS's own threads would only spin, doubling what a search costs.
        with threadpool_limits(1, "blas"):
            uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
