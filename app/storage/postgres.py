"""PostgreSQL, for processes on any number of machines."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from sqlalchemy import URL, Connection, Table, create_engine, func, select

from app.errors import Refusal
from app.storage.database import Database, LockName

# A machine that vanishes sends no goodbye, so the link is probed. The URL may say otherwise.
LINK = {
    "application_name": "inkseek",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
# And a process that vanishes in the midst of a write must not hold up the others for long.
PATIENCE = "SET LOCAL idle_in_transaction_session_timeout = '2min'"


class Postgres(Database):
    def __init__(self, url: URL) -> None:
        if not find_spec("psycopg"):
            raise Refusal("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'.")
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg", query={**LINK, **url.query}),
            pool_size=8,
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
        )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection
            connection.commit()  # a rollback would make the driver forget its prepared statements

    @contextmanager
    def write(self, alone: bool = True) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            take = f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_key('write')})"
            connection.exec_driver_sql(f"{PATIENCE}; {take}")
            yield connection

    @contextmanager
    def lock(self, name: LockName) -> Iterator[None]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_key(name)})")
            yield

    def now(self, connection: Connection) -> float:
        return float(
            connection.execute(select(func.extract("epoch", func.clock_timestamp()))).scalar_one()
        )

    def damage(self) -> None:
        """The server checks its own pages as it reads them."""

    def last_id(self, connection: Connection, table: Table) -> int:
        sequence = func.pg_get_serial_sequence(table.name, "id")
        return connection.scalar(select(func.pg_sequence_last_value(sequence))) or 0

    def set_last_id(self, connection: Connection, table: Table, last: int) -> None:
        sequence = func.pg_get_serial_sequence(table.name, "id")
        connection.execute(select(func.setval(sequence, max(last, 1), last > 0)))


def _key(name: str) -> int:
    return zlib.crc32(f"inkseek {name}".encode())
