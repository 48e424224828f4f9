"""SQLite, for the processes of one machine."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Table, column, create_engine, event, select, table

from app.storage.database import Database, LockName

PRAGMAS = (
    "busy_timeout = 60000",
    "journal_mode = WAL",
    "synchronous = FULL",  # an acknowledged write survives a power cut
    "foreign_keys = ON",
    "secure_delete = ON",  # a deleted picture's vectors do not linger in free pages
    "journal_size_limit = 67108864",
)
SEQUENCES = table("sqlite_sequence", column("name"), column("seq"))


class Sqlite(Database):
    def __init__(self, path: Path, locks: Path) -> None:
        if not path.exists():
            path.touch(0o600)
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(url, pool_size=16, max_overflow=-1, hide_parameters=True)
        event.listen(self.engine, "connect", _prepare)
        self._locks = locks
        # SQLite makes waiting writers poll, so those of one process queue here instead.
        self._writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self, alone: bool = True) -> Iterator[Connection]:
        with self._writer, self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def lock(self, name: LockName) -> FileLock:
        return FileLock(self._locks / name, poll_interval=0.005)

    def now(self, connection: Connection) -> float:
        return time.time()

    def damage(self) -> str | None:
        with self.read() as connection:
            verdict = connection.exec_driver_sql("PRAGMA quick_check").scalar()
        return None if verdict == "ok" else verdict

    def last_id(self, connection: Connection, table: Table) -> int:
        return connection.scalar(select(SEQUENCES.c.seq).where(SEQUENCES.c.name == table.name)) or 0

    def set_last_id(self, connection: Connection, table: Table, last: int) -> None:
        connection.execute(SEQUENCES.delete().where(SEQUENCES.c.name == table.name))
        connection.execute(SEQUENCES.insert().values(name=table.name, seq=last))


def _prepare(connection: Any, _: object) -> None:
    connection.isolation_level = None  # the driver would begin only at the first write
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
