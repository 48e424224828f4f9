"""Copying one database into another, of either kind."""

from collections.abc import Callable

from sqlalchemy import Connection, delete, func, insert, select

from app.storage.database import Database
from app.storage.tables import claimants, jobs, schema, shares

Progress = Callable[[str, int, int], None]  # what, done, total


def copy_tables(
    source: Database, reading: Connection, target: Database, writing: Connection, progress: Progress
) -> None:
    """Replace all that the target holds. Unfinished jobs arrive free for any process to take."""
    for table in reversed(schema.sorted_tables):
        writing.execute(delete(table))
    for table in schema.sorted_tables:
        if table in (claimants, shares):
            continue
        done, total = 0, reading.execute(select(func.count()).select_from(table)).scalar_one()
        columns = select(*(each for each in table.c if each is not jobs.c.owner))
        for rows in reading.execute(columns.execution_options(yield_per=1000)).partitions():
            writing.execute(insert(table), [row._asdict() for row in rows])
            progress(table.name, done := done + len(rows), total)
        if "id" in table.c:
            # Ids of deleted rows are never given out again.
            highest = reading.scalar(select(func.max(table.c.id))) or 0
            target.set_last_id(writing, table, max(highest, source.last_id(reading, table)))
