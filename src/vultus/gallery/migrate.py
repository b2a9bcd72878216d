"""Creating a gallery's tables, and bringing an older gallery's up to date."""

import secrets
import threading
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, select

from vultus.errors import GalleryError
from vultus.gallery import audit, schema, schema_casework  # noqa: F401 (it adds tables to schema.metadata)
from vultus.gallery.database import Database
from vultus.gallery.records import Event
from vultus.gallery.rows import pack_columns
from vultus.models.identity import PackIdentity

VERSION_TABLE = "vultus_format"
_SCRIPTS = Path(__file__).with_name("migrations")
_version = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))
# Alembic runs scripts through module-level proxies.
_alembic = threading.Lock()


def formats() -> list[str]:
    """Return the revisions, oldest first, from the scripts' names: importing Alembic takes 0.2 s."""
    return sorted(script.name[:4] for script in (_SCRIPTS / "versions").glob("[0-9]*.py"))


def create_tables(connection: Connection) -> None:
    """Create the newest format's tables. A test holds them equal to what the scripts build."""
    schema.metadata.create_all(connection, checkfirst=False)
    _version.create(connection)
    connection.execute(_version.insert().values(version_num=formats()[-1]))


def start_gallery(pack: PackIdentity, connection: Connection) -> None:
    """Fill new tables with an empty gallery."""
    counters = dict.fromkeys(("subjects", "faces", "revision", "audit_sequence", "unpurged"), 0)
    connection.execute(
        schema.gallery.insert().values(id=1, revision_hash="", audit_hash="", **counters, **pack_columns(pack))
    )
    details = {"gallery": secrets.token_hex(16), "pack": pack.name, "fingerprint": pack.fingerprint}
    audit.append_revision(connection, [Event("create", details=details)], actor=None)


def is_current(database: Database) -> bool:
    """Say whether the gallery has the newest format; refuse one from a later release."""
    with database.connected() as connection:
        found = connection.scalar(select(_version.c.version_num))
    known = formats()
    if found not in known:
        raise GalleryError(f"{database.name}: its format ({found}) is newer than this vultus reads; update vultus")
    return bool(found == known[-1])


def run_scripts(connection: Connection, revision: str = "head") -> None:
    """Run the migrations up to `revision`, inside the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    with _alembic:
        command.upgrade(config, revision)
