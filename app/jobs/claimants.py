"""A process that takes jobs. It holds them all by one lease, whose end sets them all free."""

import secrets
import socket
from collections.abc import Collection

from filelock import FileLock, Timeout
from sqlalchemy import Connection, delete, select, update

from app.jobs import queue, shares
from app.jobs.leases import Lease
from app.storage import tables
from app.storage.database import AnyRow, Database, upsert
from app.storage.files import DataFolder
from app.storage.tables import claimants, jobs

LEASE_SECONDS = 30


class Claimant:
    """The system drops its file lock when it dies, so on one machine nobody waits for the lease."""

    def __init__(self, database: Database, data: DataFolder) -> None:
        self.name = f"{secrets.token_hex(8)}@{socket.gethostname()}"
        self._database, self._data = database, data
        self._presence = self._lock_of(self.name)

    def claim(self, skip: Collection[int], collection_id: int | None) -> Lease | None:
        """The oldest job that has no leader, or else one that has shares to spare."""
        self._bury_the_dead()
        with self._database.read() as connection:
            if self._next(connection, skip, collection_id) is None:
                return None
        with self._database.write() as connection:
            if (found := self._next(connection, skip, collection_id)) is None:
                return None
            self._presence.acquire()
            self._extend(connection)
            row, leads = found
            if leads:
                taken = {"state": "running", "owner": self.name}
                connection.execute(update(jobs).where(jobs.c.id == row.id), taken)
        return Lease(self._database, row, self.name, leads)

    def renew(self) -> None:
        # This waits for no other write, or a long one would cost every process its lease.
        with self._database.engine.begin() as connection:
            until = self._database.now(connection) + LEASE_SECONDS
            connection.execute(
                update(claimants).where(claimants.c.name == self.name), {"lease_until": until}
            )

    def holding(self, leases: Collection[Lease]) -> list[Lease]:
        """Those of them that have been neither cancelled nor taken over."""
        with self._database.read() as connection:
            if not connection.scalar(select(claimants.c.name).where(claimants.c.name == self.name)):
                return []
            running = select(jobs.c.id, jobs.c.owner).where(jobs.c.state == "running")
            owners = dict(connection.execute(running).all())
        return [
            lease
            for lease in leases
            if lease.job_id in owners and (owners[lease.job_id] == self.name or not lease.leads)
        ]

    def release(self, job_id: int) -> None:
        """Let others have what this process holds of a job."""
        with self._database.write(alone=False) as connection:
            for table, key in ((jobs, jobs.c.id), (tables.shares, tables.shares.c.job_id)):
                ours = key == job_id, table.c.owner == self.name
                connection.execute(update(table).where(*ours).values(owner=None))

    def leave(self) -> None:
        if self._presence.is_locked:
            self._presence.release(force=True)
            self._bury([self.name])

    def _extend(self, connection: Connection) -> None:
        lease = {"lease_until": self._database.now(connection) + LEASE_SECONDS}
        entry = upsert(connection, claimants).values(name=self.name, **lease)
        connection.execute(entry.on_conflict_do_update(index_elements=["name"], set_=lease))

    def _next(
        self, connection: Connection, skip: Collection[int], collection_id: int | None
    ) -> tuple[AnyRow, bool] | None:
        """A job, and whether it is to be led. A collection runs one job of each kind at a time."""
        spare = select(tables.shares).where(tables.shares.c.job_id == jobs.c.id, shares.FREE)
        active = connection.execute(
            select(jobs, spare.exists().label("has_spare"))
            .where(jobs.c.state.in_(queue.ACTIVE))
            .order_by(jobs.c.id)
        ).all()
        turns: dict[tuple[int | None, str], AnyRow] = {}
        for row in active:
            turns.setdefault((row.collection_id, row.kind), row)
        wanted = [
            row
            for row in turns.values()
            if row.id not in skip and collection_id in (None, row.collection_id)
        ]
        offers = [(row, True) for row in wanted if row.owner is None]
        offers += [(row, False) for row in wanted if row.has_spare]
        return offers[0] if offers else None

    def _bury_the_dead(self) -> None:
        with self._database.read() as connection:
            others = connection.execute(
                select(claimants).where(claimants.c.name != self.name)
            ).all()
            now = self._database.now(connection) if others else 0
        if dead := [
            row.name for row in others if row.lease_until < now or self._has_died(row.name)
        ]:
            self._bury(dead)

    def _bury(self, names: list[str]) -> None:
        with self._database.write() as connection:
            connection.execute(delete(claimants).where(claimants.c.name.in_(names)))
        for name in names:
            if self._has_died(name):
                (self._data.locks / name).unlink(missing_ok=True)

    def _has_died(self, name: str) -> bool:
        is_neighbour = name.partition("@")[2] == socket.gethostname()
        if not (is_neighbour and (self._data.locks / name).exists()):
            return False
        try:
            with self._lock_of(name):
                return True
        except Timeout:
            return False

    def _lock_of(self, name: str) -> FileLock:
        return FileLock(self._data.locks / name, blocking=False, thread_local=False)
