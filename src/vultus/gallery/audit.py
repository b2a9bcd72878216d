"""The audit log: who did what, when and for which case, each record sealed with the hash of the one before."""

import getpass
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, select

from vultus.gallery.database import Database, insert_rows
from vultus.gallery.records import AuditRecord, Event
from vultus.gallery.rows import json_text, storable
from vultus.gallery.schema import audit_log, changes, gallery
from vultus.output import plain

_HEAD = select(gallery.c.audit_sequence, gallery.c.audit_hash)
_UPDATE = gallery.update()
_CHECKED_AT_ONCE = 50_000


def _seal(previous: str, fields: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps([previous, *fields]).encode()).hexdigest()


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return "unknown"


def append(
    connection: Connection, events: Iterable[Event], *, actor: str | None, case: str | None = None
) -> tuple[int, str]:
    """Add records inside a `writing` transaction; return the last one's sequence number and hash."""
    sequence, sealed = connection.execute(_HEAD).one()
    context = (
        datetime.now(UTC).isoformat(timespec="milliseconds"),
        storable(actor or _system_user()),
        case and storable(case),
    )
    rows = []
    for event in events:
        sequence += 1
        subjects = " ".join(map(str, map(int, event.subjects)))
        fields = (sequence, *context, event.action, subjects, json_text(plain(event.details)))
        sealed = _seal(sealed, fields)
        rows.append((*fields, sealed))
    insert_rows(connection, audit_log, rows)
    connection.execute(_UPDATE, {"audit_sequence": sequence, "audit_hash": sealed})
    return sequence, sealed


def append_revision(
    connection: Connection,
    events: Iterable[Event],
    *,
    actor: str | None,
    case: str | None = None,
    changed: Iterable[int] = (),
) -> None:
    """Record events that alter the gallery, with the earlier faces that they `changed`, for readers to follow."""
    revision, sealed = append(connection, events, actor=actor, case=case)
    insert_rows(connection, changes, [(revision, face_id) for face_id in sorted(set(changed))])
    connection.execute(_UPDATE, {"revision": revision, "revision_hash": sealed})


def read(
    connection: Connection,
    *,
    subject_id: int | None = None,
    case: str | None = None,
    action: str | None = None,
    offset: int = 0,
    limit: int | None = None,
    newest_first: bool = False,
) -> list[AuditRecord]:
    order = audit_log.c.sequence.desc() if newest_first else audit_log.c.sequence
    query = select(audit_log).order_by(order).offset(offset).limit(limit)
    if subject_id is not None:
        query = query.where((" " + audit_log.c.subjects + " ").contains(f" {subject_id} "))
    if case is not None:
        query = query.where(audit_log.c.case_reference == storable(case))
    if action is not None:
        query = query.where(audit_log.c.action == storable(action))
    return [
        AuditRecord(sequence, time, actor, reference, act, tuple(map(int, ids.split())), json.loads(text), sealed)
        for sequence, time, actor, reference, act, ids, text, sealed in connection.execute(query)
    ]


def breaks(database: Database) -> Iterator[str]:
    """Yield a sentence for each place where the log was altered, cut or lengthened."""
    with database.reading() as connection:
        last, last_hash = connection.execute(_HEAD).one()
        if connection.scalar(select(audit_log.c.sequence).where(audit_log.c.sequence > last).limit(1)):
            yield f"the audit log goes on past its last record, {last}"
    reached, previous = 0, ""
    for start in range(0, last, _CHECKED_AT_ONCE):
        span = audit_log.c.sequence.between(start + 1, min(start + _CHECKED_AT_ONCE, last))
        with database.connected() as connection:
            rows = connection.execute(select(audit_log).where(span).order_by(audit_log.c.sequence)).all()
        for *fields, sealed in rows:
            if fields[0] != reached + 1:
                yield f"audit records {reached + 1} to {fields[0] - 1} are missing"
            elif _seal(previous, fields) != sealed:
                yield f"audit record {fields[0]} was altered"
            reached, previous = fields[0], sealed
    if reached != last:
        yield f"audit records {reached + 1} to {last} are missing"
    elif previous != last_hash:
        yield f"audit record {last} was altered"
