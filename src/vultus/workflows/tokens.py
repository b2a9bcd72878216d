"""Who may use a gallery's server."""

from vultus.casework import tokens
from vultus.casework.register import checked_name
from vultus.casework.tokens import NewToken, Role, Token
from vultus.errors import InputError
from vultus.gallery import audit
from vultus.gallery.records import Event
from vultus.gallery.store import Store


def add_token(store: Store, name: str, role: str = Role.EXAMINER, *, actor: str | None = None) -> NewToken:
    """Make a credential for one person or program. Its secret is returned once and never stored."""
    if role not in list(Role):
        raise InputError(f"a role is rater, examiner or admin, not {role!r}")
    with store.database.writing() as connection:
        made = tokens.add(connection, checked_name(name, "a token's name"), Role(role))
        audit.append(connection, [Event("add_token", details={"token": made.name, "role": role})], actor=actor)
    return made


def first_token(store: Store) -> NewToken | None:
    """Make the token "admin" if the gallery has no administrator, and no token of that name."""
    with store.database.writing() as connection:
        if any(token.role is Role.ADMIN or token.name == "admin" for token in tokens.listed(connection)):
            return None
        audit.append(connection, [Event("add_token", details={"token": "admin", "role": Role.ADMIN})], actor=None)
        return tokens.add(connection, "admin", Role.ADMIN)


def list_tokens(store: Store) -> list[Token]:
    with store.database.connected() as connection:
        return tokens.listed(connection)


def revoke_token(store: Store, name: str, *, actor: str | None = None) -> Token:
    """End a token and its sessions at once, on every server of the gallery."""
    with store.database.writing() as connection:
        revoked = tokens.revoke(connection, checked_name(name, "a token's name"))
        audit.append(connection, [Event("revoke_token", details={"token": revoked.name})], actor=actor)
    return revoked


def identify(store: Store, secret: str, *, session: bool = False) -> Token | None:
    with store.database.connected() as connection:
        return tokens.holder(connection, secret, session=session)


def sign_in(store: Store, token_secret: str) -> str | None:
    """Open a browser session and return its secret, if the token is valid."""
    with store.database.writing() as connection:
        token = tokens.holder(connection, token_secret)
        if token is None:
            return None
        audit.append(connection, [Event("sign_in")], actor=token.name)
        return tokens.open_session(connection, token_secret)


def sign_out(store: Store, session_secret: str) -> None:
    with store.database.writing() as connection:
        tokens.close_session(connection, session_secret)
