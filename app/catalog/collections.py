"""Creating, inspecting, pruning and deleting collections."""

import os
import re
from pathlib import Path

from pydantic import BaseModel, Field
from sqlalchemy import delete, func, insert, select, update

from app.errors import Conflict, Refusal
from app.ingest.folders import display_name
from app.service import Service
from app.storage.revisions import Collection, add_generation, find_collection, next_revision, revise
from app.storage.sweep import sweep
from app.storage.tables import Status, collections, descriptions, generations, images
from models.backbones.registry import DEFAULT

NAME = r"^\w(?:[\w. -]{0,62}[\w.-])?$"


class CollectionInfo(BaseModel):
    name: str = Field(examples=["default"])
    backbone: str = Field(examples=["siglip2"])
    regions: bool = Field(
        description="Whether it finds a query inside larger pictures.", examples=[False]
    )
    images: int = Field(description="How many can be searched.", examples=[630])
    pending: int = Field(description="How many wait to be described.")
    failed: int
    missing: int = Field(description="How many have lost their file, until they are pruned.")
    excluded: int = Field(description="How many of the folder's images have been deleted.")
    skipped: dict[str, int] = Field(
        description="The folder's other files, by type.", examples=[{".txt": 3}]
    )
    folder: str | None = Field(description="Shown to the admin only.")
    folder_problem: str | None = Field(description="Why the last scan changed nothing, or not all.")


def collection_info(service: Service, key: str | int) -> CollectionInfo:
    with service.database.read() as connection:
        collection = find_collection(connection, key)
        count = select(func.count()).where(images.c.collection_id == collection.id)
        counts = {
            status.value: connection.scalar(count.where(images.c.status == status))
            for status in Status
        }
    return CollectionInfo.model_validate(
        {
            **counts,
            "images": counts[Status.READY],
            "name": collection.name,
            "backbone": collection.live.backbone,
            "regions": collection.live.regions,
            "skipped": collection.skipped,
            "folder": collection.folder and display_name(os.fsencode(collection.folder)),
            "folder_problem": collection.folder_problem,
        }
    )


def create_collection(
    service: Service,
    name: str,
    backbone: str | None = None,
    folder: Path | None = None,
    regions: bool = False,
    load: bool = True,
) -> Collection:
    """`load` fails here, and creates nothing, if the backbone's weights cannot be had."""
    if not re.fullmatch(NAME, name):
        raise Refusal(
            "A collection's name is up to 64 letters, digits, spaces, dots, dashes and underscores."
        )
    record = service.backbones.record(backbone or DEFAULT)
    stored_folder = folder and _stored_folder(service, folder)
    made = service.admit(record, regions)
    if load:
        made.load()
    with service.database.write() as connection:
        if connection.scalar(select(collections.c.id).where(collections.c.name == name)):
            raise Conflict(f"There is already a collection {name!r}.")
        row: dict[str, object] = {
            "name": name,
            "folder": stored_folder,
            "revision": 0,
            "scanned": not folder,
            "skipped": {},
        }
        collection_id = connection.execute(
            insert(collections).returning(collections.c.id), row
        ).scalar_one()
        generation = add_generation(connection, collection_id, record, regions, made.fingerprint)
        connection.execute(
            update(collections)
            .where(collections.c.id == collection_id)
            .values(generation_id=generation.id)
        )
        with next_revision(connection, collection_id) as revision:
            return revision.collection


def set_folder(service: Service, name: str, folder: Path, moved: bool) -> Collection:
    """A second folder would make every image of the first go missing, so it needs `moved`."""
    collection = service.collection(name)
    if collection.folder == folder.resolve():
        return collection  # even if its drive is not mounted just now
    stored = _stored_folder(service, folder)
    with revise(service.database, collection.id) as revision:
        if (current := revision.collection.folder) and not moved:
            raise Conflict(
                f"Collection {name!r} already follows {display_name(os.fsencode(current))}. Name "
                "another "
                "collection (--collection), or say that the folder has moved (--moved)."
            )
        change = update(collections).values(folder=stored, scanned=False, folder_problem=None)
        revision.connection.execute(change.where(collections.c.id == collection.id))
    return service.collection(collection.id)


def delete_collection(service: Service, name: str) -> None:
    with service.database.write() as connection:
        collection = find_collection(connection, name)
        hashes = connection.scalars(
            select(images.c.hash).where(images.c.collection_id == collection.id)
        ).all()
        connection.execute(delete(collections).where(collections.c.id == collection.id))
    sweep(service.database, service.data, hashes)
    service.indexes.discard_retired()


def prune(service: Service, name: str) -> int:
    """Forget the missing images, and the descriptions of backbones that no collection uses."""
    collection_id = service.collection(name).id
    with (
        service.database.write() as connection,
        next_revision(connection, collection_id) as revision,
    ):
        missing = (
            images.c.collection_id == revision.collection.id,
            images.c.status == Status.MISSING,
        )
        gone = revision.connection.execute(
            delete(images).where(*missing).returning(images.c.id, images.c.hash)
        ).all()
        revision.touched.update(row.id for row in gone)
        unused = descriptions.c.fingerprint.not_in(select(generations.c.fingerprint))
        revision.connection.execute(delete(descriptions).where(unused))
    sweep(service.database, service.data, (row.hash for row in gone))
    return len(gone)


def _stored_folder(service: Service, folder: Path) -> bytes:
    folder, data = folder.resolve(), service.data
    shown = display_name(os.fsencode(folder))
    if not os.path.isdir(folder):
        raise Refusal(f"{shown} is not a folder.")
    if folder == data.root or any(map(folder.is_relative_to, (data.uploads, data.thumbnails))):
        raise Refusal(f"{shown} is Inkseek's own data.")
    return os.fsencode(folder)
