"""What cases hold of a subject, which must go when the subject does."""

import json
from collections.abc import Collection

from sqlalchemy import Connection, select

from vultus.gallery.database import among
from vultus.gallery.schema import sources
from vultus.gallery.schema_casework import case_candidates, case_probes, case_reviews, exhibits


def exhibits_of(connection: Connection, subject_ids: Collection[int]) -> list[int]:
    """Return the exhibits that tell of these subjects.

    These are their scores and the notes on them, and the probes and every note of a search that found them:
    one where an examiner saw the same person, or where the machine did and no examiner said otherwise.
    """
    listed = connection.execute(select(case_candidates).where(among(case_candidates.c.subject_id, subject_ids)))
    candidates = {row.id: row for row in listed}
    if not candidates:
        return []
    reviews = connection.execute(select(case_reviews).where(among(case_reviews.c.candidate_id, candidates))).all()
    same = {review.candidate_id for review in reviews if review.decision == "same"}
    different = {review.candidate_id for review in reviews if review.decision == "different"}
    found = {row.search_id for row in candidates.values() if row.id in same or (row.match and row.id not in different)}
    return [*candidates, *(review.id for review in reviews), *probes_and_notes(connection, found)]


def exhibits_of_files(connection: Connection, source_ids: Collection[int]) -> list[int]:
    """Return the probes and notes of searches with these very files, which may date from before their enrolment."""
    if not source_ids or not connection.scalar(select(case_probes.c.id).limit(1)):
        return []
    hashes = {
        sha256.hex() for sha256 in connection.scalars(select(sources.c.sha256).where(among(sources.c.id, source_ids)))
    }
    probes = select(case_probes.c.search_id, exhibits.c.text).join(exhibits, exhibits.c.id == case_probes.c.id)
    found = {search for search, text in connection.execute(probes) if text and json.loads(text)["sha256"] in hashes}
    return probes_and_notes(connection, found)


def probes_and_notes(connection: Connection, search_ids: Collection[int]) -> list[int]:
    probes = select(case_probes.c.id).where(among(case_probes.c.search_id, search_ids))
    notes = select(case_reviews.c.id).join(case_candidates).where(among(case_candidates.c.search_id, search_ids))
    return [*connection.scalars(probes), *connection.scalars(notes)]
