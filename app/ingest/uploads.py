"""Adding and replacing uploaded images. Each is searchable when the call returns."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal

from sqlalchemy import insert, select, update

from app.catalog.annotations import Annotations, annotate
from app.catalog.images import ImageInfo, image_info, image_row
from app.errors import Conflict, Refusal
from app.ingest.backlog import describe_pending
from app.ingest.describing import describe_new, keep
from app.ingest.folders import signature
from app.ingest.pages import file_id, of_file, page_in, spread
from app.jobs.leases import Errand
from app.search.fitting import refit
from app.service import Service
from app.storage import descriptions
from app.storage.database import AnyRow, batches
from app.storage.descriptions import Described
from app.storage.files import Content, content_hash
from app.storage.revisions import Collection, Revision, find_generations, revise
from app.storage.sweep import sweep
from app.storage.tables import PRESENT, Status, generations, images
from models.pictures.pages import count_pages

Outcome = Literal["added", "replaced", "updated", "unchanged", "refused"]
PER_COMMIT = 32


@dataclass(frozen=True)
class Upload:
    name: str
    file: BinaryIO
    external_id: str | None = None
    annotations: Annotations = field(default_factory=Annotations)
    replace: bool = False  # whether it may overwrite the upload that has its name or external id
    target: int | None = None  # the image to overwrite, which keeps its name


@dataclass(frozen=True)
class Result:
    name: str
    outcome: Outcome
    image: ImageInfo | None = None
    refusal: Refusal | None = None


@dataclass(frozen=True)
class _Arrival:
    upload: Upload
    content: Content  # its first picture
    pages: int


class _Undescribed(Exception):
    """The generation switched, or a sweep took a description, since the files were read."""


def add_uploads(service: Service, name: str, uploads: Sequence[Upload]) -> list[Result]:
    """One result for each upload. A bad file or a taken name fails alone."""
    collection_id = service.collection(name).id
    results: list[Result] = []
    for batch in batches(uploads, PER_COMMIT):
        arrivals = [_receive(upload) for upload in batch]
        files = {arrival.content: arrival.upload.file for arrival in arrivals}
        while True:
            outcomes = _describe(service, service.collection(collection_id), files)
            try:
                results += _commit(service, collection_id, arrivals, outcomes)
                break
            except _Undescribed:
                continue
    for result in results:
        if result.image and result.image.page:
            _describe_later_pages(service, collection_id, result.image.hash)
    refit(service, service.collection(collection_id).live)
    return results


def replace_upload(service: Service, name: str, image_id: int, file: BinaryIO) -> ImageInfo:
    (result,) = add_uploads(service, name, [Upload("", file, target=image_id)])
    if result.refusal:
        raise result.refusal
    assert result.image
    return result.image


def _receive(upload: Upload) -> _Arrival:
    pages = count_pages(upload.file)
    return _Arrival(upload, Content(content_hash(upload.file), page_in(0, pages)), pages)


def _describe_later_pages(service: Service, collection_id: int, hash_: str | None) -> None:
    """If this is cut short, they are pending, and the next indexing job describes them."""
    describe_pending(service, Errand(collection_id), images.c.hash == hash_)


def _describe(
    service: Service, collection: Collection, files: dict[Content, BinaryIO]
) -> list[Described]:
    """A re-index that is under way gets its descriptions too, so that it can always catch up."""
    with service.database.read() as connection:
        ours = find_generations(connection, generations.c.collection_id == collection.id)
    others = [service.backbones.get(service.record_of(each), each.regions) for each in ours]
    backbones = {service.backbone_of(collection.live), *(each for each in others if each.is_loaded)}
    outcomes: list[Described] = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for backbone in backbones:
            parts = batches(files.items(), backbone.load())
            for future in [
                pool.submit(describe_new, service, backbone, dict(part)) for part in parts
            ]:
                outcomes += future.result()
    return outcomes


def _commit(
    service: Service, collection_id: int, arrivals: list[_Arrival], outcomes: list[Described]
) -> list[Result]:
    results, overwritten = [], []
    with service.database.lock("content"), revise(service.database, collection_id) as revision:
        for arrival in arrivals:
            upload, hash_ = arrival.upload, arrival.content.hash
            described = [outcome for outcome in outcomes if outcome.content == arrival.content]
            try:
                _check(revision, upload, arrival.content, described)
                existing = _existing(revision, upload, hash_)
            except Refusal as refusal:
                results.append(Result(upload.name, "refused", refusal=refusal))
                continue
            columns: dict[str, Any] = {"hash": hash_, "size": upload.file.seek(0, os.SEEK_END)}
            if existing is None or existing.uploaded:
                service.data.store_upload(hash_, upload.file)
                columns["signature"] = signature(service.data.upload(hash_).stat())
            keep(service, revision.connection, described)
            results.append(_write(revision, arrival, columns, existing))
            overwritten += [existing.hash] if existing and existing.hash != hash_ else []
    sweep(service.database, service.data, overwritten)
    return results


def _check(
    revision: Revision, upload: Upload, content: Content, described: list[Described]
) -> None:
    if upload.target is None and not re.fullmatch(r"[^\x00-\x1f\ud800-\udfff]{1,512}", upload.name):
        raise Refusal("An upload needs a file name of up to 512 characters, on one line.")
    fingerprint = revision.collection.live.fingerprint
    fresh = next((outcome for outcome in described if outcome.fingerprint == fingerprint), None)
    outcome = fresh or descriptions.lookup(revision.connection, content, fingerprint)
    if outcome is None:
        raise _Undescribed
    if outcome.error:
        raise Refusal(outcome.error)


def _existing(revision: Revision, upload: Upload, hash_: str) -> AnyRow | None:
    """The image that this upload repeats or may overwrite."""
    connection, collection_id = revision.connection, revision.collection.id
    ours = select(images).where(images.c.collection_id == collection_id)
    row = None
    if upload.target is not None:
        row = image_row(connection, collection_id, upload.target)
        row = connection.execute(ours.where(of_file(file_id(row))).order_by(images.c.page)).first()
    elif upload.external_id is not None:
        row = connection.execute(ours.where(images.c.external_id == upload.external_id)).first()
    taken = f"The id {upload.external_id!r}"
    if row is None:
        taken = f"The name {upload.name!r}"
        named = connection.execute(
            ours.where(images.c.name == upload.name).order_by(images.c.page)
        ).all()
        holders = [each for each in named if each.uploaded] or [
            each for each in named if each.status in PRESENT
        ]
        if not holders:
            return None
        row = holders[0]
        if upload.external_id is not None and row.external_id not in (None, upload.external_id):
            raise Conflict(f"{taken} is taken by image {row.id}, which has another external id.")
    if not row.uploaded and (row.hash != hash_ or upload.target is not None):
        raise Conflict(
            f"{row.name!r} is a file of the collection's folder, which is never written to."
        )
    if row.hash != hash_ and not upload.replace and upload.target is None:
        raise Conflict(
            f"{taken} is taken by image {row.id}, which is another picture. Ask to replace it, or "
            "rename this one."
        )
    return row


def _write(
    revision: Revision, arrival: _Arrival, columns: dict[str, Any], existing: AnyRow | None
) -> Result:
    connection, collection, upload = revision.connection, revision.collection, arrival.upload
    columns = columns | {"pages": None, "status": Status.PENDING}
    if upload.external_id is not None:
        columns["external_id"] = upload.external_id
    outcome: Outcome
    if existing is None:
        columns |= {"collection_id": collection.id, "name": upload.name, "uploaded": True}
        row, outcome = connection.execute(insert(images).returning(images), columns).one(), "added"
    else:
        connection.execute(update(images).where(images.c.id == existing.id), columns)
        row, outcome = existing, "unchanged" if existing.hash == columns["hash"] else "replaced"
    spread(revision, row.id, arrival.pages)
    pages = connection.execute(
        select(images).where(of_file(file_id(row))).order_by(images.c.page)
    ).all()
    annotated = [annotate(revision, page, upload.annotations) for page in pages]
    descriptions.settle(revision, collection.live.fingerprint, [page.id for page in pages])
    outcome = "updated" if outcome == "unchanged" and any(annotated) else outcome
    return Result(
        upload.name, outcome, image_info(image_row(connection, collection.id, pages[0].id))
    )
