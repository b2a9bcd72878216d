"""Tokens, cases and studies."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _table(
    name: str,
    *columns: sa.schema.SchemaItem,
    key: tuple[str, ...] = ("id",),
    parents: dict[str, str] | None = None,
) -> None:
    """Create a table whose `parents` (column -> table) take their rows with them when they go."""
    references = [
        sa.ForeignKeyConstraint([column], [f"{parent}.id"], name=f"fk_{name}_{column}", ondelete="CASCADE")
        for column, parent in (parents or {}).items()
    ]
    op.create_table(name, *columns, *references, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"))


def _id(name: str = "id", *, index: bool = False) -> sa.Column[int]:
    return sa.Column(name, Id, nullable=False, autoincrement=False, index=index)


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _integer(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False)


def upgrade() -> None:
    _table(
        "tokens",
        *_texts("digest", "name", "role", "created"),
        sa.UniqueConstraint("name", name="uq_tokens_name"),
        key=("digest",),
    )
    _table(
        "sessions",
        *_texts("digest", "token_digest"),
        sa.Column("expires", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(
            ["token_digest"], ["tokens.digest"], name="fk_sessions_token_digest", ondelete="CASCADE"
        ),
        key=("digest",),
    )
    _table("exhibits", _id(), sa.Column("text", sa.Text), sa.Column("jpeg", sa.LargeBinary))
    _table(
        "cases",
        _id(),
        *_texts("reference", "opened_by", "opened"),
        sa.UniqueConstraint("reference", name="uq_cases_reference"),
    )
    _table(
        "case_searches",
        _id(),
        _id("case_id", index=True),
        *_texts("examiner", "time", "conditions"),
        parents={"case_id": "cases"},
    )
    _table("case_probes", _id(), _id("search_id", index=True), parents={"search_id": "case_searches"})
    _table(
        "case_candidates",
        _id(),
        _id("search_id", index=True),
        _integer("rank"),
        sa.Column("subject_id", Id, index=True),
        _id("face_id"),
        sa.Column("match", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(
            ["subject_id"], ["subjects.id"], name="fk_case_candidates_subject_id", ondelete="SET NULL"
        ),
        parents={"search_id": "case_searches"},
    )
    _table(
        "case_reviews",
        _id(),
        _id("candidate_id", index=True),
        *_texts("examiner", "time", "decision"),
        sa.Column("blind", sa.Boolean, nullable=False),
        parents={"candidate_id": "case_candidates"},
    )
    _table(
        "distinct_subjects",
        _id("first_id"),
        _id("second_id"),
        key=("first_id", "second_id"),
        parents={"first_id": "subjects", "second_id": "subjects"},
    )
    _table(
        "studies",
        _id(),
        *_texts("name", "kind"),
        _integer("pairs"),
        *_texts("cues"),
        _integer("seed"),
        *_texts("created"),
        sa.UniqueConstraint("name", name="uq_studies_name"),
    )
    _table(
        "study_items",
        _id("study_id"),
        _integer("position"),
        _id("face_id", index=True),
        sa.Column("other_face_id", Id, index=True),
        key=("study_id", "position"),
        parents={"study_id": "studies", "face_id": "faces", "other_face_id": "faces"},
    )
    _table(
        "study_trials",
        _id("study_id"),
        *_texts("rater"),
        _integer("position"),
        *_texts("stage"),
        _id("left_id", index=True),
        _id("right_id", index=True),
        sa.Column("answer", sa.Integer),
        sa.Column("seconds", sa.Double),
        key=("study_id", "rater", "position"),
        parents={"study_id": "studies", "left_id": "faces", "right_id": "faces"},
    )
