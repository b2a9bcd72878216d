"""The tables of a gallery; docs/gallery.md describes each column.

Whatever tells of a person lives in the PERSONAL tables, whose rows are only ever appended and blanked.
When SQLite deletes or grows a row it may move the neighbours to other pages, and it leaves copies of them
behind even with `secure_delete` on. A row that never moves has one copy, which blanking overwrites. For
the same reason these tables have no index on their contents.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Date,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)

# Only a key declared INTEGER is SQLite's own row id.
Id = BigInteger().with_variant(Integer, "sqlite")


def _id() -> Column[int]:
    return Column("id", Id, primary_key=True, autoincrement=False)


# One row. Every writer locks it first, which puts all changes and audit records in one order.
gallery = Table(
    "gallery",
    metadata,
    _id(),
    Column("pack_name", Text, nullable=False),
    Column("pack_location", Text, nullable=False),
    Column("pack_fingerprint", Text, nullable=False),
    Column("dimension", Integer, nullable=False),
    Column("calibration_id", Text),
    Column("staged_fingerprint", Text),
    Column("subjects", BigInteger, nullable=False),
    Column("faces", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("revision_hash", Text, nullable=False),
    Column("audit_sequence", BigInteger, nullable=False),
    Column("audit_hash", Text, nullable=False),
    Column("unpurged", BigInteger, nullable=False),
)
calibrations = Table("calibrations", metadata, _id(), Column("content", LargeBinary, nullable=False))

subjects = Table("subjects", metadata, _id(), Column("name_key", Integer, nullable=False, index=True))
faces = Table(
    "faces",
    metadata,
    _id(),
    Column("subject_id", Id, ForeignKey("subjects.id"), nullable=False, index=True),
    Column("source_id", Id, nullable=False),
    Column("assessment_id", Id),
)
label_columns = Table("label_columns", metadata, Column("name", Text, primary_key=True))

# Faces that were erased, relabelled or given to another subject. New faces need no entry: their ids rise.
changes = Table(
    "changes",
    metadata,
    Column("revision", Id, primary_key=True),
    Column("face_id", Id, primary_key=True),
)
audit_log = Table(
    "audit_log",
    metadata,
    Column("sequence", Id, primary_key=True, autoincrement=False),
    Column("time", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("case_reference", Text),
    Column("action", Text, nullable=False),
    Column("subjects", Text, nullable=False),
    Column("details", Text, nullable=False),
    Column("hash", Text, nullable=False),
)

names = Table("names", metadata, _id(), Column("name", Text), Column("folded", Text))
sources = Table(
    "sources",
    metadata,
    _id(),
    Column("name", Text),
    Column("sha256", LargeBinary),
    Column("path", Text),
    Column("age", Double),
    Column("taken", Date),
    Column("covariates", Text),
)


def _embeddings(name: str) -> Table:
    return Table(
        name,
        metadata,
        _id(),
        Column("embedding", LargeBinary),
        Column("quality", Double),
        Column("kind", Text),
        Column("yaw", Double),
        Column("geometry", LargeBinary),
    )


embeddings = _embeddings("embeddings")
# The next pack's embeddings, until an upgrade has them all.
staged_embeddings = _embeddings("staged_embeddings")
crops = Table("crops", metadata, _id(), Column("transform", LargeBinary), Column("jpeg", LargeBinary))
assessments = Table("assessments", metadata, _id(), Column("content", Text))

PERSONAL = (names, sources, embeddings, staged_embeddings, crops, assessments)
CORE = (gallery, calibrations, subjects, faces, label_columns, changes, audit_log, *PERSONAL)
