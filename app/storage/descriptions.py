"""What each backbone saw in each content, and the status that this gives an image."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    bindparam,
    case,
    func,
    insert,
    select,
    update,
)

from app.storage.database import AnyRow, batches, upsert
from app.storage.files import Content
from app.storage.revisions import Generation, Revision
from app.storage.tables import PRESENT, Status, channels, descriptions, images
from models.backbones.base import Channel, Description


@dataclass(frozen=True)
class Described:
    """The outcome of showing one content to one backbone."""

    content: Content
    fingerprint: str
    description: Description = field(default_factory=dict)
    width: int | None = None
    height: int | None = None
    thumbnail: bytes | None = None
    error: str | None = None
    retry: bool = False


def describes_image(fingerprint: Any) -> ColumnElement[bool]:
    """The join from an image to its description."""
    return and_(
        descriptions.c.hash == images.c.hash,
        descriptions.c.page == images.c.page,
        descriptions.c.fingerprint == fingerprint,
    )


_KNOWN = select(descriptions.c.error).where(
    descriptions.c.hash == bindparam("hash"),
    descriptions.c.page == bindparam("page"),
    descriptions.c.fingerprint == bindparam("fingerprint"),
)
_CHANNELS = (
    select(
        images.c.id,
        channels.c.name,
        channels.c.dtype,
        channels.c.width,
        channels.c.vectors,
        channels.c.boxes,
    )
    .join_from(images, descriptions, describes_image(bindparam("fingerprint")))
    .join(channels)
)
_CHANNELS_BY_ID = _CHANNELS.where(images.c.id.in_(bindparam("ids", expanding=True)))
_ONE_CHANNEL_BY_ID = _CHANNELS_BY_ID.where(channels.c.name == bindparam("channel"))


def lookup(connection: Connection, content: Content, fingerprint: str) -> AnyRow | None:
    """A row with the `error`, if this content has been described."""
    return connection.execute(_KNOWN, content._asdict() | {"fingerprint": fingerprint}).first()


def save(connection: Connection, outcome: Described) -> None:
    header = outcome.content._asdict() | {
        name: getattr(outcome, name)
        for name in ("fingerprint", "width", "height", "error", "retry")
    }
    adding = upsert(connection, descriptions).on_conflict_do_nothing()
    description_id = connection.scalar(adding.returning(descriptions.c.id), header)
    rows = [
        {"description_id": description_id, "name": name, **channel_columns(channel)}
        for name, channel in outcome.description.items()
    ]
    if description_id and rows:
        connection.execute(insert(channels), rows)


def channel_columns(channel: Channel) -> dict[str, Any]:
    return {
        "dtype": channel.vectors.dtype.str,
        "width": channel.vectors.shape[1],
        "vectors": channel.vectors.tobytes(),
        "boxes": None if channel.boxes is None else channel.boxes.astype("<f4").tobytes(),
    }


def read(
    connection: Connection, fingerprint: str, ids: Sequence[int], channel: str | None = None
) -> dict[int, dict[str, Channel]]:
    """These images' descriptions, or one channel of each."""
    found: dict[int, dict[str, Channel]] = {}
    for batch in batches(ids):
        parameters = {"fingerprint": fingerprint, "ids": batch, "channel": channel}
        for image_id, name, *stored in connection.execute(
            _ONE_CHANNEL_BY_ID if channel else _CHANNELS_BY_ID, parameters
        ):
            found.setdefault(image_id, {})[name] = _channel(*stored)
    return found


def searchable(
    connection: Connection, generation: Generation, channel: str, ids: Sequence[int] | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of (an image id for each vector, the vectors) that belong in a generation's index."""
    query = (
        _ONE_CHANNEL_BY_ID
        if ids is not None
        else _CHANNELS.where(
            channels.c.name == channel, images.c.collection_id == generation.collection_id
        )
    )
    parameters = {"fingerprint": generation.fingerprint, "ids": ids, "channel": channel}
    ready = query.where(images.c.status == Status.READY)
    result = connection.execute(ready.execution_options(stream_results=ids is None), parameters)
    for rows in result.partitions(500):
        image_ids, _, dtypes, widths, blobs, _ = zip(*rows, strict=True)
        vectors = np.frombuffer(b"".join(blobs), dtypes[0]).reshape(-1, widths[0])
        counts = [len(blob) // (vectors.itemsize * widths[0]) for blob in blobs]
        yield np.repeat(image_ids, counts), vectors


def undescribed(generation: Generation, *statuses: Status) -> Select[Any]:
    """The images with these statuses that the generation's backbone has not seen."""
    return select(images).where(
        images.c.collection_id == generation.collection_id,
        images.c.status.in_(statuses),
        ~select(descriptions.c.id).where(describes_image(generation.fingerprint)).exists(),
    )


def settle(revision: Revision, fingerprint: str, ids: Iterable[int] | None = None) -> None:
    """Give present images the status that follows from their description: these, or else all."""
    status = case(
        (descriptions.c.id.is_(None) | images.c.pages.is_(None), Status.PENDING.value),
        (descriptions.c.error.is_(None), Status.READY.value),
        else_=Status.FAILED.value,
    )
    sizes = [
        func.coalesce(descriptions.c[side], images.c[side]).label(side)
        for side in ("width", "height")
    ]
    query = (
        select(images.c.id.label("key"), status.label("status"), descriptions.c.error, *sizes)
        .outerjoin_from(images, descriptions, describes_image(fingerprint))
        .where(images.c.status.in_(PRESENT), images.c.hash.is_not(None))
    )
    if ids is None:
        scopes = [and_(images.c.collection_id == revision.collection.id, images.c.status != status)]
    else:
        scopes = [images.c.id.in_(batch) for batch in batches(ids)]
    for scope in scopes:
        if rows := [row._asdict() for row in revision.connection.execute(query.where(scope))]:
            revision.connection.execute(update(images).where(images.c.id == bindparam("key")), rows)
            revision.touched.update(row["key"] for row in rows)


def _channel(dtype: str, width: int, vectors: bytes, boxes: bytes | None) -> Channel:
    return Channel(
        np.frombuffer(vectors, dtype).reshape(-1, width),
        np.frombuffer(boxes, "<f4").reshape(-1, 4) if boxes else None,
    )
