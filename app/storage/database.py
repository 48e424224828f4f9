"""Connections, transactions and migrations."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from sqlalchemy import Connection, Row, create_engine, event, inspect, text

from app.errors import Refusal

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]

SQLITE_PRAGMAS = (
    "busy_timeout = 60000",
    "journal_mode = WAL",
    "synchronous = FULL",  # an acknowledged write survives a power cut
    "foreign_keys = ON",
    "secure_delete = ON",  # a deleted picture's vectors do not linger in free pages
    "journal_size_limit = 67108864",
)


class Database:
    def __init__(self, url: Any) -> None:
        self.engine = create_engine(url, pool_size=16, max_overflow=-1, hide_parameters=True)
        if self.engine.dialect.name != "sqlite":
            raise Refusal("INKSEEK_DATABASE_URL must be an sqlite:/// URL.")
        event.listen(self.engine, "connect", _prepare_sqlite)
        # SQLite makes waiting writers poll, so those of one process queue here instead.
        self._writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._writer, self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def migrate(self, lock: Path) -> None:
        """Bring the schema up to date. Alembic is slow to import, so only if there is need."""
        scripts = Path(str(files("migrations")))
        known = sorted(path.name.partition("_")[0] for path in scripts.glob("versions/[0-9]*.py"))
        with FileLock(lock):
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


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # the driver would begin only at the first write
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def batches(items: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    """The default size suits the parameters of one statement."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
