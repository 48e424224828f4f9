"""A generation's index in FAISS: each process has its own, and a file spares it the rebuilding."""

import logging
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from app.search.filters import Filter
from app.search.live import NEVER, LiveIndex
from app.storage.database import Database
from app.storage.files import replacing
from app.storage.revisions import Generation, Stamp, changes_since, latest_stamp
from index.base import IdSet
from index.faiss_index import FaissIndex
from index.files import read_index, write_index
from index.words import WordIndex
from models.backbones.base import Backbone, FindsFragments

FILTERS_KEPT = 8

log = logging.getLogger("inkseek")


@dataclass(frozen=True)
class Engines:
    vectors: FaissIndex
    words: WordIndex | None


class InMemory(LiveIndex):
    def __init__(
        self, database: Database, generation: Generation, backbone: Backbone, path: Path
    ) -> None:
        super().__init__(database, generation, backbone)
        self._path, self._engines = path, self._empty()
        self._lock = threading.Lock()
        self._upkeep = threading.Lock()
        self._saved, self._next_save = NEVER, 0.0
        self._filters: OrderedDict[Filter, tuple[Stamp, IdSet]] = OrderedDict()

    @property
    def index(self) -> FaissIndex:
        return self._engines.vectors

    @property
    def words(self) -> WordIndex | None:
        return self._engines.words

    def catch_up(self, revision: int) -> None:
        if self.stamp.revision >= revision:
            return
        with self._lock, self._database.read() as connection:
            if self.stamp.revision < revision:
                saved = self._read_file() if self.stamp == NEVER else None
                if not self._adopt(connection, *(saved or (self._engines, self.stamp))):
                    self.rebuild(connection)

    def rebuild(self, connection: Connection) -> None:
        stamp, engines = latest_stamp(connection, self.generation.collection_id), self._empty()
        self._load(connection, engines.vectors, engines.words, None)
        self._engines, self._saved = engines, NEVER
        self._reach(connection, stamp)

    def allowed(self, connection: Connection, filter_: Filter) -> IdSet:
        """A broad filter is slow to look up, so recent ones are kept and patched."""
        collection_id = self.generation.collection_id
        stamp, allowed = self._filters.pop(filter_, (NEVER, IdSet(np.empty(0, np.int64))))
        changes = changes_since(connection, collection_id, stamp) if stamp != NEVER else None
        if changes is None or len(changes[0]) > 2000:
            stamp, allowed = (
                latest_stamp(connection, collection_id),
                IdSet(filter_.ids(connection, collection_id)),
            )
        elif len(changes[0]):
            touched, stamp = changes
            passing = filter_.ids(connection, collection_id, touched.tolist())
            allowed = IdSet(np.concatenate([allowed.ids[~np.isin(allowed.ids, touched)], passing]))
        self._filters[filter_] = stamp, allowed
        if len(self._filters) > FILTERS_KEPT:
            self._filters.popitem(last=False)
        return allowed

    def maintain(self, at_once: bool) -> None:
        with self._upkeep:
            if self.index.is_outgrown:
                with self._lock:
                    frozen, stamp = self.index.freeze(), self.stamp
                engines = replace(self._engines, vectors=frozen.rebuilt())
                with self._lock, self._database.read() as connection:
                    if self._adopt(connection, engines, stamp):
                        self._saved = NEVER
            if at_once or time.monotonic() >= self._next_save:
                self._save()

    def save(self) -> None:
        with self._upkeep:
            self._save()

    def flaw(self) -> str | None:
        found = self._read_file()
        with self._database.read() as connection:
            is_usable = found and self._adopt(connection, *found)
            if self._agrees(connection, self.index):
                return None
        if is_usable:
            return "the index file disagrees with the database."
        return "the index file is absent, damaged or from another database."

    def _adopt(self, connection: Connection, engines: Engines, stamp: Stamp) -> bool:
        """Bring engines up to date from `stamp` and use them, if the log reaches back to it."""
        if followed := self._follow(connection, engines.vectors, engines.words, stamp):
            self._engines = engines
            self._reach(connection, followed)
        return followed is not None

    def _read_file(self) -> tuple[Engines, Stamp] | None:
        found = read_index(self._path)
        if found is None or found[1].get("made_for") != self._made_for():
            return None
        index, header, extras = found
        self._saved = Stamp(*header["at"])
        return Engines(index, WordIndex.from_arrays(extras) if extras else None), self._saved

    def _save(self) -> None:
        if self._saved == self.stamp:
            return
        started = time.monotonic()
        with self._lock:
            frozen, stamp = self.index.freeze(), self.stamp
            extras = {} if self.words is None else self.words.arrays()
        try:
            with replacing(self._path, durable=False) as file:
                write_index(file, frozen, {"made_for": self._made_for(), "at": stamp}, extras)
            self._saved = stamp
        except OSError as error:
            log.warning("The index file could not be saved, and will be rebuilt: %s", error)
        # However large the index, saving takes up a fiftieth of the time at most.
        self._next_save = started + 2 + 50 * (time.monotonic() - started)

    def _empty(self) -> Engines:
        words = WordIndex() if isinstance(self.backbone, FindsFragments) else None
        return Engines(FaissIndex(self.backbone.dimension), words)
