"""Enrol, search, verify and assess: the calls that take uploads."""

from dataclasses import replace
from datetime import date
from typing import Annotated, ClassVar

from fastapi import Response
from pydantic import Field

from vultus.casework.register import checked_name
from vultus.casework.tokens import Role
from vultus.errors import InputError, Status
from vultus.matching.strength import DEFAULT_FMR, DEFAULT_FPIR
from vultus.output import plain
from vultus.quality.assessment import Assessment
from vultus.server.access import Asking, routes
from vultus.server.forms import Fields, Name, Rate, worked
from vultus.server.options import FaceField, FaceFields, SearchFields, face_choice
from vultus.server.rest.shapes import reply, returns
from vultus.tables.entry import Entry
from vultus.workflows.browsing import subject_named
from vultus.workflows.enroll import EnrollResult
from vultus.workflows.examining import examine, read_each, save_to_case
from vultus.workflows.search_results import SearchResult
from vultus.workflows.sources import single_entry
from vultus.workflows.verify import Verification, verify

router = routes(Role.EXAMINER, prefix="/api", uploads=True, tags=["Faces"])


class EnrollFields(FaceFields):
    subject: Name = Field(description="Whose faces these are.")
    label: list[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,49}=[^\n]{1,500}$")]] = Field(
        [], description="A label to filter by later, such as sex=female."
    )
    age: float | None = Field(None, ge=0, le=130, description="In years, when the photo was taken.")
    taken: date | None = None
    again: bool = Field(False, description="Read again a file that is enrolled already.")
    check_duplicates: bool = Field(False, description="List other subjects whom this one matches.")
    fpir: Rate = DEFAULT_FPIR

    def labelled(self, entry: Entry) -> Entry:
        stated = {"age": self.age is not None and f"{self.age:g}", "taken": self.taken and str(self.taken)}
        labels = dict(label.split("=", 1) for label in self.label)
        if clash := labels.keys() & {*stated, "born", "subject", "path"}:
            raise InputError(f"{min(clash)} cannot be a label; subject, age and taken have fields of their own")
        covariates = labels | {name: text for name, text in stated.items() if text}
        return replace(entry, age=self.age, taken=self.taken, covariates=covariates)


class VerifyFields(FaceFields):
    subject: Name | None = Field(None, description="The enrolled subject; without one, send exactly two files.")
    fmr: Rate = Field(DEFAULT_FMR, description="The share of pairs of different people that may match.")


class QualityFields(Fields):
    files: ClassVar = {"file": "One photo."}

    face: FaceField = "auto"


def _code(status: Status) -> int:
    """A refused file is not a 200, lest a careless client read its null as "no match"."""
    return 200 if status is Status.OK else 422


@router.post("/search", **returns(SearchResult), openapi_extra=SearchFields.documented())
async def search(caller: Asking) -> Response:
    """Search with files that all show one person."""
    fields, uploads = await SearchFields.received(caller)
    reference = checked_name(fields.case or "", "the case to save to") if fields.save else None

    def job(entries: list[Entry]) -> Response:
        gallery, options = caller.gallery.session.bound(), fields.options(caller.name)
        if reference is None:
            read = read_each(gallery, *fields.chosen(entries), min_quality=fields.min_quality, crop=False)
            result = caller.gallery.search(read, **options)
            return reply(result, _code(result.status))
        options["case"] = reference
        examination = examine(gallery, *fields.chosen(entries), **options)
        response = reply(examination.result, _code(examination.result.status))
        if examination.result.status is Status.OK:
            response.headers["Location"] = f"/api/cases/{save_to_case(gallery, examination, reference)}"
        return response

    return await worked(caller, uploads, job)


@router.post("/enroll", **returns(EnrollResult), openapi_extra=EnrollFields.documented())
async def enroll(caller: Asking) -> Response:
    """Enrol files under one subject. A file that is there already is left as it is."""
    fields, uploads = await EnrollFields.received(caller)

    def job(entries: list[Entry]) -> Response:
        chosen = fields.chosen([fields.labelled(entry) for entry in entries])
        read = read_each(caller.gallery.session.bound(), *chosen, min_quality=fields.min_quality)
        given = fields.model_dump(include={"subject", "again", "check_duplicates", "fpir", "case"})
        result = caller.gallery.enroll(read, **given, actor=caller.name)
        if result.refused < len(result.files):
            return reply(result)
        message = "; ".join(file.message for file in result.files)
        return reply({"status": result.files[0].status, "message": message, **plain(result)}, 422)

    return await worked(caller, uploads, job)


@router.post("/verify", **returns(Verification), openapi_extra=VerifyFields.documented(), name="verify")
async def verify_claim(caller: Asking) -> Response:
    """Compare files of one person with an enrolled subject, or two files with each other."""
    fields, uploads = await VerifyFields.received(caller)
    if fields.subject is None and len(uploads) != 2:
        raise InputError("send two files, or name the enrolled `subject`")

    def job(entries: list[Entry]) -> Response:
        gallery = caller.gallery.session.bound()
        subject = fields.subject and subject_named(gallery.store, fields.subject)
        read = read_each(gallery, *fields.chosen(entries), min_quality=fields.min_quality, crop=False)
        if subject:
            result = caller.gallery.verify(read, subject, fmr=fields.fmr, actor=caller.name, case=fields.case)
        else:
            first, second = (single_entry(one, one.entry.name) for one in read)
            result = verify(first, second, fmr=fields.fmr, pack=gallery.pack, calibration=gallery.calibration)
        return reply(result, _code(result.status))

    return await worked(caller, uploads, job)


@router.post("/quality", **returns(Assessment), openapi_extra=QualityFields.documented())
async def quality(caller: Asking) -> Response:
    """Measure a photo and check it against the server's ID-photo profile."""
    fields, uploads = await QualityFields.received(caller, single=True)

    def job(entries: list[Entry]) -> Response:
        assessment = caller.service.assessor(face_choice(fields.face)).assess(entries[0])
        return reply(assessment, _code(assessment.status))

    return await worked(caller, uploads, job)
