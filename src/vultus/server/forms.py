"""Requests that carry files: their fields, and their uploads as entries. Nothing a client writes is ever opened."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_origin

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import ImmutableMultiDict, UploadFile

from vultus.errors import InputError
from vultus.server.access import Caller
from vultus.server.limits import MAX_FILES, QUICK_BYTES, QUICK_FILES
from vultus.tables.entry import Entry

Result = TypeVar("Result")
Name = Annotated[str, Field(min_length=1, max_length=500)]
Rate = Annotated[float, Field(gt=0, lt=1)]

_LONGEST_FILE_NAME = 255
# How the photo formats that decode in a moment begin: JPEG, PNG, PNM, BMP, TIFF, WebP, JPEG 2000, HEIF, AVIF.
_PHOTO = re.compile(
    rb"\xff\xd8\xff|\x89PNG|P[1-6]\s|BM|II\*\0|MM\0\*|RIFF....WEBP|....jP  |....ftyp(hei|mif|avif)", re.S
)


@dataclass(frozen=True, slots=True)
class Upload:
    """`field` is the form field that it came under. `name` is only ever a label."""

    field: str
    name: str
    file: UploadFile

    def entry(self) -> Entry:
        """Read the bytes: in a worker thread, so that waiting requests hold no more than a megabyte a file."""
        self.file.file.seek(0)
        return Entry(self.name, self.file.file.read(), kind="sketch" if self.field == "sketch" else None)

    def is_photo(self) -> bool:
        self.file.file.seek(0)
        return bool(_PHOTO.match(self.file.file.read(16)))


class Fields(BaseModel):
    """The text fields of a multipart request. They may also stand in the query; an empty one is not given."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    # The fields for files and what they mean. A file under any other name counts as "file".
    files: ClassVar[dict[str, str]] = {}

    @classmethod
    async def received(cls, caller: Caller, *, single: bool = False) -> tuple[Self, list[Upload]]:
        form = await caller.request.form(max_files=MAX_FILES)
        uploads = [
            Upload(field, (value.filename or "upload")[-_LONGEST_FILE_NAME:], value)
            for field, value in form.multi_items()
            if isinstance(value, UploadFile)
        ]
        if not uploads:
            raise InputError("no file was uploaded; send one as multipart/form-data, as `curl -F file=@photo.jpg` does")
        if single and len(uploads) > 1:
            raise InputError(f"send one file, not {len(uploads)}")
        items = [*caller.request.query_params.multi_items(), *form.multi_items()]
        texts = ImmutableMultiDict([(name, text) for name, text in items if isinstance(text, str) and text])
        lists = {name for name, field in cls.model_fields.items() if get_origin(field.annotation) is list}
        try:
            return cls.model_validate({n: texts.getlist(n) if n in lists else texts[n] for n in texts}), uploads
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None

    @classmethod
    def documented(cls) -> dict[str, Any]:
        """Return the OpenAPI description of the request."""
        schema = cls.model_json_schema()
        binary = {"type": "string", "format": "binary"}
        files = {name: {"type": "array", "items": binary, "description": text} for name, text in cls.files.items()}
        schema.update(properties=files | schema["properties"], required=["file", *schema.get("required", ())])
        return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


async def worked(caller: Caller, uploads: Sequence[Upload], job: Callable[[list[Entry]], Result]) -> Result:
    """Run a job on the uploads' entries, away from the event loop."""
    quick = (
        len(uploads) <= QUICK_FILES
        and sum(upload.file.size or 0 for upload in uploads) <= QUICK_BYTES
        and all(upload.is_photo() for upload in uploads)
    )
    return await caller.workload.run(lambda: job([upload.entry() for upload in uploads]), long=not quick)
