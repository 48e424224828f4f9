"""`inkseek jobs`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from app.cli.options import AsJson, open_service

if TYPE_CHECKING:
    from app.jobs.queue import JobInfo
    from app.service import Service

group = typer.Typer(help="List, follow and cancel jobs.", no_args_is_help=True)

JobId = Annotated[int, Argument(metavar="ID", min=0, max=2**63 - 1)]


@group.command("list")
def list_(
    collection: Annotated[
        str | None, Option("--collection", "-c", help="Only this collection's.")
    ] = None,
    active: Annotated[
        bool, Option("--active", help="Only those that are queued or running.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the latest jobs, newest first."""
    from app.cli.output import print_records
    from app.jobs.queue import list_jobs

    with open_service() as service:
        found = list_jobs(service.database, collection, active)
    print_records(found, ("id", "collection", "kind", "state", "done", "total", "error"), as_json)


@group.command()
def follow(job_id: JobId) -> None:
    """Show a job's progress until it ends, and run it here if nothing else does."""
    from app.jobs.queue import get_job

    with open_service(bulk=True) as service:
        wait_for(service, get_job(service.database, job_id))
    print(f"Job {job_id} is done.")


@group.command()
def cancel(job_id: JobId) -> None:
    """Cancel a job. What it has described is kept."""
    from app.jobs.queue import cancel_job

    with open_service() as service:
        cancel_job(service.database, job_id)


def wait_for(service: "Service", job: "JobInfo") -> None:
    from app.cli.output import progress_bar
    from app.errors import Refusal
    from app.jobs import runner

    with progress_bar() as show:
        job = runner.follow(
            service, job.id, lambda now: show(now.collection or now.kind, now.done, now.total)
        )
    if job.state != "done":
        raise Refusal(job.error or f"Job {job.id} was cancelled.")
