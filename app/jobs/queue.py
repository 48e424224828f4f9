"""Jobs as users see them: submitting, listing and cancelling."""

import time
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, delete, insert, select, update

from app.errors import Conflict, NotFound
from app.storage.database import Database
from app.storage.revisions import find_collection
from app.storage.tables import collections, generations, jobs, shares

Kind = Literal["index", "reindex", "train"]
State = Literal["queued", "running", "done", "failed", "cancelled"]
ACTIVE = ("queued", "running")
KEPT = 100  # finished jobs, for each collection and kind


class JobInfo(BaseModel):
    id: int = Field(examples=[3])
    collection: str | None = Field(description="Training has none.", examples=["default"])
    kind: Kind
    backbone: str | None = Field(description="The one that a re-index is building.")
    regions: bool | None
    state: State
    done: int = Field(examples=[120])
    total: int = Field(examples=[630])
    seconds_left: float | None
    error: str | None
    result: dict[str, Any] | None = Field(description="What training found.", examples=[None])
    created: datetime
    finished: datetime | None


_INFO = (
    select(
        jobs, collections.c.name.label("collection"), generations.c.backbone, generations.c.regions
    )
    .outerjoin_from(jobs, collections)
    .outerjoin(generations, generations.c.id == jobs.c.generation_id)
    .order_by(jobs.c.id.desc())
)


def submit(
    connection: Connection, collection_id: int, kind: Kind, generation_id: int | None = None
) -> JobInfo:
    """A job that has not started will see the latest state anyway, so it is not queued twice."""
    find_collection(connection, collection_id)
    alike = jobs.c.collection_id == collection_id, jobs.c.kind == kind
    if waiting := _select(connection, *alike, jobs.c.state == "queued"):
        return waiting[0]
    finished = select(jobs.c.id).where(*alike, jobs.c.state.not_in(ACTIVE))
    connection.execute(
        delete(jobs).where(jobs.c.id.in_(finished.order_by(jobs.c.id.desc()).offset(KEPT)))
    )
    row = {
        "collection_id": collection_id,
        "kind": kind,
        "generation_id": generation_id,
        "state": "queued",
        "created": time.time(),
    }
    return _one(connection, connection.execute(insert(jobs).returning(jobs.c.id), row).scalar_one())


def submit_training(connection: Connection, parameters: dict[str, Any]) -> JobInfo:
    row = {"kind": "train", "parameters": parameters, "state": "queued", "created": time.time()}
    return _one(connection, connection.execute(insert(jobs).returning(jobs.c.id), row).scalar_one())


def active_reindex(connection: Connection, collection_id: int) -> JobInfo | None:
    found = _select(
        connection,
        jobs.c.collection_id == collection_id,
        jobs.c.kind == "reindex",
        jobs.c.state.in_(ACTIVE),
    )
    return found[0] if found else None


def get_job(database: Database, job_id: int) -> JobInfo:
    with database.read() as connection:
        return _one(connection, job_id)


def list_jobs(
    database: Database, collection: str | None = None, active: bool = False, limit: int = 50
) -> list[JobInfo]:
    """Newest first."""
    with database.read() as connection:
        conditions = (
            [jobs.c.collection_id == find_collection(connection, collection).id]
            if collection
            else []
        )
        return _select(
            connection, *conditions, *([jobs.c.state.in_(ACTIVE)] if active else []), limit=limit
        )


def cancel_job(database: Database, job_id: int) -> JobInfo:
    with database.write() as connection:
        job = _one(connection, job_id)
        if job.state in ACTIVE:
            # One that is queued behind it would only take up the same work again.
            twins = _select(
                connection,
                collections.c.name == job.collection,
                jobs.c.collection_id.is_not(None),
                jobs.c.kind == job.kind,
                jobs.c.state == "queued",
            )
            for cancelled in {job_id, *(twin.id for twin in twins)}:
                end(connection, cancelled, "cancelled")
        elif job.state != "cancelled":
            raise Conflict(f"Job {job_id} has already ended.")
        return _one(connection, job_id)


def end(connection: Connection, job_id: int, state: State, error: str | None = None) -> None:
    """A re-index that does not succeed takes its unfinished generation with it."""
    ending = update(jobs).values(
        state=state, error=error, finished=time.time(), seconds_left=None, owner=None
    )
    generation_id = connection.scalar(
        ending.where(jobs.c.id == job_id).returning(jobs.c.generation_id)
    )
    connection.execute(delete(shares).where(shares.c.job_id == job_id))
    if state != "done":
        connection.execute(delete(generations).where(generations.c.id == generation_id))


def _one(connection: Connection, job_id: int) -> JobInfo:
    if not (found := _select(connection, jobs.c.id == job_id)):
        raise NotFound(f"There is no job {job_id}.")
    return found[0]


def _select(connection: Connection, *conditions: Any, limit: int = 1) -> list[JobInfo]:
    return [
        JobInfo.model_validate(row._asdict())
        for row in connection.execute(_INFO.where(*conditions).limit(limit))
    ]
