"""Who is asking, and whether they may. Every route comes from `routes`, and is checked before its body is read."""

import hashlib
import secrets
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.routing import APIRoute

from vultus.casework.tokens import Role, Token
from vultus.gallery.store import Store
from vultus.server.limits import MAX_FORM_BYTES, MEGABYTE, QUICK_BYTES
from vultus.server.shared import Service
from vultus.server.workload import Workload
from vultus.workflows.gallery import Gallery
from vultus.workflows.tokens import identify

CSRF_HEADER = "X-CSRF-Token"
Handler: TypeAlias = Callable[[Request], Coroutine[Any, Any, Response]]


@dataclass(frozen=True, slots=True)
class Caller:
    """A request that has shown a valid credential. `session` is the cookie's secret, if that is what it showed."""

    request: Request
    token: Token
    session: str | None
    service: Service

    @property
    def gallery(self) -> Gallery:
        return self.service.gallery

    @property
    def workload(self) -> Workload:
        return self.service.workload

    @property
    def name(self) -> str:
        return self.token.name

    @property
    def store(self) -> Store:
        return self.gallery.store

    @property
    def csrf_token(self) -> str:
        """What the session's own pages know and another site's cannot."""
        return hashlib.sha256(f"csrf {self.session}".encode()).hexdigest() if self.session else ""


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Asking = Annotated[Caller, Depends(_caller)]


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two galleries on one machine need two names."""
    return f"vultus_session_{request.url.port or ''}"


def bearer_secret(request: Request) -> str | None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def unauthorised(cause: str) -> HTTPException:
    return HTTPException(401, cause, headers={"WWW-Authenticate": "Bearer"})


async def _admit(request: Request, role: Role) -> Caller:
    service: Service = request.app.state.service
    bearer = bearer_secret(request)
    session = None if bearer else request.cookies.get(cookie_name(request))
    if not (secret := bearer or session):
        raise unauthorised("sign in, or send a token as `Authorization: Bearer TOKEN`")
    token = await to_thread.run_sync(lambda: identify(service.gallery.store, secret, session=not bearer))
    if token is None:
        raise unauthorised("the token is unknown or revoked" if bearer else "the session has ended; sign in again")
    caller = request.state.caller = Caller(request, token, session, service)
    if session and request.method not in ("GET", "HEAD"):
        shown = request.headers.get(CSRF_HEADER, "")
        if not secrets.compare_digest(shown.encode(), caller.csrf_token.encode()):
            raise HTTPException(403, "the request did not come from this session's pages; reload the page")
    if not token.role.covers(role):
        raise HTTPException(403, f"this needs the role {role}, and {token.name} has the role {token.role}")
    return caller


def _body_length(request: Request, limit: int) -> int:
    """Refuse a body that is too long. One of unknown length is cut off as it arrives, at the same limit."""
    if "transfer-encoding" in request.headers:
        return limit
    length = int(request.headers.get("content-length", 0))
    if length > limit:
        raise HTTPException(413, f"the request is larger than {limit / MEGABYTE:g} MB")
    return length


def routes(role: Role, *, uploads: bool = False, **options: Any) -> APIRouter:
    """Return a router whose routes need `role`. Only those with `uploads` take a large body."""

    class Guarded(APIRoute):
        def get_route_handler(self) -> Handler:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                caller = await _admit(request, role)
                limit = caller.service.limits.upload_bytes if uploads else MAX_FORM_BYTES
                with caller.workload.admitted(caller.name, large=_body_length(request, limit) > QUICK_BYTES):
                    try:
                        return await handle(request)
                    finally:
                        # Uploads that spilled into unnamed temporary files vanish here.
                        await request.close()

            return guarded

    return APIRouter(route_class=Guarded, max_body_size=None if uploads else MAX_FORM_BYTES, **options)
