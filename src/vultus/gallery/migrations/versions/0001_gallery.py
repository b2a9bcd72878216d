"""Subjects, faces and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _table(name: str, *columns: sa.schema.SchemaItem, key: str = "id") -> None:
    first = sa.Column(key, Id, autoincrement=False)
    op.create_table(name, first, *columns, sa.PrimaryKeyConstraint(key, name=f"pk_{name}"))


def upgrade() -> None:
    _table(
        "gallery",
        sa.Column("pack_name", sa.Text, nullable=False),
        sa.Column("pack_location", sa.Text, nullable=False),
        sa.Column("pack_fingerprint", sa.Text, nullable=False),
        sa.Column("dimension", sa.Integer, nullable=False),
        sa.Column("calibration_id", sa.Text),
        sa.Column("staged_fingerprint", sa.Text),
        sa.Column("subjects", sa.BigInteger, nullable=False),
        sa.Column("faces", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("revision_hash", sa.Text, nullable=False),
        sa.Column("audit_sequence", sa.BigInteger, nullable=False),
        sa.Column("audit_hash", sa.Text, nullable=False),
        sa.Column("unpurged", sa.BigInteger, nullable=False),
    )
    _table("calibrations", sa.Column("content", sa.LargeBinary, nullable=False))
    _table("subjects", sa.Column("name_key", sa.Integer, nullable=False, index=True))
    _table(
        "faces",
        sa.Column("subject_id", Id, nullable=False, index=True),
        sa.Column("source_id", Id, nullable=False),
        sa.Column("assessment_id", Id),
        sa.ForeignKeyConstraint(["subject_id"], ["subjects.id"], name="fk_faces_subject_id"),
    )
    op.create_table(
        "label_columns", sa.Column("name", sa.Text), sa.PrimaryKeyConstraint("name", name="pk_label_columns")
    )
    op.create_table(
        "changes",
        sa.Column("revision", Id),
        sa.Column("face_id", Id),
        sa.PrimaryKeyConstraint("revision", "face_id", name="pk_changes"),
    )
    _table(
        "audit_log",
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("case_reference", sa.Text),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subjects", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        key="sequence",
    )
    _table("names", sa.Column("name", sa.Text), sa.Column("folded", sa.Text))
    _table(
        "sources",
        sa.Column("name", sa.Text),
        sa.Column("sha256", sa.LargeBinary),
        sa.Column("path", sa.Text),
        sa.Column("age", sa.Double),
        sa.Column("taken", sa.Date),
        sa.Column("covariates", sa.Text),
    )
    for name in ("embeddings", "staged_embeddings"):
        _table(
            name,
            sa.Column("embedding", sa.LargeBinary),
            sa.Column("quality", sa.Double),
            sa.Column("kind", sa.Text),
            sa.Column("yaw", sa.Double),
            sa.Column("geometry", sa.LargeBinary),
        )
    _table("crops", sa.Column("transform", sa.LargeBinary), sa.Column("jpeg", sa.LargeBinary))
    _table("assessments", sa.Column("content", sa.Text))
