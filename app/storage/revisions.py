"""Each write to a collection takes its next revision and logs the images that it touched."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from app.errors import NotFound
from app.storage.database import AnyRow, Database
from app.storage.tables import collections, generations, revisions
from index.base import Ids
from models.backbones.record import Record

KEPT = 20_000  # revisions in the log; a process further behind rebuilds its index

_GENERATION = [column for column in generations.c if column.name != "fit_arrays"]
_COLLECTIONS = select(collections, *_GENERATION[2:]).join(
    generations, generations.c.id == collections.c.generation_id
)
_BY_NAME = _COLLECTIONS.where(collections.c.name == bindparam("key"))
_BY_ID = _COLLECTIONS.where(collections.c.id == bindparam("key"))


@dataclass(frozen=True)
class Generation:
    id: int
    collection_id: int
    backbone: str
    version: str
    regions: bool
    fingerprint: str
    fit: str
    fitted_on: int


@dataclass(frozen=True)
class Collection:
    id: int
    name: str
    folder: Path | None
    live: Generation
    revision: int
    scanned: bool
    folder_problem: str | None
    skipped: dict[str, int]


class Stamp(NamedTuple):
    """A moment in one database's history of a collection."""

    revision: int
    nonce: int


@dataclass
class Revision:
    connection: Connection
    collection: Collection
    touched: set[int] = field(default_factory=set)


def find_collection(connection: Connection, key: str | int) -> Collection:
    """By name, or by id."""
    row = connection.execute(_BY_NAME if isinstance(key, str) else _BY_ID, {"key": key}).first()
    if row is None:
        raise NotFound(
            f"There is no collection {key!r}."
            if isinstance(key, str)
            else "The collection has been deleted."
        )
    return _collection(row)


def all_collections(connection: Connection) -> list[Collection]:
    return [
        _collection(row) for row in connection.execute(_COLLECTIONS.order_by(collections.c.name))
    ]


def find_generations(connection: Connection, *conditions: ColumnElement[bool]) -> list[Generation]:
    return [Generation(*row) for row in connection.execute(select(*_GENERATION).where(*conditions))]


def add_generation(
    connection: Connection, collection_id: int, record: Record, regions: bool, fingerprint: str
) -> Generation:
    row = {
        "collection_id": collection_id,
        "backbone": record.name,
        "version": record.version,
        "regions": regions,
        "fingerprint": fingerprint,
    }
    return Generation(*connection.execute(insert(generations).returning(*_GENERATION), row).one())


@contextmanager
def revise(database: Database, collection_id: int) -> Iterator[Revision]:
    with (
        database.write(alone=False) as connection,
        next_revision(connection, collection_id) as revision,
    ):
        yield revision


@contextmanager
def next_revision(connection: Connection, collection_id: int) -> Iterator[Revision]:
    # The update locks the collection's row, so revisions commit in the order of their numbers.
    bump = update(collections).values(revision=collections.c.revision + 1)
    connection.execute(bump.where(collections.c.id == collection_id))
    revision = Revision(connection, find_collection(connection, collection_id))
    yield revision
    number = revision.collection.revision
    entry = {
        "collection_id": collection_id,
        "number": number,
        "nonce": secrets.randbits(63),
        "image_ids": np.fromiter(revision.touched, "<i8").tobytes(),
    }
    connection.execute(insert(revisions), entry)
    connection.execute(
        delete(revisions).where(
            revisions.c.collection_id == collection_id, revisions.c.number <= number - KEPT
        )
    )


def latest_stamp(connection: Connection, collection_id: int) -> Stamp:
    log = select(revisions.c.number, revisions.c.nonce).where(
        revisions.c.collection_id == collection_id
    )
    row = connection.execute(log.order_by(revisions.c.number.desc()).limit(1)).first()
    if row is None:
        raise NotFound("The collection has been deleted.")
    return Stamp(*row)


def changes_since(
    connection: Connection, collection_id: int, stamp: Stamp
) -> tuple[Ids, Stamp] | None:
    """The images touched since `stamp`, or None if that moment is not in the log."""
    log = select(revisions).where(
        revisions.c.collection_id == collection_id, revisions.c.number >= stamp.revision
    )
    rows = connection.execute(log.order_by(revisions.c.number)).all()
    if not rows or Stamp(rows[0].number, rows[0].nonce) != stamp:
        return None
    ids = np.frombuffer(b"".join(row.image_ids for row in rows[1:]), "<i8")
    return np.unique(ids), Stamp(rows[-1].number, rows[-1].nonce)


def _collection(row: AnyRow) -> Collection:
    return Collection(
        row.id,
        row.name,
        Path(os.fsdecode(row.folder)) if row.folder else None,
        Generation(row.generation_id, row.id, *row[len(collections.c) :]),
        row.revision,
        row.scanned,
        row.folder_problem,
        row.skipped,
    )
