"""An image's file and its renditions."""

import os
from typing import BinaryIO

from sqlalchemy import select

from app.errors import NotFound
from app.ingest.describing import THUMBNAIL_SIDE
from app.ingest.folders import open_within, signature
from app.service import Service
from app.storage.database import AnyRow
from app.storage.files import Content, content_hash
from app.storage.revisions import Collection
from app.storage.tables import PRESENT, images
from models.pictures.decoding import decode, to_jpeg

PREVIEW_SIDE = 1600  # px; a preview has at least the area of this square, however long it is
JPEG_MAX_SIDE = 65_000


def visible_image(service: Service, image_id: int) -> AnyRow:
    with service.database.read() as connection:
        row = connection.execute(select(images).where(images.c.id == image_id)).first()
    if row is None or row.status not in PRESENT:
        raise NotFound(f"There is no image {image_id}.")
    return row


def open_image(service: Service, collection: Collection, row: AnyRow) -> BinaryIO:
    if row.uploaded:
        return service.data.upload(row.hash).open("rb")
    if collection.folder is None or row.path is None:
        raise FileNotFoundError(row.name)
    return open_within(collection.folder, row.path)


def current_hash(row: AnyRow, file: BinaryIO) -> str:
    """Without reading the file if it is as it was, which a long comic would be once a page."""
    unchanged = row.hash and row.signature == signature(os.fstat(file.fileno()))
    return row.hash if unchanged else content_hash(file)


def original(service: Service, row: AnyRow) -> BinaryIO:
    try:
        return open_image(service, service.collection(row.collection_id), row)
    except OSError:
        raise NotFound(f"The file of image {row.id} cannot be read just now.") from None


def preview(service: Service, file: BinaryIO, page: int) -> bytes:
    picture = decode(file, service.settings.max_pixels, side=PREVIEW_SIDE, page=page)
    return to_jpeg(picture.image, JPEG_MAX_SIDE)


def thumbnail(service: Service, row: AnyRow) -> bytes:
    """Thumbnails are a cache: one that is absent, or that a crash cut short, is made again."""
    content = Content(row.hash, row.page)
    path = service.data.thumbnail(content) if row.hash else None
    if path and path.exists() and (jpeg := path.read_bytes()).endswith(b"\xff\xd9"):
        return jpeg
    with original(service, row) as file:
        jpeg = to_jpeg(
            decode(file, service.settings.max_pixels, page=row.page).image, THUMBNAIL_SIDE
        )
        if current_hash(row, file) == row.hash:
            service.data.store_thumbnail(content, jpeg)
    return jpeg
