"""Cases and their reviews. A case is opened by a search with `save`."""

from typing import Annotated

from fastapi import Form, Response
from fastapi.responses import HTMLResponse

from vultus.casework.findings import Case, CasePage, Decision
from vultus.casework.tokens import Role
from vultus.server.access import Asking, routes
from vultus.server.limits import MAX_ID
from vultus.server.rest.shapes import PAGE, Id, Limit, Offset, Text, reply, returns
from vultus.workflows import cases

examiners = routes(Role.EXAMINER, prefix="/api", tags=["Cases"])
admins = routes(Role.ADMIN, prefix="/api", tags=["Cases"])
# A report holds its own styles and pictures, and never a script.
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


@examiners.get("/cases", **returns(CasePage))
def list_cases(caller: Asking, search: Text = "", offset: Offset = 0, limit: Limit = PAGE) -> Response:
    """List, newest first, the cases whose reference contains `search`."""
    return reply(cases.list_cases(caller.store, search, offset, limit))


@examiners.get("/cases/{case_id}", **returns(Case))
def get_case(caller: Asking, case_id: Id) -> Response:
    """Show a case, without another examiner's decision that waits for a second."""
    return reply(cases.show_case(caller.store, case_id, viewer=caller.name))


@examiners.post("/cases/{case_id}/reviews", **returns(Case, 201))
def review(
    caller: Asking,
    case_id: Id,
    candidate: Annotated[int, Form(ge=1, le=MAX_ID, description="The `id` of one of the case's leads.")],
    decision: Annotated[Decision, Form()],
    note: Annotated[str, Form()] = "",
) -> Response:
    """Record a decision on a candidate. It cannot be changed."""
    case = cases.review_candidate(caller.store, case_id, candidate, examiner=caller.name, decision=decision, note=note)
    return reply(case, 201)


@examiners.get("/cases/{case_id}/report", **returns("text/html"))
def report(caller: Asking, case_id: Id) -> Response:
    """Fetch a case as one page, to print or keep."""
    html = cases.case_report(caller.store, case_id, viewer=caller.name)
    return HTMLResponse(html, headers={"Content-Security-Policy": _REPORT_POLICY})


@admins.delete("/cases/{case_id}", **returns(None, 204))
def delete_case(caller: Asking, case_id: Id) -> Response:
    """Erase a case with its probes and notes."""
    cases.delete_case(caller.store, case_id, actor=caller.name)
    return Response(status_code=204)
