"""Adding and replacing uploaded images. Each is searchable when the call returns."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal

from sqlalchemy import Row, insert, select, update

from app.catalog.annotations import Annotations, annotate
from app.catalog.images import ImageInfo, image_info, image_row
from app.errors import Conflict, Refusal
from app.ingest.describing import describe_new, keep
from app.service import Service
from app.storage import descriptions
from app.storage.database import batches
from app.storage.descriptions import Described
from app.storage.files import content_hash
from app.storage.revisions import Collection, Revision, revise
from app.storage.sweep import sweep
from app.storage.tables import PRESENT, Status, generations, images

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


class _Undescribed(Exception):
    """The generation switched, or a sweep took a description, since the files were read."""


def add_uploads(service: Service, name: str, uploads: Sequence[Upload]) -> list[Result]:
    """One result for each upload. A bad file or a taken name fails alone."""
    collection_id = service.collection(name).id
    results: list[Result] = []
    for batch in batches(uploads, PER_COMMIT):
        hashes = [content_hash(upload.file) for upload in batch]
        files = {hash_: upload.file for hash_, upload in zip(hashes, batch, strict=True)}
        while True:
            outcomes = _describe(service, service.collection(collection_id), files)
            try:
                results += _commit(service, collection_id, batch, hashes, outcomes)
                break
            except _Undescribed:
                continue
    return results


def replace_upload(service: Service, name: str, image_id: int, file: BinaryIO) -> ImageInfo:
    (result,) = add_uploads(service, name, [Upload("", file, target=image_id)])
    if result.refusal:
        raise result.refusal
    assert result.image
    return result.image


def _describe(
    service: Service, collection: Collection, files: dict[str, BinaryIO]
) -> list[Described]:
    """A re-index that is under way gets its descriptions too, so that it can always catch up."""
    with service.database.read() as connection:
        names = connection.scalars(
            select(generations.c.backbone).where(generations.c.collection_id == collection.id)
        ).all()
    backbones = {service.backbone_of(collection.live)}
    backbones |= {service.backbones[name] for name in names if service.backbones[name].is_loaded}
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
    service: Service,
    collection_id: int,
    uploads: list[Upload],
    hashes: list[str],
    outcomes: list[Described],
) -> list[Result]:
    results, overwritten = [], []
    with service.data.content_lock(), revise(service.database, collection_id) as revision:
        for upload, hash_ in zip(uploads, hashes, strict=True):
            described = [outcome for outcome in outcomes if outcome.hash == hash_]
            try:
                _check(revision, upload, hash_, described)
                existing = _existing(revision, upload, hash_)
            except Refusal as refusal:
                results.append(Result(upload.name, "refused", refusal=refusal))
                continue
            if existing is None or existing.uploaded:
                service.data.store_upload(hash_, upload.file)
            keep(service, revision.connection, described)
            results.append(_write(revision, upload, hash_, existing))
            overwritten += [existing.hash] if existing and existing.hash != hash_ else []
    sweep(service.database, service.data, overwritten)
    return results


def _check(revision: Revision, upload: Upload, hash_: str, described: list[Described]) -> None:
    if upload.target is None and not re.fullmatch(r"[^\x00-\x1f\ud800-\udfff]{1,512}", upload.name):
        raise Refusal("An upload needs a file name of up to 512 characters, on one line.")
    fingerprint = revision.collection.live.fingerprint
    fresh = next((outcome for outcome in described if outcome.fingerprint == fingerprint), None)
    outcome = fresh or descriptions.lookup(revision.connection, hash_, fingerprint)
    if outcome is None:
        raise _Undescribed
    if outcome.error:
        raise Refusal(outcome.error)


def _existing(revision: Revision, upload: Upload, hash_: str) -> Row[Any] | None:
    """The image that this upload repeats or may overwrite."""
    connection, collection_id = revision.connection, revision.collection.id
    ours = select(images).where(images.c.collection_id == collection_id)
    row = None
    if upload.target is not None:
        row = image_row(connection, collection_id, upload.target)
    elif upload.external_id is not None:
        row = connection.execute(ours.where(images.c.external_id == upload.external_id)).first()
    taken = f"The id {upload.external_id!r}"
    if row is None:
        taken = f"The name {upload.name!r}"
        named = connection.execute(ours.where(images.c.name == upload.name)).all()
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
            f"{taken} is taken by image {row.id}, which is another picture. Ask to replace it, or rename this one."
        )
    return row


def _write(revision: Revision, upload: Upload, hash_: str, existing: Row[Any] | None) -> Result:
    connection, collection = revision.connection, revision.collection
    columns = {"hash": hash_, "size": upload.file.seek(0, os.SEEK_END), "status": Status.PENDING}
    if upload.external_id is not None:
        columns["external_id"] = upload.external_id
    outcome: Outcome
    if existing is None:
        columns |= {"collection_id": collection.id, "name": upload.name, "uploaded": True}
        row, outcome = connection.execute(insert(images).returning(images), columns).one(), "added"
    else:
        connection.execute(update(images).where(images.c.id == existing.id), columns)
        row, outcome = existing, "unchanged" if existing.hash == hash_ else "replaced"
    if annotate(revision, row, upload.annotations) and outcome == "unchanged":
        outcome = "updated"
    descriptions.settle(revision, collection.live.fingerprint, [row.id])
    return Result(upload.name, outcome, image_info(image_row(connection, collection.id, row.id)))
