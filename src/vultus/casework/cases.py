"""Saving searches to cases, reviewing their candidates and removing them, inside the caller's transaction."""

from typing import Any

from sqlalchemy import Connection, Row, select

from vultus.casework.findings import Decision, Findings
from vultus.casework.register import Conflict, NotFound, now
from vultus.errors import InputError
from vultus.gallery import case_traces, erasure, queries
from vultus.gallery.database import among, last_id
from vultus.gallery.rows import json_text, storable
from vultus.gallery.schema_casework import (
    case_candidates,
    case_probes,
    case_reviews,
    case_searches,
    cases,
    exhibits,
)
from vultus.output import plain

MAX_NOTE = 10_000


def case_row(connection: Connection, case: int | str) -> Row[Any]:
    """Look a case up by its id or its reference."""
    which = cases.c.id == case if isinstance(case, int) else cases.c.reference == storable(case)
    found = connection.execute(select(cases).where(which)).first()
    if found is None:
        raise NotFound(f"there is no case {case!r}")
    return found


def save(connection: Connection, reference: str, findings: Findings) -> int:
    """Add a search to a case, which is opened if it is new. Return the case's id."""
    ids = [lead.subject_id for lead in findings.leads if lead.subject_id]
    if len(queries.subject_names(connection, ids)) < len(findings.leads):
        raise Conflict("a candidate was erased during the search; search again")
    # Exhibits are never deleted, so an id taken from them is never used twice, and no old link finds a new case.
    search_id = _exhibit(connection, None)
    case_id = connection.scalar(select(cases.c.id).where(cases.c.reference == reference))
    if case_id is None:
        case_id = search_id
        connection.execute(
            cases.insert().values(id=case_id, reference=reference, opened_by=findings.examiner, opened=findings.time)
        )
    search = {"examiner": findings.examiner, "time": findings.time, "conditions": json_text(plain(findings.conditions))}
    connection.execute(case_searches.insert().values(id=search_id, case_id=case_id, **search))
    for probe in filter(None, findings.probes):
        exhibit = _exhibit(connection, json_text(plain(probe)), probe.picture.jpeg if probe.picture else None)
        connection.execute(case_probes.insert().values(id=exhibit, search_id=search_id))
    for lead in findings.leads:
        row = {"rank": lead.rank, "subject_id": lead.subject_id, "face_id": lead.face_id, "match": lead.match}
        exhibit = _exhibit(connection, json_text(plain(lead.strength)))
        connection.execute(case_candidates.insert().values(id=exhibit, search_id=search_id, **row))
    return int(case_id)


def review(
    connection: Connection, case_id: int, candidate_id: int, examiner: str, decision: Decision, note: str
) -> int:
    """Record an examiner's one, final decision on a candidate. Return the candidate's subject id."""
    if len(note) > MAX_NOTE:
        raise InputError(f"a note can hold at most {MAX_NOTE:,} characters")
    subject_id = connection.scalar(
        select(case_candidates.c.subject_id)
        .join(case_searches)
        .where(case_candidates.c.id == candidate_id, case_searches.c.case_id == case_id)
    )
    if subject_id is None:
        raise NotFound(f"the case has no candidate {candidate_id}, or the subject has been erased")
    earlier = connection.scalars(
        select(case_reviews.c.examiner).where(case_reviews.c.candidate_id == candidate_id)
    ).all()
    if examiner in earlier:
        raise Conflict(f"{examiner} has decided on this candidate already, and a decision cannot be changed")
    # Two decisions are open for all to read, so a third is not blind.
    row = {"examiner": examiner, "time": now(), "decision": decision, "blind": len(earlier) < 2}
    exhibit = _exhibit(connection, storable(note.strip()))
    connection.execute(case_reviews.insert().values(id=exhibit, candidate_id=candidate_id, **row))
    return int(subject_id)


def remove(connection: Connection, case_id: int) -> None:
    searches = connection.scalars(select(case_searches.c.id).where(case_searches.c.case_id == case_id)).all()
    scores = connection.scalars(select(case_candidates.c.id).where(among(case_candidates.c.search_id, searches))).all()
    erasure.blank(connection, exhibits, [*scores, *case_traces.probes_and_notes(connection, searches)])
    connection.execute(cases.delete().where(cases.c.id == case_id))


def _exhibit(connection: Connection, text: str | None, jpeg: bytes | None = None) -> int:
    new = last_id(connection, exhibits) + 1
    connection.execute(exhibits.insert(), {"id": new, "text": text, "jpeg": jpeg})
    return new
