"""Subjects, faces, duplicates, erasure and the audit log."""

from typing import Annotated

from fastapi import Form, Query, Response

from vultus.casework.tokens import Role
from vultus.errors import InputError
from vultus.gallery.records import Erased, Subject, SubjectPage
from vultus.matching.strength import DEFAULT_FMR
from vultus.server.access import Asking, routes
from vultus.server.limits import MAX_ID
from vultus.server.rest.shapes import PAGE, Id, Limit, Offset, Text, Word, reply, returns
from vultus.workflows.browsing import AuditPage, audit_page, face_crop, rule_distinct, subject_named
from vultus.workflows.gallery_dedupe import Dedupe, find_duplicates
from vultus.workflows.gallery_upkeep import ShownFace, ShownSubject, show_subject

examiners = routes(Role.EXAMINER, prefix="/api", tags=["Gallery"])
admins = routes(Role.ADMIN, prefix="/api", tags=["Gallery"])
CaseReference = Annotated[str | None, Form(max_length=100, description="A case reference for the audit log.")]


@examiners.get("/subjects", **returns(SubjectPage))
def list_subjects(caller: Asking, search: Text = "", offset: Offset = 0, limit: Limit = PAGE) -> Response:
    """List, by name, the subjects whose name contains `search`."""
    return reply(caller.store.subjects(search, offset, limit))


@examiners.get("/subjects/{name:path}", **returns(ShownSubject))
def get_subject(caller: Asking, name: str) -> Response:
    """Show a subject's faces, with their labels and quality results."""
    return reply(show_subject(caller.store, subject_named(caller.store, name)))


@admins.delete("/subjects/{name:path}", **returns(Erased))
def erase_subject(caller: Asking, name: str, case: Text = "") -> Response:
    """Erase a subject, from cases and studies too."""
    return reply(caller.store.erase_subject(subject_named(caller.store, name), caller.name, case or None))


@admins.post("/erase", **returns(Erased))
def erase(
    caller: Asking,
    subject: Annotated[str | None, Form(max_length=500)] = None,
    face_id: Annotated[int | None, Form(ge=1, le=MAX_ID)] = None,
    case: CaseReference = None,
) -> Response:
    """Erase a subject, or one face; a subject goes with their last face."""
    if subject is not None and face_id is None:
        return erase_subject(caller, subject, case or "")
    if face_id is not None and subject is None:
        return reply(caller.store.erase_face(face_id, caller.name, case))
    raise InputError("give either `subject` or `face_id`")


@examiners.get("/faces", **returns(list[ShownFace]))
def list_faces(caller: Asking, subject_id: Annotated[int, Query(ge=1, le=MAX_ID)]) -> Response:
    """List the faces of the subject with this id."""
    return reply(show_subject(caller.store, subject_named(caller.store, subject_id)).faces)


@examiners.get("/faces/{face_id}/crop", **returns("image/jpeg"))
def get_crop(caller: Asking, face_id: Id) -> Response:
    """Fetch the stored picture of a face."""
    return Response(face_crop(caller.store, face_id), media_type="image/jpeg")


@examiners.post("/dedupe", **returns(Dedupe))
async def dedupe(
    caller: Asking,
    fmr: Annotated[float, Form(gt=0, lt=1)] = DEFAULT_FMR,
    top: Annotated[int, Form(ge=1, le=5000)] = PAGE,
) -> Response:
    """Compare everyone with everyone, to find one person under two names."""
    return await caller.workload.run(
        lambda: reply(find_duplicates(caller.gallery.session.bound(), fmr=fmr, top=top, actor=caller.name)),
        long=True,
    )


@examiners.post("/distinct", **returns(None, 204))
def distinct(caller: Asking, first: Word, second: Word) -> Response:
    """Rule that two subjects are different people."""
    rule_distinct(caller.store, *(subject_named(caller.store, name) for name in (first, second)), actor=caller.name)
    return Response(status_code=204)


@admins.post("/merge", **returns(Subject))
def merge(caller: Asking, keep: Word, absorb: Word, case: CaseReference = None) -> Response:
    """Give the faces of `absorb` to `keep`, and erase the name `absorb`."""
    keep, absorb = (subject_named(caller.store, name) for name in (keep, absorb))
    return reply(caller.store.merge(keep, absorb, caller.name, case))


@admins.get("/audit", **returns(AuditPage))
def audit(
    caller: Asking, subject: Text = "", case: Text = "", action: Text = "", offset: Offset = 0, limit: Limit = PAGE
) -> Response:
    """Read the audit log, newest first."""
    return reply(audit_page(caller.store, subject=subject, case=case, action=action, offset=offset, limit=limit))
