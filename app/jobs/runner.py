"""Running jobs on threads of this process."""

import logging
import pkgutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from app.errors import DiskFull, as_refusal
from app.jobs.leases import LEASE_SECONDS, Claimant, Lease, LeaseLost
from app.jobs.queue import ACTIVE, JobInfo, get_job
from app.service import Service

WORK = {  # by name, because training is slow to import
    "index": "app.ingest.indexing:run_index",
    "reindex": "app.ingest.indexing:run_reindex",
    "train": "app.training.job:run_training",
}
AT_ONCE = 4  # jobs; so that one collection's long job does not hold up the others
POLL_SECONDS = 0.1
FULL_DISK_SECONDS = 10  # the wait before trying again

log = logging.getLogger("inkseek")


class Runner:
    """Takes free jobs, or only one collection's, for as long as it is entered."""

    def __init__(self, service: Service, collection_id: int | None = None) -> None:
        self.stalled: DiskFull | None = None
        self._service, self._collection_id = service, collection_id
        self._claimant = Claimant(service.database, service.data)
        self._running: dict[Lease, threading.Thread] = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="jobs", daemon=True)
        self._renewed = self._resume_at = 0.0

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Unfinished jobs stay as they are, for the next process to take over."""
        self._stop.set()
        self._thread.join()
        for lease in self._running:
            lease.stop.set()
        for thread in self._running.values():
            thread.join(timeout=10)
        self._claimant.leave()

    def _loop(self) -> None:
        while not self._stop.is_set():
            try:
                self._tick()
            except Exception as error:
                self._report("Jobs could not be taken", error)
                self._stop.wait(1)
            self._stop.wait(POLL_SECONDS)

    def _tick(self) -> None:
        self._running = {
            lease: thread for lease, thread in self._running.items() if thread.is_alive()
        }
        owned = self._claimant.owned() if self._running else set()
        for lease in self._running:
            if lease.job_id not in owned:
                lease.stop.set()
        if self._running and time.monotonic() > self._renewed + LEASE_SECONDS / 6:
            with self._service.database.write() as connection:
                for lease in self._running:
                    with suppress(LeaseLost):
                        lease.renew(connection)
            self._renewed = time.monotonic()
        if len(self._running) < AT_ONCE and time.monotonic() >= self._resume_at:
            held = {lease.job_id for lease in self._running}
            if claimed := self._claimant.claim(held, self._collection_id):
                self._running[claimed] = threading.Thread(
                    target=self._run, args=(claimed,), name="job", daemon=True
                )
                self._running[claimed].start()

    def _run(self, lease: Lease) -> None:
        reason = result = None
        try:
            result = pkgutil.resolve_name(WORK[lease.kind])(self._service, lease)
        except LeaseLost:
            return
        except Exception as error:
            reason = self._report(f"Job {lease.job_id} stopped", error)
            if isinstance(as_refusal(error), DiskFull):
                return  # it stays unfinished, and is taken again
        try:
            with suppress(LeaseLost), self._service.database.write() as connection:
                lease.finish(connection, reason, result)
        except Exception as error:
            self._report(f"Job {lease.job_id} could not be ended", error)

    def _report(self, what: str, error: Exception) -> str:
        refusal = as_refusal(error)
        log.error("%s: %s", what, refusal or error, exc_info=None if refusal else error)
        if isinstance(refusal, DiskFull):
            self.stalled, self._resume_at = refusal, time.monotonic() + FULL_DISK_SECONDS
        return str(refusal or f"An unexpected {type(error).__name__}; the log has the details.")


def follow(
    service: Service, job_id: int, show: Callable[[JobInfo], None] = lambda _: None
) -> JobInfo:
    """Wait for a job to end, and run it here if no other process does."""
    name = get_job(service.database, job_id).collection
    with Runner(service, service.collection(name).id if name else None) as runner:
        while (job := get_job(service.database, job_id)).state in ACTIVE:
            if runner.stalled:
                raise runner.stalled
            show(job)
            time.sleep(POLL_SECONDS / 2)
    show(job)
    return job
