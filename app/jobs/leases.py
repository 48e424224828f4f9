"""Holding a job. Every write that a job makes first checks that it still holds it."""

import secrets
import socket
import threading
import time
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Connection, select, update

from app.jobs import queue
from app.storage.database import AnyRow, Database
from app.storage.files import DataFolder
from app.storage.tables import jobs

LEASE_SECONDS = 60


class LeaseLost(Exception):
    """The job was cancelled or taken over, or its process is stopping."""


class Errand:
    """Work on a collection that its caller waits for, with no job to report to."""

    def __init__(self, collection_id: int) -> None:
        self.collection_id = collection_id

    def pause(self) -> None:
        """Raises if the work should stop."""

    def expect(self, remaining: int) -> None:
        """This many images are left."""

    def advance(self, connection: Connection, count: int) -> None:
        """This many more are done, once the transaction commits."""


class Lease(Errand):
    def __init__(self, database: Database, row: AnyRow, owner: str) -> None:
        super().__init__(row.collection_id)
        self.job_id: int = row.id
        self.kind: str = row.kind
        self.generation_id: int | None = row.generation_id
        self.parameters: dict[str, Any] = row.parameters
        self.done: int = row.done
        self.stop = threading.Event()
        self._database, self._owner = database, owner
        self._total: int = row.total
        self._since = time.monotonic(), self.done

    def pause(self) -> None:
        if self.stop.is_set():
            raise LeaseLost

    def expect(self, remaining: int) -> None:
        self._total, self._since = self.done + remaining, (time.monotonic(), self.done)
        with self._database.write() as connection:
            self.renew(connection, total=self._total)

    def advance(self, connection: Connection, count: int) -> None:
        self.done += count
        self._total = max(self._total, self.done)
        pace = (time.monotonic() - self._since[0]) / (self.done - self._since[1])
        self.renew(
            connection,
            done=self.done,
            total=self._total,
            seconds_left=round(pace * (self._total - self.done), 1),
        )

    def report(self, done: int, total: int) -> None:
        """For work that keeps its own count. Raises if it should stop."""
        self.pause()
        with self._database.write() as connection:
            self.renew(connection, done=done, total=total)

    def finish(
        self, connection: Connection, error: str | None = None, result: object = None
    ) -> None:
        self.renew(connection, result=result)
        queue.end(connection, self.job_id, "failed" if error else "done", error)

    def renew(self, connection: Connection, **columns: Any) -> None:
        held = update(jobs).where(jobs.c.id == self.job_id, jobs.c.owner == self._owner)
        if not connection.execute(
            held, {"lease_until": time.time() + LEASE_SECONDS, **columns}
        ).rowcount:
            raise LeaseLost


class Claimant:
    """A process that takes jobs.

    The system drops its file lock when it dies, which others can see.
    """

    def __init__(self, database: Database, data: DataFolder) -> None:
        self.name = f"{secrets.token_hex(8)}@{socket.gethostname()}"
        self._database, self._data = database, data
        self._presence = self._lock_of(self.name)
        self._presence.acquire()

    def claim(self, held: set[int], collection_id: int | None) -> Lease | None:
        """The oldest job that is free. A collection runs one job of each kind at a time."""
        with self._database.read() as connection:
            if self._next(connection, held, collection_id) is None:
                return None
        with self._database.write() as connection:
            if (row := self._next(connection, held, collection_id)) is None:
                return None
            taken = {
                "state": "running",
                "owner": self.name,
                "lease_until": time.time() + LEASE_SECONDS,
            }
            connection.execute(update(jobs).where(jobs.c.id == row.id), taken)
        return Lease(self._database, row, self.name)

    def owned(self) -> set[int]:
        with self._database.read() as connection:
            return set(
                connection.scalars(
                    select(jobs.c.id).where(jobs.c.state == "running", jobs.c.owner == self.name)
                )
            )

    def leave(self) -> None:
        self._presence.release()
        (self._data.locks / self.name).unlink(missing_ok=True)

    def _next(
        self, connection: Connection, held: set[int], collection_id: int | None
    ) -> AnyRow | None:
        active = connection.execute(
            select(jobs).where(jobs.c.state.in_(queue.ACTIVE)).order_by(jobs.c.id)
        ).all()
        busy = {
            (row.collection_id, row.kind)
            for row in active
            if row.id in held or self._is_held_elsewhere(row)
        }
        free = (row for row in active if (row.collection_id, row.kind) not in busy)
        return next((row for row in free if collection_id in (None, row.collection_id)), None)

    def _is_held_elsewhere(self, row: AnyRow) -> bool:
        if row.state != "running" or row.owner == self.name or row.lease_until < time.time():
            return False
        if row.owner.partition("@")[2] != socket.gethostname():
            return True
        try:
            with self._lock_of(row.owner):
                (self._data.locks / row.owner).unlink(missing_ok=True)
                return False
        except Timeout:
            return True

    def _lock_of(self, owner: str) -> FileLock:
        return FileLock(self._data.locks / owner, blocking=False, thread_local=False)
