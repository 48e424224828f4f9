"""Holding a job, or shares of one. Every write first checks that the job is still going on."""

import threading
import time
from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, case, true, update
from sqlalchemy.exc import IntegrityError

from app.jobs import queue, shares
from app.storage.database import AnyRow, Database
from app.storage.tables import images, jobs

WAIT_SECONDS = 0.1


class LeaseLost(Exception):
    """The job was cancelled or taken over, or its process is stopping."""


class Errand:
    """Work on a collection that its caller waits for, with no job to report to."""

    def __init__(self, collection_id: int) -> None:
        self.collection_id = collection_id

    def pause(self) -> None:
        """Raises if the work should stop."""

    def divide(self, backlog: Select[Any], waiting: int) -> None:
        """Offer this many images to other processes too."""

    def portions(self) -> Iterator[ColumnElement[bool]]:
        """The parts of the backlog that fall to this process, each taken when it is asked for."""
        yield true()

    def advance(self, connection: Connection, count: int) -> None:
        """This many more are done, once the transaction commits."""

    def hand_in(self) -> None:
        """The portions taken are done."""


class Lease(Errand):
    """Its holder leads the job, from start to finish, or only helps with its backlog."""

    def __init__(self, database: Database, row: AnyRow, owner: str, leads: bool) -> None:
        super().__init__(row.collection_id)
        self.job_id: int = row.id
        self.kind: str = row.kind
        self.generation_id: int | None = row.generation_id
        self.parameters: dict[str, Any] = row.parameters
        self.done: int = row.done  # by all processes
        self.leads, self.stop = leads, threading.Event()
        self._database, self._owner = database, owner
        self._since = time.monotonic(), self.done

    def pause(self) -> None:
        if self.stop.is_set():
            raise LeaseLost

    def divide(self, backlog: Select[Any], waiting: int) -> None:
        with self._database.write(alone=False) as connection:
            self._since = time.monotonic(), self._update(connection).done
            if not shares.exist(connection, self.job_id):  # else a former leader has divided it
                self._update(connection, total=jobs.c.done + waiting)
                shares.create(connection, self.job_id, backlog, waiting)

    def portions(self) -> Iterator[ColumnElement[bool]]:
        while True:
            self.pause()
            try:
                with self._database.write(alone=False) as connection:
                    share = shares.claim(connection, self.job_id, self._owner)
            except IntegrityError:  # this process has been given up for dead
                raise LeaseLost from None
            if share is None:
                return
            yield images.c.id.between(share.first_id, share.last_id)

    def advance(self, connection: Connection, count: int) -> None:
        done = jobs.c.done + count
        total = case((jobs.c.total > done, jobs.c.total), else_=done)
        now = self._update(connection, done=done, total=total)
        self.done = now.done
        pace = (time.monotonic() - self._since[0]) / max(now.done - self._since[1], 1)
        self._update(connection, seconds_left=round(pace * (now.total - now.done), 1))

    def hand_in(self) -> None:
        """The leader then waits until the others have finished too, or one of them has died."""
        with self._database.write(alone=False) as connection:
            shares.finish(connection, self.job_id, self._owner)
        while self.leads:
            with self._database.read() as connection:
                if not shares.are_all_held(connection, self.job_id):
                    return
            self.stop.wait(WAIT_SECONDS)
            self.pause()

    def report(self, done: int, total: int) -> None:
        """For work that keeps its own count. Raises if it should stop."""
        self.pause()
        with self._database.write(alone=False) as connection:
            self._update(connection, done=done, total=total)

    def finish(
        self, connection: Connection, error: str | None = None, result: object = None
    ) -> None:
        self._update(connection, result=result)
        queue.end(connection, self.job_id, "failed" if error else "done", error)

    def _update(self, connection: Connection, **columns: Any) -> AnyRow:
        held = jobs.c.owner == self._owner if self.leads else jobs.c.state == "running"
        change = update(jobs).where(jobs.c.id == self.job_id, held)
        change = change.values(state="running", **columns).returning(jobs.c.done, jobs.c.total)
        if (row := connection.execute(change).first()) is None:
            raise LeaseLost
        return row
