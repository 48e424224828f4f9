"""Managing collections and their jobs."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi import Path as InPath
from pydantic import BaseModel, ConfigDict, Field

from app.api.context import MAX_ID, Here, Limit, Name, allowed_folder
from app.catalog import collections
from app.catalog.annotations import ONE_LINE
from app.catalog.collections import CollectionInfo
from app.ingest.indexing import request_index, request_reindex
from app.jobs import queue
from app.jobs.queue import JobInfo

router = APIRouter(prefix="/admin", tags=["Collections and jobs"])

JobId = Annotated[int, InPath(ge=0, le=MAX_ID, description="The job's id.", examples=[3])]
Folder = Annotated[
    str,
    Field(
        description="A folder on the server, under one of `INKSEEK_ROOTS`.",
        min_length=1,
        max_length=4096,
        pattern=ONE_LINE,
    ),
]


class NewCollection(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"name": "posters", "backbone": "siglip2"}]}
    )

    name: str
    backbone: str | None = Field(None, description="One of `GET /backbones`.")
    folder: Folder | None = None
    regions: bool = Field(False, description="Also find a query inside larger pictures.")


class NewFolder(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"folder": "/mnt/art", "moved": True}]}
    )

    folder: Folder
    moved: bool = Field(False, description="Confirms that the collection's folder has moved there.")


class Reindex(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"backbone": "dinov2"}]}
    )

    backbone: str | None = Field(None, description="The collection's own, if left out.")
    regions: bool | None = Field(
        None, description="Whether to find a query inside larger pictures. As it is, if left out."
    )


class Pruned(BaseModel):
    pruned: int = Field(examples=[12])


@router.post("/collections", status_code=201, summary="Create a collection")
def post_collection(body: NewCollection, here: Here) -> CollectionInfo:
    """Its folder, if it has one, is indexed in the background and followed.

    The first use of a backbone downloads and prepares it before this answers.

    curl -H "Authorization: Bearer $TOKEN" --json '{"name": "posters"}' \\
      localhost:8000/admin/collections
    """
    folder = allowed_folder(here, body.folder) if body.folder else None
    collection = collections.create_collection(
        here.service, body.name, body.backbone, folder, body.regions
    )
    if folder:
        request_index(here.service, collection)
    return collections.collection_info(here.service, collection.id)


@router.patch("/collections/{name}", summary="Set a collection's folder")
def patch_collection(name: Name, body: NewFolder, here: Here) -> CollectionInfo:
    """Give a collection its first folder, or say that its folder has moved.

    curl -H "Authorization: Bearer $TOKEN" -X PATCH \\
      --json '{"folder": "/mnt/art", "moved": true}' localhost:8000/admin/collections/default
    """
    collection = collections.set_folder(
        here.service, name, allowed_folder(here, body.folder), body.moved
    )
    request_index(here.service, collection)
    return collections.collection_info(here.service, collection.id)


@router.delete("/collections/{name}", status_code=204, summary="Delete a collection")
def delete_collection(name: Name, here: Here) -> None:
    """Its uploads, tags and metadata go with it. Its folder is not touched.

    curl -H "Authorization: Bearer $TOKEN" -X DELETE localhost:8000/admin/collections/posters
    """
    collections.delete_collection(here.service, name)


@router.post("/collections/{name}/scan", status_code=202, summary="Scan a collection's folder now")
def post_scan(name: Name, here: Here) -> JobInfo:
    """Look for new, changed and vanished files without waiting for an event or the periodic scan.

    curl -H "Authorization: Bearer $TOKEN" -X POST localhost:8000/admin/collections/default/scan
    """
    return request_index(here.service, here.service.collection(name))


@router.post("/collections/{name}/reindex", status_code=202, summary="Re-index a collection")
def post_reindex(name: Name, here: Here, body: Reindex | None = None) -> JobInfo:
    """Build the next generation in the background. The old one answers until it is complete.

    curl -H "Authorization: Bearer $TOKEN" --json '{"backbone": "dinov2"}' \\
      localhost:8000/admin/collections/default/reindex
    """
    return request_reindex(here.service, name, **(body.model_dump() if body else {}))


@router.post("/collections/{name}/prune", summary="Forget missing images")
def post_prune(name: Name, here: Here) -> Pruned:
    """Drop the images whose files have gone, with their tags and metadata.

    curl -H "Authorization: Bearer $TOKEN" -X POST localhost:8000/admin/collections/default/prune
    """
    return Pruned(pruned=collections.prune(here.service, name))


@router.get("/jobs", summary="List jobs")
def get_jobs(
    here: Here,
    collection: Annotated[str | None, Query(description="Only this collection's.")] = None,
    active: Annotated[bool, Query(description="Only those that are queued or running.")] = False,
    limit: Limit = 50,
) -> list[JobInfo]:
    """Newest first.

    curl -H "Authorization: Bearer $TOKEN" 'localhost:8000/admin/jobs?active=true'
    """
    return queue.list_jobs(here.service.database, collection, active, limit)


@router.get("/jobs/{job_id}", summary="Follow a job")
def get_job(job_id: JobId, here: Here) -> JobInfo:
    """Its state, its progress and an estimate of the time left.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/admin/jobs/3
    """
    return queue.get_job(here.service.database, job_id)


@router.post("/jobs/{job_id}/cancel", summary="Cancel a job")
def post_cancel(job_id: JobId, here: Here) -> JobInfo:
    """What it has described is kept. A cancelled re-index leaves the old generation live.

    curl -H "Authorization: Bearer $TOKEN" -X POST localhost:8000/admin/jobs/3/cancel
    """
    return queue.cancel_job(here.service.database, job_id)
