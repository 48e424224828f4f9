"""A file that holds several pictures has an image for each page."""

from typing import Any

from sqlalchemy import ColumnElement, delete, insert, or_, select, update

from app.catalog.annotations import Annotations, annotate
from app.storage.database import AnyRow
from app.storage.revisions import Revision
from app.storage.tables import Status, images

FILE_COLUMNS = ("collection_id", "name", "uploaded", "path", "signature", "hash", "size")


def file_id(row: AnyRow) -> int:
    """What the pages of one file have in common."""
    return int(row.first_id or row.id)


def of_file(key: Any) -> ColumnElement[bool]:
    return or_(images.c.id == key, images.c.first_id == key)


def page_in(page: int, count: int) -> int:
    """A file's first image is page 1 if the file has pages, and otherwise page 0."""
    return page if page > 1 else min(count, 1)


def spread(revision: Revision, image_id: int, count: int) -> None:
    """Give this image's file one image a page. Pages that it already had keep their ids."""
    connection = revision.connection
    model = connection.execute(select(images).where(images.c.id == image_id)).one()
    key, shared = file_id(model), {name: getattr(model, name) for name in FILE_COLUMNS}
    wanted = set(range(1, count + 1)) or {0}
    rows = connection.execute(select(images).where(of_file(key))).all()
    for row in rows:
        page, this = page_in(row.page, count), images.c.id == row.id
        if page in wanted:
            stays = row.status == Status.EXCLUDED or (row.status, row.pages, row.hash) == (
                Status.READY,
                count,
                model.hash,
            )
            status = row.status if stays else Status.PENDING
            connection.execute(
                update(images).where(this),
                shared | {"page": page, "pages": count, "status": status},
            )
            wanted.remove(page)
        elif row.uploaded:
            connection.execute(delete(images).where(this))
        else:  # its tags and metadata are kept until it is pruned
            cut_off = {"status": Status.MISSING, "path": None, "first_id": None, "hash": None}
            connection.execute(update(images).where(this), cut_off)
        revision.touched.add(row.id)
    # What was said of a file before it was known to have pages is said of them all.
    inherited = (
        Annotations(tags=model.tags, metadata=model.metadata) if len(rows) == 1 else Annotations()
    )
    for page in sorted(wanted):
        columns = shared | {"first_id": key, "page": page, "pages": count, "status": Status.PENDING}
        annotate(
            revision, connection.execute(insert(images).returning(images), columns).one(), inherited
        )
