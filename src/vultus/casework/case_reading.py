"""Cases as one viewer may see them, inside the caller's transaction."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, Select, Table, func, select

from vultus.casework.cases import case_row
from vultus.casework.findings import (
    Alone,
    Case,
    CasePage,
    CaseSummary,
    Conditions,
    Findings,
    Lead,
    Picture,
    ProbeFile,
    Review,
    Strength,
    standing_of,
)
from vultus.face.record import Face
from vultus.gallery import queries
from vultus.gallery.database import among
from vultus.gallery.rows import storable
from vultus.gallery.schema import faces
from vultus.gallery.schema_casework import (
    case_candidates,
    case_probes,
    case_reviews,
    case_searches,
    cases,
    exhibits,
)


def picture_of(face: Face, name: str, sha256: str) -> Picture:
    jpeg = face.crop.jpeg if face.crop else None
    return Picture(name, sha256, face.kind, face.yaw, face.eye_distance, face.quality, face.time, jpeg)


def enrolled_pictures(connection: Connection, face_ids: Iterable[int]) -> dict[int, Picture]:
    found = queries.stored_faces(connection, among(faces.c.id, list(face_ids)), with_crops=True)
    return {stored.id: picture_of(stored.face, stored.source.name, stored.source.sha256) for stored in found}


def read_case(connection: Connection, case: int | str, viewer: str | None) -> Case:
    """Return a case without the decisions that `viewer` must not see yet."""
    row = case_row(connection, case)
    searches = select(case_searches).where(case_searches.c.case_id == row.id).order_by(case_searches.c.id)
    found = tuple(_findings(connection, search, viewer) for search in connection.execute(searches).all())
    return Case(row.id, row.reference, row.opened_by, row.opened, found)


def case_page(connection: Connection, *, search: str, offset: int, limit: int | None) -> CasePage:
    """Return, newest first, the cases whose reference contains `search`."""
    fits = cases.c.reference.icontains(storable(search), autoescape=True)
    rows = connection.execute(select(cases).where(fits).order_by(cases.c.id.desc()).offset(offset).limit(limit)).all()
    searches = case_searches.c.case_id
    shown = among(searches, [row.id for row in rows])
    counts = dict(connection.execute(select(searches, func.count()).where(shown).group_by(searches)).all())
    decisions: dict[int, list[int]] = defaultdict(list)
    disputed: Counter[int] = Counter()
    for case_id, count, kinds in connection.execute(
        select(searches, func.count(), func.count(case_reviews.c.decision.distinct()))
        .select_from(case_reviews.join(case_candidates).join(case_searches))
        .where(shown, case_candidates.c.subject_id.is_not(None))
        .group_by(searches, case_candidates.c.id)
    ):
        decisions[case_id].append(count)
        disputed[case_id] += kinds > 1
    summaries = tuple(
        CaseSummary(
            *(row.id, row.reference, row.opened_by, row.opened),
            searches=counts[row.id],
            reviews=sum(decisions[row.id]),
            awaiting=decisions[row.id].count(1),
            disputed=disputed[row.id],
        )
        for row in rows
    )
    return CasePage(connection.execute(select(func.count()).select_from(cases).where(fits)).scalar_one(), summaries)


def _with_exhibits(table: Table) -> Select[Any]:
    return (
        select(table, exhibits.c.text, exhibits.c.jpeg).join(exhibits, exhibits.c.id == table.c.id).order_by(table.c.id)
    )


def _findings(connection: Connection, search: Row[Any], viewer: str | None) -> Findings:
    probes = connection.execute(_with_exhibits(case_probes).where(case_probes.c.search_id == search.id)).all()
    rows = connection.execute(_with_exhibits(case_candidates).where(case_candidates.c.search_id == search.id)).all()
    names = queries.subject_names(connection, [row.subject_id for row in rows if row.subject_id])
    pictures = enrolled_pictures(connection, (row.face_id for row in rows))
    reviews: dict[int, list[Review]] = defaultdict(list)
    on_these = among(case_reviews.c.candidate_id, [row.id for row in rows if row.subject_id])
    for row in connection.execute(_with_exhibits(case_reviews).where(on_these)):
        reviews[row.candidate_id].append(Review(row.examiner, row.time, row.decision, row.text, row.blind))
    leads = []
    for row in rows:
        standing = standing_of(reviews[row.id], viewer)
        leads.append(
            Lead(
                *(row.rank, names.get(row.subject_id), row.subject_id, row.face_id, pictures.get(row.face_id)),
                match=row.match and row.subject_id is not None,
                strength=_strength(row.text) if row.text else None,
                id=row.id,
                standing=standing,
                reviews=() if standing == "sealed" else tuple(reviews[row.id]),
            )
        )
    conditions = Conditions(**json.loads(search.conditions))
    return Findings(search.examiner, search.time, conditions, tuple(map(_probe_file, probes)), tuple(leads))


def _strength(text: str) -> Strength:
    fields = json.loads(text)
    return Strength(**fields | {"evidence": tuple(Alone(**piece) for piece in fields["evidence"])})


def _probe_file(row: Row[Any]) -> ProbeFile | None:
    if row.text is None:
        return None
    fields = json.loads(row.text)
    picture = fields.pop("picture")
    return ProbeFile(**fields, picture=picture and Picture(**picture, jpeg=row.jpeg))
