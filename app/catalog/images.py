"""Reading, annotating and deleting images."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, bindparam, delete, func, select, update

from app.catalog.annotations import Annotations, annotate
from app.errors import Conflict, NotFound
from app.jobs import queue
from app.search.filters import Filter
from app.service import Service
from app.storage.database import AnyRow, batches
from app.storage.descriptions import settle
from app.storage.revisions import find_collection, revise
from app.storage.sweep import sweep
from app.storage.tables import PRESENT, Status, images


class ImageInfo(BaseModel):
    id: int = Field(examples=[17])
    name: str = Field(
        description="The path within the folder, or the upload's name.", examples=["cats/tom.png"]
    )
    page: int | None = Field(
        description="From 1, in a file that holds several pictures.", examples=[None]
    )
    external_id: str | None = Field(description="The caller's own id for an upload.")
    width: int | None = Field(examples=[640])
    height: int | None = Field(examples=[480])
    size: int = Field(description="Of the file, in bytes.", examples=[48211])
    hash: str | None = Field(description="SHA-256 of the file.")
    uploaded: bool
    status: Status
    error: str | None = Field(description="Why a failed image failed.")
    tags: list[str]
    metadata: dict[str, Any]

    @property
    def title(self) -> str:
        return f"{self.name}, page {self.page}" if self.page else self.name


class ImagePage(BaseModel):
    images: list[ImageInfo]
    total: int
    next: int | None


_INFO = select(*(images.c[name] for name in ImageInfo.model_fields))
_BY_IDS = _INFO.add_columns(images.c.collection_id).where(
    images.c.id.in_(bindparam("ids", expanding=True))
)


def image_info(row: AnyRow) -> ImageInfo:
    return ImageInfo.model_validate(row._asdict() | {"page": row.page or None})


def ready_images(
    connection: Connection, collection_id: int, ids: Sequence[int]
) -> dict[int, ImageInfo]:
    return {
        row.id: image_info(row)
        for batch in batches(ids)
        for row in connection.execute(_BY_IDS, {"ids": batch})
        if row.collection_id == collection_id and row.status == Status.READY
    }


def image_row(connection: Connection, collection_id: int, image_id: int) -> AnyRow:
    row = connection.execute(select(images).where(images.c.id == image_id)).first()
    if row is None or row.collection_id != collection_id:
        raise NotFound(f"The collection has no image {image_id}.")
    return row


def get_image(service: Service, name: str, image_id: int) -> ImageInfo:
    with service.database.read() as connection:
        return image_info(image_row(connection, find_collection(connection, name).id, image_id))


def list_images(
    service: Service,
    name: str,
    statuses: Sequence[Status] = PRESENT,
    filter_: Filter | None = None,
    after: int = 0,
    limit: int = 100,
    external_id: str | None = None,
) -> ImagePage:
    """In order of id, so that pages hold still while the collection changes."""
    with service.database.read() as connection:
        collection_id = find_collection(connection, name).id
        conditions = [
            *(filter_ or Filter()).conditions(collection_id),
            images.c.status.in_(statuses),
        ]
        if external_id is not None:
            conditions.append(images.c.external_id == external_id)
        total = connection.execute(
            select(func.count()).select_from(images).where(*conditions)
        ).scalar_one()
        rows = connection.execute(
            _INFO.where(*conditions, images.c.id > after).order_by(images.c.id).limit(limit + 1)
        ).all()
    page = [image_info(row) for row in rows[:limit]]
    return ImagePage(images=page, total=total, next=page[-1].id if len(rows) > limit else None)


def annotate_image(
    service: Service, name: str, image_id: int, annotations: Annotations
) -> ImageInfo:
    with revise(service.database, service.collection(name).id) as revision:
        annotate(
            revision, image_row(revision.connection, revision.collection.id, image_id), annotations
        )
        return image_info(image_row(revision.connection, revision.collection.id, image_id))


def delete_image(service: Service, name: str, image_id: int) -> None:
    """An upload is removed. A folder's file is never touched, so its image is excluded instead."""
    with revise(service.database, service.collection(name).id) as revision:
        row = image_row(revision.connection, revision.collection.id, image_id)
        if row.status == Status.EXCLUDED:
            raise NotFound(f"Image {image_id} has already been deleted.")
        change = delete(images) if row.uploaded else update(images).values(status=Status.EXCLUDED)
        revision.connection.execute(change.where(images.c.id == image_id))
        revision.touched.add(image_id)
    if row.uploaded:
        sweep(service.database, service.data, [row.hash])
        service.indexes.of(revision.collection)  # so that the next save blanks its vectors


def restore_image(service: Service, name: str, image_id: int) -> ImageInfo:
    """Take a folder's image back in after it was deleted."""
    with revise(service.database, service.collection(name).id) as revision:
        collection = revision.collection
        row = image_row(revision.connection, collection.id, image_id)
        if row.status != Status.EXCLUDED:
            raise Conflict(f"Image {image_id} is not excluded.")
        status = Status.PENDING if row.path else Status.MISSING
        revision.connection.execute(
            update(images).where(images.c.id == image_id).values(status=status)
        )
        settle(revision, collection.live.fingerprint, [image_id])
        queue.submit(
            revision.connection, collection.id, "index"
        )  # its file may have changed or gone
        return image_info(image_row(revision.connection, collection.id, image_id))
