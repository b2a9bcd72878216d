"""Reading, reviewing, printing and deleting cases.

A `viewer` is an examiner's name: they are not shown another's decision while it waits for a second.
"""

import os
from typing import get_args

from vultus.casework import case_reading, cases
from vultus.casework.findings import Case, CasePage, Decision
from vultus.errors import InputError
from vultus.gallery import audit, purging
from vultus.gallery.records import Event
from vultus.gallery.store import Store
from vultus.reports.page import render, save_page
from vultus.reports.wording import WORDS


def list_cases(store: Store, search: str = "", offset: int = 0, limit: int | None = None) -> CasePage:
    with store.database.reading() as connection:
        return case_reading.case_page(connection, search=search, offset=offset, limit=limit)


def show_case(store: Store, case: int | str, *, viewer: str | None = None) -> Case:
    """Return a case, by its id or its reference."""
    with store.database.reading() as connection:
        return case_reading.read_case(connection, case, viewer)


def review_candidate(
    store: Store, case: int | str, candidate_id: int, *, examiner: str, decision: Decision, note: str = ""
) -> Case:
    """Record a decision, which is final, and return the case as the examiner may now see it."""
    if decision not in get_args(Decision):
        raise InputError(f"a decision is same, different or inconclusive, not {decision!r}")
    with store.database.writing() as connection:
        row = cases.case_row(connection, case)
        subject_id = cases.review(connection, row.id, candidate_id, examiner, decision, note)
        # The decision stays out of the log, where a second examiner might read it.
        event = Event("review", [subject_id], {"candidate": candidate_id})
        audit.append(connection, [event], actor=examiner, case=row.reference)
        return case_reading.read_case(connection, row.id, examiner)


def case_report(
    store: Store, case: int | str, *, viewer: str | None = None, output: str | os.PathLike[str] | None = None
) -> str:
    """Return a case as one self-contained HTML page, and write it to `output` if that is given."""
    found = show_case(store, case, viewer=viewer)
    store.record([Event("report")], viewer, found.reference)
    html = render("case.html", title=f"Case {found.reference}", case=found, **WORDS)
    if output is not None:
        save_page(html, output)
    return html


def delete_case(store: Store, case: int | str, *, actor: str | None = None) -> None:
    """Erase a case's probes, scores and notes from the gallery's files. The audit log keeps its reference."""
    with purging.erasing(store.database) as connection:
        row = cases.case_row(connection, case)
        cases.remove(connection, row.id)
        audit.append(connection, [Event("delete_case")], actor=actor, case=row.reference)
