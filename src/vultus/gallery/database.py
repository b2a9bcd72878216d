"""What a gallery needs of its database, whichever it is."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from sqlalchemy import ColumnElement, Connection, Engine, Table, Text, bindparam, exc, func, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeDecorator

from vultus.errors import GalleryError

# How long a writer waits for its turn, and an erasure for readers to move on.
PATIENCE_SECONDS = 120
# Writes the first rows of a new gallery.
Fill: TypeAlias = Callable[[Connection], None]


class Database(ABC):
    """Transactions on one gallery. `name` is safe to print; `folder` holds derived files, if there are any."""

    def __init__(self, engine: Engine, name: str, folder: Path | None) -> None:
        self.engine = engine
        self.name = name
        self.folder = folder
        # Threads queue here, which is fairer and quicker than polling the database's lock.
        self._writer = threading.RLock()

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        """Yield a connection on which each statement is its own transaction."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:
            raise GalleryError(f"{self.name}: {self.explain(error.orig or error)}") from None
        except self.engine.dialect.loaded_dbapi.Error as error:
            raise GalleryError(f"{self.name}: {self.explain(error)}") from None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Yield a connection that sees one moment. Keep it short: erasures wait for it."""
        with self.connected() as connection:
            self._begin_reading(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Yield the only writer's connection; what the block did is on disk when it ends, or none of it is."""
        with self._writer, self.connected() as connection:
            self._begin_writing(connection)
            yield connection
            connection.commit()

    def close(self) -> None:
        self.engine.dispose()

    @abstractmethod
    def _begin_reading(self, connection: Connection) -> None: ...

    @abstractmethod
    def _begin_writing(self, connection: Connection) -> None: ...

    @abstractmethod
    def explain(self, error: BaseException) -> str:
        """Return the cause of a driver's error in one line."""

    @abstractmethod
    def purge(self, patience: float) -> None:
        """Remove the old versions that the database keeps of blanked and deleted rows."""

    @abstractmethod
    def damage(self) -> list[str]:
        """Return what the database's own checks find."""


def insert_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert whole rows, as the driver takes them, by its fastest way."""
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        marks = ",".join("?" * len(table.columns))
        connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({marks})", list(rows))
        return
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {table.name} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def last_id(connection: Connection, table: Table) -> int:
    return int(connection.scalar(select(func.max(table.c.id))) or 0)


class _IdList(TypeDecorator[Iterable[int]]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Iterable[int] | None, dialect: Any) -> str:
        assert value is not None
        listed = ",".join(map(str, value.tolist() if isinstance(value, np.ndarray) else map(int, value)))
        return f"[{listed}]" if dialect.name == "sqlite" else f"{{{listed}}}"


class _Among(FunctionElement[Any]):
    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, ids = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({ids}))"
    return f"{column} = ANY(CAST({ids} AS bigint[]))"


def among(column: ColumnElement[Any], ids: Iterable[int] = ()) -> ColumnElement[bool]:
    """`column IN ids` with one parameter, named "ids", so that the list may be any length."""
    return _Among(column, bindparam("ids", ids, type_=_IdList()))
