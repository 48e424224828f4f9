"""Running jobs on threads of this process."""

import pkgutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from app.errors import DatabaseAway, DiskFull, as_refusal
from app.jobs.claimants import LEASE_SECONDS, Claimant
from app.jobs.leases import Lease, LeaseLost
from app.jobs.queue import ACTIVE, JobInfo, get_job
from app.logs import events, report
from app.service import Service

WORK = {  # by name, because training is slow to import
    "index": "app.ingest.indexing:run_index",
    "reindex": "app.ingest.indexing:run_reindex",
    "train": "app.training.job:run_training",
}
HELP = "app.ingest.indexing:help_with"
AT_ONCE = 4  # jobs; so that one collection's long job does not hold up the others
POLL_SECONDS = 0.1
RETRY_SECONDS = 10  # before this process takes a job again that it could not go on with


class Runner:
    """Takes free jobs, or only one collection's, for as long as it is entered."""

    def __init__(self, service: Service, collection_id: int | None = None) -> None:
        self.stalled: DiskFull | None = None
        self._service, self._collection_id = service, collection_id
        self._claimant = Claimant(service.database, service.data)
        self._running: dict[Lease, threading.Thread] = {}
        self._shunned: dict[int, float] = {}  # by job: until when
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=chore, name="jobs", daemon=True)
            for chore in ((self._tick, POLL_SECONDS), (self._renew, LEASE_SECONDS / 6))
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Unfinished jobs stay as they are, for another process to take over at once."""
        self._stop.set()
        for thread in self._threads:
            thread.join()
        for lease in self._running:
            lease.stop.set()
        for thread in self._running.values():
            thread.join(timeout=10)
        try:
            self._claimant.leave()
        except Exception as error:  # the lease then runs out by itself
            report("Jobs could not be handed back", error)

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while not self._stop.is_set():
            try:
                chore()
            except Exception as error:
                self._report("Jobs could not be taken", error)
                self._stop.wait(1)
            self._stop.wait(seconds)

    def _renew(self) -> None:
        if self._running:
            self._claimant.renew()

    def _tick(self) -> None:
        for lease in [lease for lease, thread in self._running.items() if not thread.is_alive()]:
            self._claimant.release(lease.job_id)
            del self._running[lease]
        if self._running:
            for lease in set(self._running) - set(self._claimant.holding(self._running)):
                lease.stop.set()
        if len(self._running) < AT_ONCE:
            now = time.monotonic()
            skip = {job_id for job_id, until in list(self._shunned.items()) if until > now}
            skip |= {lease.job_id for lease in self._running}
            if claimed := self._claimant.claim(skip, self._collection_id):
                thread = threading.Thread(
                    target=self._run, args=(claimed,), name="job", daemon=True
                )
                self._running[claimed] = thread
                thread.start()

    def _run(self, lease: Lease) -> None:
        about = {"job": lease.job_id, "kind": lease.kind, "leads": lease.leads}
        events.info("Job taken.", extra={"fields": about})
        reason = result = None
        try:
            work = pkgutil.resolve_name(WORK[lease.kind] if lease.leads else HELP)
            result = work(self._service, lease)
        except LeaseLost:
            return
        except Exception as error:
            reason = self._report(f"Job {lease.job_id} stopped", error)
            # It stays unfinished if the cause will pass, or may be this helper's alone.
            if isinstance(refusal := as_refusal(error), DatabaseAway):
                return
            if isinstance(refusal, DiskFull) or not lease.leads:
                self._shunned[lease.job_id] = time.monotonic() + RETRY_SECONDS
                return
        try:
            if lease.leads:
                with suppress(LeaseLost), self._service.database.write() as connection:
                    lease.finish(connection, reason, result)
                events.info("Job ended.", extra={"fields": about | {"error": reason}})
        except Exception as error:
            self._report(f"Job {lease.job_id} could not be ended", error)

    def _report(self, what: str, error: Exception) -> str:
        refusal = report(what, error)
        if isinstance(refusal, DiskFull):
            self.stalled = refusal
        return str(refusal or f"An unexpected {type(error).__name__}; the log has the details.")


def follow(
    service: Service, job_id: int, show: Callable[[JobInfo], None] = lambda _: None
) -> JobInfo:
    """Wait for a job to end, and work on it here too."""
    job = get_job(service.database, job_id)
    collection_id = service.collection(job.collection).id if job.collection else None
    with Runner(service, collection_id) as runner:
        while job.state in ACTIVE:
            if runner.stalled:
                raise runner.stalled
            show(job)
            time.sleep(POLL_SECONDS / 2)
            try:
                job = get_job(service.database, job_id)
            except Exception as error:
                if not isinstance(as_refusal(error), DatabaseAway):
                    raise
    show(job)
    return job
