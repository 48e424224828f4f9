"""A job's backlog in ranges of image ids, which any process may take.

The work in a range is derived, so one that a dead process left half done costs only its rest.
"""

from typing import Any

from sqlalchemy import BigInteger, Connection, Select, delete, func, insert, literal, select, update

from app.storage.database import AnyRow
from app.storage.tables import images, shares

WANTED = 64  # shares in a job, so that processes finish at about the same time
SMALLEST, LARGEST = 8, 1000  # images in one

FREE = shares.c.owner.is_(None)


def create(connection: Connection, job_id: int, backlog: Select[Any], waiting: int) -> None:
    size = min(max(waiting // WANTED, SMALLEST), LARGEST)
    share = (func.row_number().over(order_by=images.c.id) - 1) // size
    numbered = backlog.with_only_columns(images.c.id, share.label("share")).subquery()
    ranges = select(literal(job_id, BigInteger), func.min(numbered.c.id), func.max(numbered.c.id))
    connection.execute(
        insert(shares).from_select(
            ["job_id", "first_id", "last_id"], ranges.group_by(numbered.c.share)
        )
    )


def claim(connection: Connection, job_id: int, owner: str) -> AnyRow | None:
    free = select(shares).where(shares.c.job_id == job_id, FREE).order_by(shares.c.first_id)
    if share := connection.execute(free.limit(1).with_for_update(skip_locked=True)).first():
        this = shares.c.job_id == job_id, shares.c.first_id == share.first_id
        connection.execute(update(shares).where(*this).values(owner=owner))
    return share


def finish(connection: Connection, job_id: int, owner: str) -> None:
    connection.execute(delete(shares).where(shares.c.job_id == job_id, shares.c.owner == owner))


def exist(connection: Connection, job_id: int, *conditions: Any) -> bool:
    some = select(shares.c.job_id).where(shares.c.job_id == job_id, *conditions).exists()
    return bool(connection.scalar(select(some)))


def are_all_held(connection: Connection, job_id: int) -> bool:
    return exist(connection, job_id) and not exist(connection, job_id, FREE)
