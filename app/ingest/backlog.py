"""Describing the images that a generation still lacks: the long part of every job."""

import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from sqlalchemy import ColumnElement, Select, func, select, update

from app.catalog.originals import current_hash, open_image
from app.errors import Unavailable
from app.ingest.describing import describe_new, keep
from app.ingest.folders import absence, signature
from app.ingest.pages import page_in, spread
from app.jobs.leases import Errand
from app.service import Service
from app.storage.database import AnyRow, batches
from app.storage.descriptions import Described, settle
from app.storage.files import Content
from app.storage.revisions import Collection, Generation, revise
from app.storage.tables import PRESENT, Status, collections, images
from models.backbones.base import Backbone
from models.pictures.pages import count_pages

COMMIT_SECONDS = 0.5
CHANGING = "The file changed while it was being read."


@dataclass
class Reading:
    """What became of one image's file."""

    row: AnyRow
    columns: dict[str, Any]
    content: Content | None = None  # unless it could not be read
    pages: int = 0
    outcome: Described | None = None


def pending_under(live: Generation) -> Select[Any]:
    """The images that wait for this generation's backbone, for as long as it is the live one."""
    is_still_live = select(collections.c.id).where(collections.c.generation_id == live.id).exists()
    pending = images.c.collection_id == live.collection_id, images.c.status == Status.PENDING
    return select(images).where(*pending, is_still_live)


def describe_pending(service: Service, errand: Errand, *conditions: ColumnElement[bool]) -> None:
    """With the live backbone, and with the next one if a re-index switches it meanwhile."""
    described_for = None
    while (live := service.collection(errand.collection_id).live) != described_for:
        work_off(service, errand, service.backbone_of(live), pending_under(live).where(*conditions))
        described_for = live


def work_off(service: Service, errand: Errand, backbone: Backbone, backlog: Select[Any]) -> None:
    """Have the images that `backlog` selects described, until it selects none."""
    while waiting := _count(service, backlog):
        errand.divide(backlog, waiting)
        work_portions(service, errand, backbone, backlog)


def work_portions(
    service: Service, errand: Errand, backbone: Backbone, backlog: Select[Any]
) -> None:
    collection = service.collection(errand.collection_id)
    rows = (row for portion in errand.portions() for row in _rows(service, backlog.where(portion)))
    readings: list[Reading] = []
    due = time.monotonic() + COMMIT_SECONDS
    for batch in _read_all(service, collection, backbone, rows):
        errand.pause()
        readings += batch
        if time.monotonic() >= due:
            _commit(service, errand, readings)
            readings, due = [], time.monotonic() + COMMIT_SECONDS
    _commit(service, errand, readings)
    errand.hand_in()


def _count(service: Service, backlog: Select[Any]) -> int:
    with service.database.read() as connection:
        return connection.execute(select(func.count()).select_from(backlog.subquery())).scalar_one()


def _rows(service: Service, backlog: Select[Any]) -> Iterator[AnyRow]:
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
    service: Service, collection: Collection, backbone: Backbone, rows: Iterator[AnyRow]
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
    service: Service, collection: Collection, backbone: Backbone, rows: list[AnyRow]
) -> list[Reading]:
    readings, opened = [], []
    with ExitStack() as stack:
        for row in rows:
            try:
                file = stack.enter_context(open_image(service, collection, row))
                opened.append((_identify(row, file), file))
            except OSError as error:
                readings.append(_unreadable(collection, row, error))
        try:
            outcomes = describe_new(
                service, backbone, {each.content: file for each, file in opened if each.content}
            )
        except OSError as error:
            return readings + [_unreadable(collection, reading.row, error) for reading, _ in opened]
        by_content: dict[Content | None, Described] = {
            outcome.content: outcome for outcome in outcomes
        }
        for reading, file in opened:
            if signature(os.fstat(file.fileno())) == reading.columns["signature"]:
                readings.append(replace(reading, outcome=by_content.get(reading.content)))
            else:
                readings.append(_failed(reading.row, CHANGING))
    return readings


def _identify(row: AnyRow, file: BinaryIO) -> Reading:
    status, hash_ = os.fstat(file.fileno()), current_hash(row, file)
    if row.uploaded and hash_ != row.hash:
        raise FileNotFoundError(row.name)  # the stored bytes are not the upload's
    pages = row.pages if row.pages is not None and hash_ == row.hash else count_pages(file)
    columns = {"hash": hash_, "signature": signature(status), "size": status.st_size}
    return Reading(row, columns, Content(hash_, page_in(row.page, pages)), pages)


def _unreadable(collection: Collection, row: AnyRow, error: OSError) -> Reading:
    if not row.uploaded and collection.folder and (problem := absence(collection.folder)):
        raise Unavailable(problem)
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return Reading(row, {"status": Status.MISSING})
    return _failed(row, f"The file cannot be read: {error.strerror}.")


def _failed(row: AnyRow, reason: str) -> Reading:
    """Without a signature, the next scan tries the file again."""
    return Reading(row, {"status": Status.FAILED, "error": reason, "signature": None})


def _commit(service: Service, errand: Errand, readings: list[Reading]) -> None:
    if not readings:
        return
    with revise(service.database, errand.collection_id) as revision:
        errand.advance(revision.connection, len(readings))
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
            updating = update(images).where(*as_it_was).returning(images.c.pages)
            if (now := revision.connection.execute(updating, reading.columns).first()) is None:
                continue
            revision.touched.add(row.id)
            keep(service, revision.connection, [reading.outcome] if reading.outcome else [])
            if reading.content:
                if now.pages != reading.pages or reading.content.hash != row.hash:
                    spread(revision, row.id, reading.pages)
                read.append(row.id)
        settle(revision, revision.collection.live.fingerprint, read)
