"""A process's indexes: caches of SQL that follow the revision log."""

import logging
import threading
import time
from collections import OrderedDict
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from safetensors.numpy import load
from sqlalchemy import Connection, func, select

from app.errors import Overtaken
from app.search.filters import Filter
from app.storage import descriptions
from app.storage.database import Database, batches
from app.storage.files import DataFolder, replacing
from app.storage.revisions import (
    Collection,
    Generation,
    Stamp,
    changes_since,
    find_generations,
    latest_stamp,
)
from app.storage.tables import Status, generations, images
from index.base import IdSet
from index.faiss_index import FaissIndex
from index.files import read_index, write_index
from index.words import WordIndex
from models.backbones.base import Backbone, FindsFragments, Fits
from models.backbones.shelf import Backbones

FILTERS_KEPT = 8
NEVER = Stamp(0, 0)

log = logging.getLogger("inkseek")


@dataclass(frozen=True)
class Engines:
    vectors: FaissIndex
    words: WordIndex | None  # only for a backbone that finds fragments


class LiveIndex:
    """One generation's index."""

    def __init__(
        self, database: Database, data: DataFolder, generation: Generation, backbone: Backbone
    ) -> None:
        self.generation = generation
        self.stamp = NEVER
        self.pending = 0  # images that await a description, as of `stamp`
        self.duplicates: tuple[Stamp, list[list[int]]] | None = None
        self._database, self.backbone, self._path = database, backbone, data.index(generation.id)
        self._word_channel = backbone.word_channel if isinstance(backbone, FindsFragments) else None
        self._engines = self._empty()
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
        """Include every write up to this revision, and any later ones."""
        if self.stamp.revision >= revision:
            return
        with self._lock, self._database.read() as connection:
            if self.stamp.revision < revision:
                saved = self.read_file() if self.stamp == NEVER else None
                engines, stamp = saved or (self._engines, self.stamp)
                if followed := self.follow(connection, engines, stamp):
                    self._adopt(connection, engines, followed)
                else:
                    self.rebuild(connection)

    def rebuild(self, connection: Connection) -> None:
        """From SQL alone, as this transaction sees it."""
        stamp, engines = latest_stamp(connection, self.generation.collection_id), self._empty()
        self._load(connection, engines, None)
        self._adopt(connection, engines, stamp)
        self._saved = NEVER

    def follow(self, connection: Connection, engines: Engines, stamp: Stamp) -> Stamp | None:
        """Apply the writes since `stamp`, unless the log does not reach back to it."""
        changes = changes_since(connection, self.generation.collection_id, stamp)
        if changes is None:
            return None
        for batch in batches(changes[0].tolist()):
            self._load(connection, engines, batch)
        return changes[1]

    def read_file(self) -> tuple[Engines, Stamp] | None:
        found = read_index(self._path)
        if found is None or found[1].get("made_for") != self._made_for():
            return None
        index, header, extras = found
        self._saved = Stamp(*header["at"])
        return Engines(index, WordIndex.from_arrays(extras) if extras else None), self._saved

    def allowed(self, connection: Connection, filter_: Filter) -> IdSet:
        """The ids that pass a filter.

        A broad one is slow to look up, so recent ones are patched.
        """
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
        """Change form if the index has outgrown this one, and save it. Searches go on meanwhile."""
        with self._upkeep:
            if self.index.is_outgrown:
                with self._lock:
                    frozen, stamp = self.index.freeze(), self.stamp
                engines = replace(self._engines, vectors=frozen.rebuilt())
                with self._lock, self._database.read() as connection:
                    if followed := self.follow(connection, engines, stamp):
                        self._adopt(connection, engines, followed)
                        self._saved = NEVER
            if at_once or time.monotonic() >= self._next_save:
                self._save()

    def save(self) -> None:
        with self._upkeep:
            self._save()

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
        return Engines(
            FaissIndex(self.backbone.dimension), WordIndex() if self._word_channel else None
        )

    def _load(self, connection: Connection, engines: Engines, ids: list[int] | None) -> None:
        """Make these images, or all, be in the engines as they are in SQL."""
        targets: list[tuple[Any, Any, Any]] = [
            (engines.vectors, self.backbone.channel, self.backbone.transform)
        ]
        if engines.words is not None:
            targets.append((engines.words, self._word_channel, np.asarray))
        for engine, channel, transform in targets:
            gone = np.array(ids or [], np.int64)
            for owners, rows in descriptions.searchable(connection, self.generation, channel, ids):
                engine.put(owners, transform(rows))
                gone = np.setdiff1d(gone, owners)
            engine.remove(gone)

    def _adopt(self, connection: Connection, engines: Engines, stamp: Stamp) -> None:
        waiting = (
            images.c.collection_id == self.generation.collection_id,
            images.c.status == Status.PENDING,
        )
        self.pending = connection.execute(select(func.count()).where(*waiting)).scalar_one()
        self._engines, self.stamp = engines, stamp

    def _made_for(self) -> dict[str, Any]:
        return {**asdict(self.generation), "transform": self.backbone.transform_key}


class LiveIndexes:
    def __init__(self, database: Database, data: DataFolder, backbones: Backbones) -> None:
        self._database, self._data, self._backbones = database, data, backbones
        self._live: dict[Generation, LiveIndex] = {}

    def of(self, collection: Collection) -> LiveIndex:
        """The live generation's index, holding every write that `collection` was read after."""
        live = self._live.get(collection.live) or self._live.setdefault(
            collection.live, self.blank(collection.live)
        )
        live.catch_up(collection.revision)
        return live

    def blank(self, generation: Generation) -> LiveIndex:
        record = self._backbones.record(generation.backbone, generation.version)
        backbone = self._backbones.get(record, generation.regions)
        if generation.fit and isinstance(backbone, Fits):
            this = generations.c.id == generation.id, generations.c.fit == generation.fit
            with self._database.read() as connection:
                packed = connection.scalar(select(generations.c.fit_arrays).where(*this))
            if packed is None:
                raise Overtaken
            backbone = backbone.fitted(load(packed))
        return LiveIndex(self._database, self._data, generation, backbone)

    def build(self, generation: Generation, backbone: Backbone) -> None:
        """Get an index ready for a fit that is about to be stored."""
        live = LiveIndex(self._database, self._data, generation, backbone)
        with self._database.read() as connection:
            live.rebuild(connection)
        live.maintain(at_once=True)
        self.adopt(live)

    def adopt(self, live: LiveIndex) -> None:
        self._live[live.generation] = live

    def is_loaded(self, collection: Collection) -> bool:
        return collection.live in self._live and self._live[collection.live].stamp != NEVER

    def save(self) -> None:
        self.discard_retired()
        for live in list(self._live.values()):
            live.save()

    def discard_retired(self) -> None:
        """Free the memory and the files of generations that no longer exist."""
        held, files = list(self._live), list(self._data.indexes.glob("*.index"))
        with self._database.read() as connection:
            existing = {each.id: each for each in find_generations(connection)}
        for generation in held:
            now = existing.get(generation.id)
            if now is None or (now != generation and now.fitted_on >= generation.fitted_on):
                self._live.pop(generation, None)
        for path in set(files) - {self._data.index(generation_id) for generation_id in existing}:
            path.unlink(missing_ok=True)
