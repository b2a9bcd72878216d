"""The pages that show what is stored: cases, the gallery, the audit log, studies and tokens."""

from fastapi import Response
from fastapi.responses import RedirectResponse

from vultus.casework.tokens import Role
from vultus.server.access import Asking, routes
from vultus.server.pages.rendering import page
from vultus.server.rest.shapes import Id, Offset, Text
from vultus.workflows import browsing, cases, studies, study_results, tokens
from vultus.workflows.gallery_dedupe import find_duplicates
from vultus.workflows.gallery_upkeep import show_subject

raters = routes(Role.RATER)
examiners = routes(Role.EXAMINER)
admins = routes(Role.ADMIN)
# What one page holds.
_PORTRAITS = 48
_ROWS = 50


@raters.get("/")
def home(caller: Asking) -> Response:
    return RedirectResponse("/search" if caller.token.role.covers(Role.EXAMINER) else "/studies", 303)


@examiners.get("/cases")
def case_list(caller: Asking, search: Text = "", offset: Offset = 0) -> Response:
    found = cases.list_cases(caller.store, search, offset, _ROWS)
    return page(caller, "cases.html", found=found, search=search, offset=offset, size=_ROWS)


@examiners.get("/cases/{case_id}")
def case(caller: Asking, case_id: Id) -> Response:
    return page(caller, "case.html", case=cases.show_case(caller.store, case_id, viewer=caller.name))


@examiners.get("/gallery")
def gallery(caller: Asking, search: Text = "", offset: Offset = 0) -> Response:
    found = caller.store.subjects(search, offset, _PORTRAITS)
    shown = {"found": found, "portraits": browsing.portraits_of(caller.store, found.subjects)}
    return page(
        caller, "gallery.html", **shown, state=caller.store.state(), search=search, offset=offset, size=_PORTRAITS
    )


@examiners.get("/gallery/duplicates")
def duplicates_page(caller: Asking) -> Response:
    return page(caller, "duplicates.html")


@examiners.post("/gallery/duplicates")
async def duplicates(caller: Asking) -> Response:
    def job() -> Response:
        found = find_duplicates(caller.gallery.session.bound(), top=_ROWS, actor=caller.name)
        return page(caller, "duplicates_found.html", found=found)

    return await caller.workload.run(job, long=True)


@examiners.get("/gallery/{subject_id}")
def subject(caller: Asking, subject_id: Id) -> Response:
    shown = show_subject(caller.store, browsing.subject_named(caller.store, subject_id))
    return page(caller, "subject.html", subject=shown)


@admins.get("/audit")
def audit(caller: Asking, subject: Text = "", case: Text = "", action: Text = "", offset: Offset = 0) -> Response:
    filters = {"subject": subject, "case": case, "action": action}
    log = browsing.audit_page(caller.store, **filters, offset=offset, limit=_ROWS)
    return page(caller, "audit.html", log=log, filters=filters, offset=offset, size=_ROWS)


@admins.get("/access")
def access(caller: Asking) -> Response:
    return page(caller, "access.html", tokens=tokens.list_tokens(caller.store))


@raters.get("/studies")
def study_list(caller: Asking) -> Response:
    store, manages = caller.store, caller.token.role.covers(Role.ADMIN)
    return page(
        caller,
        "studies.html",
        mine=studies.studies_for(store, caller.name),
        raters={one.study.id: one.raters for one in study_results.list_studies(store)} if manages else {},
        labels=store.label_columns() if manages else [],
        defaults=studies,
    )


@raters.get("/studies/{study_id}")
def study(caller: Asking, study_id: Id) -> Response:
    progress, question = studies.next_question(caller.store, study_id, caller.name)
    return page(caller, "study.html", progress=progress, question=question)


@raters.get("/studies/{study_id}/trial")
def trial(caller: Asking, study_id: Id) -> Response:
    progress, question = studies.next_question(caller.store, study_id, caller.name)
    return page(caller, "study_trial.html", progress=progress, question=question)
