"""Looking through a gallery, and settling what is found there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from vultus.casework.register import NotFound
from vultus.errors import InputError
from vultus.gallery import audit, queries
from vultus.gallery.database import among
from vultus.gallery.records import AuditRecord, Event, Subject
from vultus.gallery.schema import crops, embeddings, faces
from vultus.gallery.schema_casework import distinct_subjects
from vultus.gallery.store import Store

_OFFERED = ("sex", "group")
_MOST_VALUES = 30


@dataclass(frozen=True, slots=True)
class AuditPage:
    """Records, newest first. `names` has the subjects of theirs that have not been erased."""

    records: Sequence[AuditRecord]
    names: Mapping[int, str]
    more: bool


def subject_named(store: Store, subject: int | str) -> str:
    """Return the name of an enrolled subject, given their id or their name."""
    if isinstance(subject, int):
        name = store.names([subject]).get(subject)
    else:
        name = subject if store.subject_ids([subject]) else None
    if name is None:
        raise NotFound(f"there is no subject {subject!r}")
    return name


def portraits_of(store: Store, subjects: Sequence[Subject]) -> dict[int, int]:
    """Return, by subject id, the id of the most frontal face that has a picture."""
    pictured = (
        select(faces.c.subject_id, faces.c.id)
        .select_from(queries.FACES_WITH_EMBEDDINGS)
        .join(crops, crops.c.id == faces.c.id)
        .where(among(faces.c.subject_id, [subject.id for subject in subjects]), crops.c.jpeg.is_not(None))
        .order_by(func.abs(embeddings.c.yaw).desc())
    )
    with store.database.connected() as connection:
        return dict(connection.execute(pictured).all())


def filter_choices(store: Store) -> dict[str, list[str]]:
    """Return the values recorded for sex and group, where there are few enough to offer in a list."""
    columns = [column for column in store.label_columns() if column in _OFFERED]
    found = {column: sorted(store.labels(column).values) for column in columns}
    return {column: values for column, values in found.items() if 1 < len(values) <= _MOST_VALUES}


def face_crop(store: Store, face_id: int) -> bytes:
    """Return the JPEG of an enrolled face's whole head."""
    stored = store.faces([face_id], crops=True).get(face_id)
    if stored is None or stored.face.crop is None:
        raise NotFound(f"there is no picture of a face {face_id}")
    return stored.face.crop.jpeg


def audit_page(
    store: Store, *, subject: str = "", case: str = "", action: str = "", offset: int = 0, limit: int = 100
) -> AuditPage:
    subject_id = store.subject(subject_named(store, subject)).id if subject else None
    found = store.audit(subject_id, case or None, action or None, offset, limit + 1, newest_first=True)
    names = store.names({one for record in found for one in record.subjects})
    return AuditPage(found[:limit], names, len(found) > limit)


def rule_distinct(store: Store, first: str, second: str, *, actor: str | None = None) -> None:
    """Record that two look-alikes are different people, so that no search for duplicates lists them again."""
    with store.database.writing() as connection:
        low, high = sorted(queries.subject(connection, store.name, name).id for name in (first, second))
        if low == high:
            raise InputError("name two subjects")
        this = (distinct_subjects.c.first_id == low) & (distinct_subjects.c.second_id == high)
        if not connection.execute(select(distinct_subjects).where(this)).first():
            connection.execute(distinct_subjects.insert().values(first_id=low, second_id=high))
            audit.append(connection, [Event("rule_distinct", [low, high])], actor=actor)
