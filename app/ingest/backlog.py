"""Describing the images that a generation still lacks: the long part of every job."""

import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, Select, func, select, update

from app.catalog.originals import open_image
from app.errors import Unavailable
from app.ingest.describing import describe_new, keep
from app.ingest.folders import absence, signature
from app.jobs.leases import Lease
from app.service import Service
from app.storage.database import batches
from app.storage.descriptions import Described, settle
from app.storage.files import content_hash
from app.storage.revisions import Collection, revise
from app.storage.tables import PRESENT, Status, images
from models.backbones.base import Backbone

COMMIT_SECONDS = 0.5
CHANGING = "The file changed while it was being read."


@dataclass
class Reading:
    """What became of one image's file."""

    row: Row[Any]
    columns: dict[str, Any]
    outcome: Described | None = None


def work_off(service: Service, lease: Lease, backbone: Backbone, backlog: Select[Any]) -> None:
    """Describe the images that `backlog` selects, until it selects none."""
    while waiting := _count(service, backlog):
        lease.expect(waiting)
        collection = service.collection(lease.collection_id)
        readings: list[Reading] = []
        due = time.monotonic() + COMMIT_SECONDS
        for batch in _read_all(service, collection, backbone, _rows(service, backlog)):
            lease.pause()
            readings += batch
            if time.monotonic() >= due:
                _commit(service, lease, readings)
                readings, due = [], time.monotonic() + COMMIT_SECONDS
        _commit(service, lease, readings)


def _count(service: Service, backlog: Select[Any]) -> int:
    with service.database.read() as connection:
        return connection.execute(select(func.count()).select_from(backlog.subquery())).scalar_one()


def _rows(service: Service, backlog: Select[Any]) -> Iterator[Row[Any]]:
    """A page at a time, so that neither memory nor a transaction grows with the collection."""
    last = 0
    while True:
        with service.database.read() as connection:
            page = connection.execute(
                backlog.where(images.c.id > last).order_by(images.c.id).limit(500)
            ).all()
        if not page:
            return
        yield from page
        last = page[-1].id


def _read_all(
    service: Service, collection: Collection, backbone: Backbone, rows: Iterator[Row[Any]]
) -> Iterator[list[Reading]]:
    """Some threads read and decode while others infer, a bounded way ahead of the commits."""
    size = backbone.load()
    threads = min(32, (os.cpu_count() or 1) + 1)
    ahead: deque[Future[list[Reading]]] = deque()
    pool = ThreadPoolExecutor(threads, "describe")
    try:
        for batch in batches(rows, size):
            ahead.append(pool.submit(_read, service, collection, backbone, batch))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _read(
    service: Service, collection: Collection, backbone: Backbone, rows: list[Row[Any]]
) -> list[Reading]:
    readings, opened = [], []
    with ExitStack() as stack:
        for row in rows:
            try:
                file = stack.enter_context(open_image(service, collection, row))
                status = os.fstat(file.fileno())
                columns = {
                    "hash": content_hash(file),
                    "signature": signature(status),
                    "size": status.st_size,
                }
                if row.uploaded and columns["hash"] != row.hash:
                    raise FileNotFoundError(row.name)  # the stored bytes are not the upload's
                opened.append((Reading(row, columns), file))
            except OSError as error:
                readings.append(_unreadable(collection, row, error))
        try:
            outcomes = describe_new(
                service, backbone, {reading.columns["hash"]: file for reading, file in opened}
            )
        except OSError as error:
            return readings + [_unreadable(collection, reading.row, error) for reading, _ in opened]
        by_hash = {outcome.hash: outcome for outcome in outcomes}
        for reading, file in opened:
            if signature(os.fstat(file.fileno())) == reading.columns["signature"]:
                readings.append(
                    Reading(reading.row, reading.columns, by_hash.get(reading.columns["hash"]))
                )
            else:
                readings.append(_failed(reading.row, CHANGING))
    return readings


def _unreadable(collection: Collection, row: Row[Any], error: OSError) -> Reading:
    if not row.uploaded and collection.folder and (problem := absence(collection.folder)):
        raise Unavailable(problem)
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return Reading(row, {"status": Status.MISSING})
    return _failed(row, f"The file cannot be read: {error.strerror}.")


def _failed(row: Row[Any], reason: str) -> Reading:
    """Without a signature, the next scan tries the file again."""
    return Reading(row, {"status": Status.FAILED, "error": reason, "signature": None})


def _commit(service: Service, lease: Lease, readings: list[Reading]) -> None:
    if not readings:
        return
    with revise(service.database, lease.collection_id) as revision:
        lease.advance(revision.connection, len(readings))
        read = []
        for reading in readings:
            row = reading.row
            # The image may have been deleted, replaced or moved while its file was being read.
            as_it_was = (
                images.c.id == row.id,
                images.c.status.in_(PRESENT),
                images.c.hash.is_not_distinct_from(row.hash),
                images.c.path.is_not_distinct_from(row.path),
            )
            if revision.connection.execute(
                update(images).where(*as_it_was), reading.columns
            ).rowcount:
                revision.touched.add(row.id)
                keep(service, revision.connection, [reading.outcome] if reading.outcome else [])
                read += [row.id] if "hash" in reading.columns else []
        settle(revision, revision.collection.live.fingerprint, read)
