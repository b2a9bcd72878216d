"""Named credentials and the browser sessions opened with them, inside the caller's transaction.

Only SHA-256 digests are stored. The secrets are 256 random bits, so a slow hash would add nothing.
"""

import hashlib
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, bindparam, select

from vultus.casework.register import Conflict, NotFound, now
from vultus.gallery.schema_casework import sessions, tokens

SESSION_SECONDS = 12 * 3600

_TOKENS = select(tokens.c.name, tokens.c.role, tokens.c.created)
_BY_SECRET = _TOKENS.where(tokens.c.digest == bindparam("digest"))
_BY_SESSION = _TOKENS.join(sessions).where(
    sessions.c.digest == bindparam("digest"), sessions.c.expires > bindparam("now")
)


class Role(StrEnum):
    """Each role may do all that the ones before it may."""

    RATER = "rater"
    EXAMINER = "examiner"
    ADMIN = "admin"

    def covers(self, needed: str) -> bool:
        order = list(Role)
        return order.index(self) >= order.index(Role(needed))


@dataclass(frozen=True, slots=True)
class Token:
    """`name` is who the audit log says acted."""

    name: str
    role: Role
    created: str


@dataclass(frozen=True, slots=True)
class NewToken:
    """`token` is the secret, which cannot be shown again."""

    name: str
    role: Role
    token: str

    def __repr__(self) -> str:
        return f"NewToken({self.name!r}, {self.role.value!r})"


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def listed(connection: Connection) -> list[Token]:
    found = connection.execute(_TOKENS.order_by(tokens.c.name))
    return [Token(name, Role(role), created) for name, role, created in found]


def add(connection: Connection, name: str, role: Role) -> NewToken:
    if connection.scalar(select(tokens.c.name).where(tokens.c.name == name)):
        raise Conflict(f"a token is named {name!r} already; revoke it first")
    secret = f"vultus_{secrets.token_urlsafe(32)}"
    connection.execute(tokens.insert().values(digest=_digest(secret), name=name, role=role.value, created=now()))
    return NewToken(name, role, secret)


def revoke(connection: Connection, name: str) -> Token:
    """Remove a token, and with it its sessions."""
    found = connection.execute(_TOKENS.where(tokens.c.name == name)).first()
    if found is None:
        raise NotFound(f"no token is named {name!r}")
    connection.execute(tokens.delete().where(tokens.c.name == name))
    return Token(name, Role(found.role), found.created)


def holder(connection: Connection, secret: str, *, session: bool = False) -> Token | None:
    """Return the token that a secret, or a session's secret, stands for."""
    query = _BY_SESSION if session else _BY_SECRET
    found = connection.execute(query, {"digest": _digest(secret), "now": time.time()}).first()
    return None if found is None else Token(found.name, Role(found.role), found.created)


def open_session(connection: Connection, token_secret: str) -> str:
    connection.execute(sessions.delete().where(sessions.c.expires < time.time()))
    secret, expires = secrets.token_urlsafe(32), time.time() + SESSION_SECONDS
    row = {"digest": _digest(secret), "token_digest": _digest(token_secret), "expires": expires}
    connection.execute(sessions.insert(), row)
    return secret


def close_session(connection: Connection, secret: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.digest == _digest(secret)))
