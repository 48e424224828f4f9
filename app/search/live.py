"""One generation's index, as a cache of SQL that follows the revision log."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select

from app.search.filters import Filter
from app.storage import descriptions
from app.storage.database import Database, batches
from app.storage.revisions import Generation, Stamp, changes_since
from app.storage.tables import Status, images
from index.base import IdSet, Index, parts_of
from index.words import WordIndex
from models.backbones.base import Backbone, FindsFragments

NEVER = Stamp(0, 0)
TOLERANCE = 2e-3  # of an indexed value; a few steps of half precision


class LiveIndex(ABC):
    def __init__(self, database: Database, generation: Generation, backbone: Backbone) -> None:
        self.generation, self.backbone, self._database = generation, backbone, database
        self.stamp = NEVER
        self.pending = 0  # images that await a description, as of `stamp`
        self.duplicates: tuple[Stamp, list[list[int]]] | None = None

    @property
    @abstractmethod
    def index(self) -> Index: ...

    @property
    @abstractmethod
    def words(self) -> WordIndex | None:
        """Only for a backbone that finds fragments."""

    @abstractmethod
    def catch_up(self, revision: int) -> None:
        """Include every write up to this revision, and any later ones."""

    @abstractmethod
    def rebuild(self, connection: Connection) -> None:
        """From SQL alone, as this transaction sees it."""

    @abstractmethod
    def allowed(self, connection: Connection, filter_: Filter) -> IdSet:
        """The ids that pass a filter."""

    @abstractmethod
    def maintain(self, at_once: bool) -> None:
        """Change form if the index has outgrown this one, and save it. Searches go on meanwhile."""

    @abstractmethod
    def save(self) -> None: ...

    @abstractmethod
    def flaw(self) -> str | None:
        """How the stored index departs from SQL, if it does."""

    def _follow(
        self, connection: Connection, index: Index, words: WordIndex | None, stamp: Stamp
    ) -> Stamp | None:
        """Apply the writes since `stamp`, unless the log does not reach back to it."""
        changes = changes_since(connection, self.generation.collection_id, stamp)
        if changes is None:
            return None
        for batch in batches(changes[0].tolist()):
            self._load(connection, index, words, batch)
        return changes[1]

    def _load(
        self, connection: Connection, index: Index, words: WordIndex | None, ids: list[int] | None
    ) -> None:
        """Make these images, or all, be in the engines as they are in SQL."""
        backbone = self.backbone
        targets: list[tuple[Any, Any, Any]] = [(index, backbone.channel, backbone.transform)]
        if words is not None and isinstance(backbone, FindsFragments):
            targets.append((words, backbone.word_channel, np.asarray))
        for engine, channel, transform in targets:
            gone = np.array(ids or [], np.int64)
            for owners, rows in descriptions.searchable(connection, self.generation, channel, ids):
                engine.put(owners, transform(rows))
                gone = np.setdiff1d(gone, owners)
            engine.remove(gone)

    def _agrees(self, connection: Connection, index: Index) -> bool:
        count, backbone = 0, self.backbone
        for owners, rows in descriptions.searchable(connection, self.generation, backbone.channel):
            held = index.vectors(owners, parts_of(owners))
            if np.abs(held - backbone.transform(rows)).max() > TOLERANCE:
                return False
            count += len(owners)
        return count == len(index)

    def _reach(self, connection: Connection, stamp: Stamp) -> None:
        waiting = (
            images.c.collection_id == self.generation.collection_id,
            images.c.status == Status.PENDING,
        )
        self.pending = connection.execute(select(func.count()).where(*waiting)).scalar_one()
        self.stamp = stamp

    def _made_for(self) -> dict[str, Any]:
        return {**asdict(self.generation), "transform": self.backbone.transform_key}
