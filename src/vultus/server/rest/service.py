"""Sessions, tokens, health, metrics and the API's own description."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from vultus.casework.tokens import NewToken, Role, Token
from vultus.server.access import Asking, bearer_secret, cookie_name, routes, unauthorised
from vultus.server.rest.shapes import Word, reply, returns
from vultus.workflows import tokens

anyone = APIRouter(prefix="/api", tags=["Service"])
raters = routes(Role.RATER, prefix="/api", tags=["Service"])
admins = routes(Role.ADMIN, prefix="/api", tags=["Service"])


@dataclass(frozen=True, slots=True)
class Health:
    status: str = "ok"


@anyone.get("/health", **returns(Health), openapi_extra={"security": []})
def health(request: Request) -> Response:
    """Say whether the gallery answers. This alone needs no token."""
    request.app.state.service.gallery.store.state()
    return reply(Health())


@raters.get("/metrics", **returns("text/plain"))
def metrics(caller: Asking) -> Response:
    """Fetch counts and timings for Prometheus."""
    return Response(generate_latest(caller.request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@raters.get("/openapi.json", include_in_schema=False)
def description(caller: Asking) -> Response:
    schemes = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    described = caller.request.app.openapi()
    return reply(described | {"components": described["components"] | schemes, "security": [{"token": []}]})


# Another site's form cannot set the Authorization header, so it cannot sign a browser in either.
@raters.post("/session", include_in_schema=False)
def sign_in(caller: Asking) -> Response:
    request = caller.request
    session = tokens.sign_in(caller.store, bearer_secret(request) or "")
    if session is None:
        raise unauthorised("signing in needs a token")
    response = Response(status_code=204)
    secure = request.url.scheme == "https"
    response.set_cookie(cookie_name(request), session, httponly=True, samesite="strict", secure=secure)
    return response


@raters.delete("/session", include_in_schema=False)
def sign_out(caller: Asking) -> Response:
    tokens.sign_out(caller.store, caller.session or "")
    response = Response(status_code=204)
    response.delete_cookie(cookie_name(caller.request))
    return response


@admins.get("/tokens", **returns(list[Token]))
def list_tokens(caller: Asking) -> Response:
    """List who has a token."""
    return reply(tokens.list_tokens(caller.store))


@admins.post("/tokens", **returns(NewToken, 201))
def add_token(caller: Asking, name: Word, role: Annotated[Role, Form()] = Role.EXAMINER) -> Response:
    """Make a token. Its secret is shown this once."""
    return reply(tokens.add_token(caller.store, name, role, actor=caller.name), 201)


@admins.post("/tokens/revoke", **returns(Token))
def revoke_token(caller: Asking, name: Word) -> Response:
    """End a token and its sessions."""
    return reply(tokens.revoke_token(caller.store, name, actor=caller.name))
