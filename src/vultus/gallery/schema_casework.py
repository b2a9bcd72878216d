"""The tables behind the server: who may sign in, cases and their reviews, and rating studies.

They name people by id only. The pictures, file names and notes of a case live in `exhibits`, whose rows are
only ever appended and blanked, like the personal tables of `schema`. The id of a probe, a candidate or a review
is that of its exhibit.
"""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, Table, Text

from vultus.gallery.schema import Id, metadata


def _id() -> Column[int]:
    return Column("id", Id, primary_key=True, autoincrement=False)


def _part_of(name: str, parent: str, *, key: bool = False, nullable: bool = False) -> Column[int]:
    """A reference whose row goes when its parent does."""
    target = ForeignKey(f"{parent}.id", ondelete="CASCADE")
    return Column(name, Id, target, primary_key=key, nullable=nullable, index=not key)


tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("created", Text, nullable=False),
)
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("token_digest", Text, ForeignKey("tokens.digest", ondelete="CASCADE"), nullable=False),
    Column("expires", Double, nullable=False),
)

exhibits = Table("exhibits", metadata, _id(), Column("text", Text), Column("jpeg", LargeBinary))
cases = Table(
    "cases",
    metadata,
    _id(),
    Column("reference", Text, nullable=False, unique=True),
    Column("opened_by", Text, nullable=False),
    Column("opened", Text, nullable=False),
)
case_searches = Table(
    "case_searches",
    metadata,
    _id(),
    _part_of("case_id", "cases"),
    Column("examiner", Text, nullable=False),
    Column("time", Text, nullable=False),
    Column("conditions", Text, nullable=False),
)
case_probes = Table("case_probes", metadata, _id(), _part_of("search_id", "case_searches"))
# An erased subject leaves an empty rank. `face_id` may outlive its face: ids are never used again.
case_candidates = Table(
    "case_candidates",
    metadata,
    _id(),
    _part_of("search_id", "case_searches"),
    Column("rank", Integer, nullable=False),
    Column("subject_id", Id, ForeignKey("subjects.id", ondelete="SET NULL"), index=True),
    Column("face_id", Id, nullable=False),
    Column("match", Boolean, nullable=False),
)
case_reviews = Table(
    "case_reviews",
    metadata,
    _id(),
    _part_of("candidate_id", "case_candidates"),
    Column("examiner", Text, nullable=False),
    Column("time", Text, nullable=False),
    Column("decision", Text, nullable=False),
    Column("blind", Boolean, nullable=False),
)

distinct_subjects = Table(
    "distinct_subjects",
    metadata,
    _part_of("first_id", "subjects", key=True),
    _part_of("second_id", "subjects", key=True),
)

studies = Table(
    "studies",
    metadata,
    _id(),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("pairs", Integer, nullable=False),
    Column("cues", Text, nullable=False),
    Column("seed", Integer, nullable=False),
    Column("created", Text, nullable=False),
)
# The faces that a quality study draws on, or the pairs that everyone judges in a same-or-different study.
study_items = Table(
    "study_items",
    metadata,
    _part_of("study_id", "studies", key=True),
    Column("position", Integer, primary_key=True),
    _part_of("face_id", "faces"),
    _part_of("other_face_id", "faces", nullable=True),
)
study_trials = Table(
    "study_trials",
    metadata,
    _part_of("study_id", "studies", key=True),
    Column("rater", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("stage", Text, nullable=False),
    _part_of("left_id", "faces"),
    _part_of("right_id", "faces"),
    Column("answer", Integer),
    Column("seconds", Double),
)

CASEWORK = (
    *(tokens, sessions),
    *(exhibits, cases, case_searches, case_probes, case_candidates, case_reviews, distinct_subjects),
    *(studies, study_items, study_trials),
)
