"""Moving an installation from SQLite to PostgreSQL. Its files stay where they are."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, select
from sqlalchemy.exc import OperationalError

from app.errors import Conflict, NotFound
from app.settings import Settings
from app.storage.copying import Progress, copy_tables
from app.storage.files import DataFolder
from app.storage.opening import MARK, postgres_of
from app.storage.sqlite import Sqlite
from app.storage.tables import images


def move_to_postgres(settings: Settings, progress: Progress) -> None:
    """All of it or none. The SQLite file is kept, under another name."""
    data, target = DataFolder(settings.data), postgres_of(settings)
    if not data.database.exists():
        raise NotFound(f"{data.root} has no SQLite database to move.")
    source = Sqlite(data.database, data.locks)
    try:
        target.migrate()
        source.migrate()
        with _alone(source) as reading:
            with target.write() as writing:
                if writing.execute(select(images.c.id).limit(1)).first():
                    raise Conflict("That database already holds images. Give an empty one.")
                copy_tables(source, reading, target, writing, progress)
                writing.exec_driver_sql("ANALYZE")
            data.on_postgres.write_text(MARK)
            data.database.rename(data.database.with_name("before-postgres.db"))
    finally:
        source.engine.dispose()
        target.engine.dispose()


@contextmanager
def _alone(source: Sqlite) -> Iterator[Connection]:
    """What another process wrote meanwhile would be left behind."""
    source.engine.dispose()
    with source.engine.connect() as connection:
        try:
            # SQLite leaves WAL mode only if no other connection is open.
            connection.exec_driver_sql("PRAGMA busy_timeout = 0")
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
            connection.exec_driver_sql("BEGIN EXCLUSIVE")
        except OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", 0) != sqlite3.SQLITE_BUSY:
                raise
            raise Conflict("Another Inkseek process has the database open. Stop it.") from None
        yield connection
