"""The two kinds of job: bringing a collection up to date, and building its next generation."""

from typing import Any

from sqlalchemy import Select, delete, select, update

from app.errors import Conflict, Refusal
from app.ingest.backlog import describe_pending, pending_under, work_off, work_portions
from app.ingest.scanning import scan
from app.jobs import queue
from app.jobs.leases import Lease, LeaseLost
from app.jobs.queue import JobInfo
from app.search.fitting import refit
from app.service import Service
from app.storage.descriptions import describes_image, settle, undescribed
from app.storage.revisions import (
    Collection,
    Generation,
    Revision,
    add_generation,
    find_generations,
    revise,
)
from app.storage.tables import Status, collections, descriptions, generations, images
from models.backbones.record import Record
from models.errors import ModelError
from models.pictures.formats import Medium


def request_index(service: Service, collection: Collection) -> JobInfo:
    with service.database.write() as connection:
        return queue.submit(connection, collection.id, "index")


def request_reindex(
    service: Service, name: str, backbone: str | None = None, regions: bool | None = None
) -> JobInfo:
    """What is not given stays as it is."""
    collection = service.collection(name)
    record = service.backbones.record(backbone or collection.live.backbone)
    regions = collection.live.regions and record.takes_regions if regions is None else regions
    fingerprint = service.admit(record, regions).fingerprint
    if record.medium != _medium(service, collection.live, record):
        raise Refusal(
            f"{record.name} takes another kind of file than {name!r} holds. Create a collection "
            "for it."
        )
    with revise(service.database, collection.id) as revision:
        if running := queue.active_reindex(revision.connection, collection.id):
            if (running.backbone, running.regions) == (record.name, regions):
                return running
            raise Conflict(
                f"Job {running.id} is already re-indexing {name!r}. Wait for it, or cancel it."
            )
        generation = add_generation(
            revision.connection, collection.id, record, regions, fingerprint
        )
        return queue.submit(revision.connection, collection.id, "reindex", generation.id)


def adapt_to_installation(service: Service, collection: Collection) -> None:
    """Act on what may have changed since the last run: weights, limits and extras."""
    record, regions = service.record_of(collection.live), collection.live.regions
    fingerprint = service.backbones.get(record, regions).fingerprint
    if fingerprint != collection.live.fingerprint:
        # No query can be described in the old way now, so the old generation cannot bridge the gap.
        with revise(service.database, collection.id) as revision:
            if revision.collection.live == collection.live:
                generation = add_generation(
                    revision.connection, collection.id, record, regions, fingerprint
                )
                _switch(revision, generation)
    failures = (
        select(images.c.id)
        .join(descriptions, describes_image(fingerprint))
        .where(
            images.c.collection_id == collection.id,
            images.c.status == Status.FAILED,
            descriptions.c.retry,
        )
    )
    with service.database.read() as connection:
        retry = connection.scalars(failures).all()
    if retry:
        with revise(service.database, collection.id) as revision:
            revision.connection.execute(
                delete(descriptions).where(
                    descriptions.c.retry, descriptions.c.fingerprint == fingerprint
                )
            )
            settle(revision, fingerprint, retry)


def run_index(service: Service, lease: Lease) -> None:
    scan(service, service.collection(lease.collection_id), lease.pause)
    describe_pending(service, lease)
    refit(service, service.collection(lease.collection_id).live)
    if lease.done:
        service.indexes.of(service.collection(lease.collection_id)).maintain(at_once=False)
        service.indexes.discard_retired()


def run_reindex(service: Service, lease: Lease) -> None:
    generation = _being_built(service, lease)
    backbone = service.backbone_of(generation)
    backbone.load()
    live = None
    while True:
        backlog = _lacking(generation)
        work_off(service, lease, backbone, backlog)
        if live is None:
            refit(service, generation)
            generation = _being_built(service, lease)
            # Built from a moment when nothing is lacking, it gets the rest from the revision log.
            with service.database.read() as connection:
                if connection.execute(backlog.limit(1)).first():
                    continue
                live = service.indexes.blank(generation)
                live.rebuild(connection)
            service.indexes.adopt(live)
        with revise(service.database, lease.collection_id) as revision:
            if revision.connection.execute(backlog.limit(1)).first():
                continue
            lease.finish(revision.connection)
            _switch(revision, generation)
            if revision.connection.execute(
                undescribed(generation, Status.PENDING).limit(1)
            ).first():
                queue.submit(revision.connection, lease.collection_id, "index")
        service.indexes.discard_retired()
        return


def help_with(service: Service, lease: Lease) -> None:
    """Describe shares of a job that another process leads."""
    if lease.kind == "reindex":
        generation = _being_built(service, lease)
        backlog = _lacking(generation)
    else:
        generation = service.collection(lease.collection_id).live
        backlog = pending_under(generation)
    work_portions(service, lease, service.backbone_of(generation), backlog)


def _lacking(generation: Generation) -> Select[Any]:
    """What failed under the old backbone may suit the new one, unless it could not be read."""
    return undescribed(generation, Status.READY, Status.FAILED).where(
        (images.c.status == Status.READY) | images.c.signature.is_not(None)
    )


def _being_built(service: Service, lease: Lease) -> Generation:
    with service.database.read() as connection:
        found = find_generations(connection, generations.c.id == lease.generation_id)
    if not found:
        raise LeaseLost  # the job was cancelled, or the collection deleted
    return found[0]


def _medium(service: Service, generation: Generation, otherwise: Record) -> Medium:
    """A collection whose trained backbone has been lost can still be re-indexed."""
    try:
        return service.record_of(generation).medium
    except ModelError:
        return otherwise.medium


def _switch(revision: Revision, generation: Generation) -> None:
    connection, collection = revision.connection, revision.collection
    connection.execute(
        update(collections)
        .where(collections.c.id == collection.id)
        .values(generation_id=generation.id)
    )
    connection.execute(delete(generations).where(generations.c.id == collection.live.id))
    settle(revision, generation.fingerprint)
