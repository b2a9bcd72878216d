"""What every register of casework needs: short names, the time, and the errors of looking things up."""

import unicodedata
from datetime import UTC, datetime

from vultus.errors import InputError

MAX_NAME = 100


class NotFound(InputError):
    """There is no such token, case, candidate, study or subject."""


class Conflict(InputError):
    """The name is taken, or the decision was made before."""


def checked_name(text: str, what: str) -> str:
    """Return a token's, case's or study's name as it is kept."""
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise InputError(f"{what} must be 1 to {MAX_NAME} printable characters")
    return name


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
