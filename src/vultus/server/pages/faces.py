"""The search page and the enrolment desk."""

from typing import ClassVar

from fastapi import Response

from vultus.casework.tokens import Role
from vultus.errors import Refused
from vultus.reports.quality import overlay
from vultus.server.access import Asking, routes
from vultus.server.forms import Fields, Name, worked
from vultus.server.options import FaceField, SearchFields, face_choice
from vultus.server.pages.rendering import page
from vultus.tables.entry import Entry
from vultus.workflows import viewing
from vultus.workflows.browsing import filter_choices, subject_named
from vultus.workflows.cases import list_cases
from vultus.workflows.desk import check_applicant, enrol_applicant
from vultus.workflows.examining import examine

router = routes(Role.EXAMINER, uploads=True)
_RECENT_CASES = 20


class DeskFields(Fields):
    files: ClassVar = {"file": "One photo."}

    face: FaceField = "auto"


class ApplicantFields(DeskFields):
    subject: Name
    anyway: bool = False


@router.get("/search")
def search_page(caller: Asking) -> Response:
    return page(caller, "search.html", state=caller.store.state(), filters=filter_choices(caller.store))


@router.post("/search")
async def search_results(caller: Asking) -> Response:
    fields, uploads = await SearchFields.received(caller)

    def job(entries: list[Entry]) -> Response:
        found = examine(caller.gallery.session.bound(), *fields.chosen(entries), **fields.options(caller.name))
        recent = list_cases(caller.store, limit=_RECENT_CASES).cases
        return page(caller, "search_results.html", result=found.result, findings=found.findings, cases=recent)

    return await worked(caller, uploads, job)


@router.post("/preview")
async def preview(caller: Asking) -> Response:
    _, uploads = await Fields.received(caller, single=True)
    shown = await worked(caller, uploads, lambda entries: viewing.preview(entries[0]))
    return Response(shown.jpeg, media_type="image/jpeg", headers={"X-Photo-Size": f"{shown.width} {shown.height}"})


@router.post("/corrected")
async def corrected(caller: Asking) -> Response:
    _, uploads = await Fields.received(caller, single=True)
    jpeg = await worked(
        caller,
        uploads,
        lambda entries: viewing.corrected_view(caller.gallery.session.bound(), caller.service.modeller(), entries[0]),
    )
    return Response(jpeg, media_type="image/jpeg")


@router.get("/desk")
def desk_page(caller: Asking) -> Response:
    return page(caller, "desk.html")


@router.post("/desk/check")
async def desk_check(caller: Asking) -> Response:
    fields, uploads = await DeskFields.received(caller, single=True)

    def job(entries: list[Entry]) -> Response:
        photo, assessor = viewing.preview(entries[0]), caller.service.assessor(face_choice(fields.face))
        gallery, face = caller.gallery.session.bound(), face_choice(fields.face)
        application = check_applicant(gallery, assessor, entries[0], face=face, actor=caller.name)
        marks = overlay(application.assessment)
        return page(caller, "desk_report.html", application=application, photo=photo, marks=marks)

    return await worked(caller, uploads, job)


@router.post("/desk/enroll")
async def desk_enroll(caller: Asking) -> Response:
    fields, uploads = await ApplicantFields.received(caller, single=True)

    def job(entries: list[Entry]) -> Response:
        admission = enrol_applicant(
            *(caller.gallery.session, caller.service.assessor(face_choice(fields.face)), entries[0], fields.subject),
            face=face_choice(fields.face),
            despite_doubts=fields.anyway,
            actor=caller.name,
        )
        return page(caller, "desk_enrolled.html", admission=admission)

    return await worked(caller, uploads, job)


@router.post("/desk/verify")
async def desk_verify(caller: Asking) -> Response:
    fields, uploads = await ApplicantFields.received(caller, single=True)

    def job(entries: list[Entry]) -> Response:
        subject = subject_named(caller.store, fields.subject.strip())
        result = caller.gallery.verify(entries, subject, face=face_choice(fields.face), actor=caller.name)
        if result.score is None:
            raise Refused(result.status, result.message)
        return page(caller, "desk_verified.html", subject=subject, result=result)

    return await worked(caller, uploads, job)
