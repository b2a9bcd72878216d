"""Results as the command line prints them, and the OpenAPI description of that JSON."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import date
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from fastapi import Form, Path, Query, Response

from vultus.output import to_json
from vultus.server.limits import MAX_ID, MAX_PAGE

Id = Annotated[int, Path(ge=1, le=MAX_ID)]
Offset = Annotated[int, Query(ge=0, le=10**12, description="How many to skip.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE, description="How many to return at most.")]
Text = Annotated[str, Query(max_length=500)]
Word = Annotated[str, Form(max_length=500)]
PAGE = 100

# A number that is not finite is printed as null.
_SIMPLE = {bool: "boolean", int: "integer", float: ["number", "null"], str: "string", date: "string", NoneType: "null"}
_FAILURE = {
    "type": "object",
    "required": ["status", "message"],
    "properties": {"status": {"type": "string"}, "message": {"type": "string"}},
}


def reply(result: Any, code: int = 200) -> Response:
    return Response(to_json(result), code, media_type="application/json")


def returns(result: Any, code: int = 200) -> dict[str, Any]:
    """Return a route's options for replying with `result`, a type that `output.plain` takes, or a media type."""
    content = {result: {}} if isinstance(result, str) else {"application/json": {"schema": _schema(result)}}
    failure = {"application/json": {"schema": _FAILURE}}
    responses = {
        code: {"description": "Done"} | ({} if result is None else {"content": content}),
        "default": {"description": "Refused; `message` says why", "content": failure},
    }
    return {"responses": responses, "status_code": code, "response_class": Response}


def _schema(hint: Any) -> dict[str, Any]:
    origin, parts = get_origin(hint), get_args(hint)
    if dataclasses.is_dataclass(hint):
        hints = get_type_hints(hint)
        shown = [field.name for field in dataclasses.fields(hint) if field.metadata.get("json", True)]
        properties = {name: _schema(hints[name]) for name in shown}
        return {"title": getattr(hint, "__name__", ""), "type": "object", "required": shown, "properties": properties}
    if origin in (Union, UnionType):
        return {"anyOf": [_schema(part) for part in parts]}
    if origin is Literal:
        return {"enum": list(parts)}
    if origin in (list, tuple, Sequence):
        return {"type": "array", "items": _schema(parts[0]) if len({*parts} - {...}) == 1 else {}}
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": _schema(parts[1])}
    if isinstance(hint, type) and issubclass(hint, Enum):
        return {"enum": [member.value for member in hint]}
    return {"type": _SIMPLE[hint]} if hint in _SIMPLE else {}
