"""A gallery in a PostgreSQL database."""

import re
from contextlib import closing
from importlib.util import find_spec

from sqlalchemy import Connection, create_engine, exc, inspect, make_url

from vultus.errors import GalleryError, MissingExtra
from vultus.gallery import migrate, schema
from vultus.gallery.database import PATIENCE_SECONDS, Database, Fill

_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg")
_WRITER_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'vultus')})"


class PostgresDatabase(Database):
    def __init__(self, location: str) -> None:
        if not find_spec("psycopg"):
            raise MissingExtra("A PostgreSQL gallery", "postgres")
        try:
            url = make_url(location)
        except (exc.ArgumentError, ValueError):
            url = None
        # A stray @ or / cuts a password in two, and the rest would be printed as a host or database.
        if url is None or url.drivername not in _SCHEMES or "@" in f"{url.host}{url.database}{url.username}":
            raise GalleryError(
                "the gallery's URL must read postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any @, / or : in the user or password percent-encoded"
            )
        self._secrets = [str(secret) for secret in (url.password, url.query.get("password")) if secret]
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            max_overflow=-1,
            hide_parameters=True,
            connect_args={} if "connect_timeout" in url.query else {"connect_timeout": 10},
        )
        super().__init__(engine, url.set(query={}).render_as_string(hide_password=True), None)

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ")

    def _begin_writing(self, connection: Connection) -> None:
        connection.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
            f"SET LOCAL lock_timeout = '{PATIENCE_SECONDS}s'; {_WRITER_LOCK}"
        )

    def explain(self, error: BaseException) -> str:
        # Later lines quote rows' contents.
        cause = re.sub(r"\s+", " ", str(error).partition("\n")[0])
        for secret in self._secrets:
            cause = cause.replace(secret, "***")
        if isinstance(error, self.engine.dialect.loaded_dbapi.OperationalError):
            return f"{cause}; nothing reported as done is lost, so the command can be run again"
        return cause

    def purge(self, patience: float) -> None:
        """Nothing to do: dead rows are autovacuum's to reclaim, and the log and backups are the operator's."""

    def damage(self) -> list[str]:
        """PostgreSQL enforces the keys itself, and its pages are the operator's to check (pg_amcheck)."""
        return []

    def is_gallery(self) -> bool:
        with self.connected() as connection:
            return inspect(connection).has_table(migrate.VERSION_TABLE)

    def create(self, fill: Fill) -> None:
        with self.writing() as connection:
            tables = set(inspect(connection).get_table_names())
            if migrate.VERSION_TABLE in tables:
                return
            if taken := sorted(tables & set(schema.metadata.tables)):
                raise GalleryError(f"{self.name}: not a vultus gallery, and it has a table {taken[0]} already")
            connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
            migrate.create_tables(connection)
            fill(connection)


def open_url(location: str, fill_if_new: Fill | None) -> PostgresDatabase:
    database = PostgresDatabase(location)
    try:
        if not database.is_gallery():
            if fill_if_new is None:
                raise GalleryError(f"{database.name}: no such gallery: the database holds none")
            database.create(fill_if_new)
    except GalleryError:
        database.close()
        raise
    return database


def holds_gallery(location: str) -> bool:
    with closing(PostgresDatabase(location)) as database:
        return database.is_gallery()
