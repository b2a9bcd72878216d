"""Errors as one line: in JSON for programs and for the pages' scripts, and as a page for a person."""

import logging
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from vultus.casework.register import Conflict, NotFound
from vultus.errors import Error, InputError, Refused
from vultus.server.pages.rendering import failure_page

_log = logging.getLogger("uvicorn.error")


def _answer(
    request: Request, code: int, message: str, headers: Mapping[str, str] | None = None, status: str = "error"
) -> Response:
    # A lone surrogate that a client sent must not break the reply that quotes it.
    message = message.encode(errors="backslashreplace").decode()
    if request.method == "GET" and not request.scope["path"].startswith("/api/"):
        return failure_page(request, code, message, headers)
    return JSONResponse({"status": status, "message": message}, code, headers)


def handle_failures(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return _answer(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        faults = (
            f"{next((part for part in reversed(fault['loc']) if isinstance(part, str)), 'the request')}: {fault['msg']}"
            for fault in error.errors()[:5]
        )
        return _answer(request, 422, "; ".join(faults))

    @app.exception_handler(InputError)
    async def unusable(request: Request, error: InputError) -> Response:
        code = 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 422
        # Where the gallery lies is not a client's business.
        message = str(error).removeprefix(f"{app.state.service.gallery.store.name}: ")
        return _answer(request, code, message, status=error.status if isinstance(error, Refused) else "error")

    @app.exception_handler(Error)
    @app.exception_handler(OSError)
    async def unavailable(request: Request, error: Exception) -> Response:
        # The cause may name the server's files, which are the operator's business.
        _log.error("%s", error)
        return _answer(request, 503, "the gallery or a model cannot be used just now; the server's log says why")

    @app.exception_handler(ClientDisconnect)
    async def gone(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=400)

    @app.exception_handler(Exception)
    async def bug(request: Request, error: Exception) -> Response:
        return _answer(request, 500, "this is a bug in vultus; the server's log has the details")
