"""What the service needs of a database: transactions, locks, a clock and migrations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

from sqlalchemy import Connection, Engine, Row, Table, inspect, text
from sqlalchemy.dialects import postgresql, sqlite

from app.errors import Refusal

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]
LockName = Literal["content", "migration"]


class Database(ABC):
    engine: Engine

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """A consistent snapshot."""

    @abstractmethod
    def write(self, alone: bool = True) -> AbstractContextManager[Connection]:
        """A transaction that no other write overlaps.

        One that locks the rows that it depends on need not be `alone`, and may overlap its likes.
        """

    @abstractmethod
    def lock(self, name: LockName) -> AbstractContextManager[object]:
        """Across processes, and taken before any write that it covers.

        `content` is held from storing an upload until its row commits, and while content is
        removed.
        """

    @abstractmethod
    def now(self, connection: Connection) -> float:
        """Unix seconds, by the one clock that all of the database's processes share."""

    @abstractmethod
    def damage(self) -> str | None:
        """What is wrong with the database's own storage."""

    @abstractmethod
    def last_id(self, connection: Connection, table: Table) -> int:
        """The highest id that the table has ever given out, or 0."""

    @abstractmethod
    def set_last_id(self, connection: Connection, table: Table, last: int) -> None: ...

    def migrate(self) -> None:
        """Bring the schema up to date. Alembic is slow to import, so only if there is need."""
        scripts = Path(str(files("migrations")))
        known = sorted(path.name.partition("_")[0] for path in scripts.glob("versions/[0-9]*.py"))
        with self.lock("migration"):
            version = self._version()
            if version == known[-1]:
                return
            if version is not None and version not in known:
                raise Refusal("This database was written by a later Inkseek. Upgrade to open it.")
            from alembic import command
            from alembic.config import Config

            with self.write() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", str(scripts).replace("%", "%%"))
                command.upgrade(config, "head")

    def _version(self) -> str | None:
        with self.read() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that takes `ON CONFLICT`."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]


def batches(items: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    """The default size suits the parameters of one statement."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
