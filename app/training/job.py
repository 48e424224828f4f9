"""Training as a job."""

import time
from typing import Any

from app.jobs.leases import Lease
from app.service import Service
from app.training.order import Request
from app.training.run import train

REPORT_SECONDS = 0.5


def run_training(service: Service, lease: Lease) -> dict[str, Any]:
    """The job counts the steps of all the stages so far, so its total grows as each one starts."""
    stages: dict[str, tuple[int, int]] = {}
    due = 0.0

    def progress(what: str, done: int, total: int) -> None:
        nonlocal due
        stages[what] = done, total
        lease.pause()
        if time.monotonic() >= due:
            lease.report(*map(sum, zip(*stages.values(), strict=True)))
            due = time.monotonic() + REPORT_SECONDS

    trained = train(service, Request(**lease.parameters), progress, polite=True)
    steps = sum(done for done, _ in stages.values())
    lease.report(steps, steps)
    return trained.model_dump()
