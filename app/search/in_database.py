"""A generation's index in pgvector: the first process to find it behind brings it up to date."""

import hashlib
import threading

import numpy as np
from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from app.errors import DatabaseAway, Overtaken, Refusal, Unavailable, as_refusal
from app.search.filters import Filter
from app.search.live import LiveIndex
from app.storage.database import Database
from app.storage.revisions import Generation, Stamp, find_generations, latest_stamp
from app.storage.tables import generations, images
from index import pgvector
from index.base import FEW_ROWS, IdSet
from index.pgvector import PgvectorIndex, Selected
from models.backbones.base import Backbone, FindsFragments


def install(database: Database) -> None:
    try:
        pgvector.install(database.engine)
    except DBAPIError as error:
        if isinstance(as_refusal(error), DatabaseAway):
            raise
        raise Unavailable(
            f"pgvector could not be set up ({str(error.orig).partition(chr(10))[0]}). Install "
            "version 0.8 or later, and have a superuser run CREATE EXTENSION vector."
        ) from error


def check_servable(name: str, backbone: Backbone) -> None:
    remedy = "or set INKSEEK_ENGINE=faiss."
    if isinstance(backbone, FindsFragments):
        raise Refusal(f"pgvector cannot search for fragments. Turn regions off, {remedy}")
    if backbone.dimension > pgvector.MAX_DIMENSION:
        raise Refusal(
            f"{name} has {backbone.dimension} dimensions, and pgvector indexes at most "
            f"{pgvector.MAX_DIMENSION}. Choose another backbone, {remedy}"
        )


def stored_tables(database: Database) -> list[tuple[int, int, PgvectorIndex]]:
    """Each table, after the id of its generation and the size of its fit."""
    return [
        (int(name.split("_")[1]), int(name.split("_")[2]), PgvectorIndex(database.engine, name, 0))
        for name in pgvector.table_names(database.engine)
    ]


class InDatabase(LiveIndex):
    def __init__(self, database: Database, generation: Generation, backbone: Backbone) -> None:
        check_servable(generation.backbone, backbone)
        super().__init__(database, generation, backbone)
        digest = hashlib.sha256(repr(self._made_for()).encode()).hexdigest()[:12]
        name = f"vectors_{generation.id}_{generation.fitted_on}_{digest}"
        self._index = PgvectorIndex(database.engine, name, backbone.dimension)
        self._lock = threading.Lock()

    @property
    def index(self) -> PgvectorIndex:
        return self._index

    @property
    def words(self) -> None:
        return None

    def catch_up(self, revision: int) -> None:
        if self.stamp.revision >= revision:
            return
        with self._lock:
            if self.stamp.revision < revision:
                with self._index.changing() as index, self._database.read() as connection:
                    stamp = self._update(connection, index)
                with self._database.read() as connection:
                    self._reach(connection, stamp)

    def rebuild(self, connection: Connection) -> None:
        with self._index.changing() as index:
            stamp = self._refill(connection, index)
        self._reach(connection, stamp)

    def allowed(self, connection: Connection, filter_: Filter) -> IdSet:
        """A narrow filter is listed and searched exactly. A broad one prunes the graph's walk."""
        passing = select(images.c.id).where(*filter_.conditions(self.generation.collection_id))
        ids = np.fromiter(connection.scalars(passing.limit(FEW_ROWS + 1)), np.int64)
        return IdSet(ids) if len(ids) <= FEW_ROWS else Selected(ids[:0], passing)

    def maintain(self, at_once: bool) -> None:
        self._index.grow_graph()

    def save(self) -> None:
        """The database has it."""

    def flaw(self) -> str | None:
        with self._index.changing() as index, self._database.read() as connection:
            self._update(connection, index)
            agrees = self._agrees(connection, index)
        return None if agrees else "the pgvector table disagrees with the descriptions."

    def _update(self, connection: Connection, index: PgvectorIndex) -> Stamp:
        stored = index.stamp()
        if followed := stored and self._follow(connection, index, None, Stamp(*stored)):
            if list(followed) != stored:
                index.set_stamp(followed)
            return followed
        if self.generation not in find_generations(
            connection, generations.c.id == self.generation.id
        ):
            raise Overtaken  # its table was dropped on purpose
        return self._refill(connection, index)

    def _refill(self, connection: Connection, index: PgvectorIndex) -> Stamp:
        stamp = latest_stamp(connection, self.generation.collection_id)
        index.clear()
        self._load(connection, index, None, None)
        index.set_stamp(stamp)
        return stamp
