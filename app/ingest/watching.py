"""Keeping a server's collections current: folder events, periodic scans and index upkeep."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from app.errors import DatabaseAway, NotFound, Overtaken, Refusal, as_refusal
from app.ingest.folders import is_hidden
from app.ingest.indexing import adapt_to_installation, request_index
from app.logs import report
from app.service import Service
from app.storage.revisions import Collection, Generation, find_generations
from index.errors import Gone
from models.errors import ModelError

TICK_SECONDS = 0.5

log = logging.getLogger("inkseek")


class Caretaker:
    def __init__(self, service: Service) -> None:
        self.problems: dict[int, str] = {}  # by collection: why it cannot be searched
        self._service = service
        self._stop = threading.Event()
        self._prepared: set[Generation] = set()
        self._watches: dict[tuple[int, Path], Watch] = {}
        self._next_scan: dict[tuple[int, Path | None], float] = {}
        self._threads = [
            threading.Thread(target=self._repeat, args=(chore,), name=chore.__name__, daemon=True)
            for chore in (self._follow_folders, self._load_models, self._keep_indexes)
        ]

    def __enter__(self) -> Self:
        for collection in self._service.collections():
            self._attempt(collection, lambda each: adapt_to_installation(self._service, each))
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(timeout=5)
        for watch in self._watches.values():
            watch.close()

    def _repeat(self, chore: Callable[[list[Collection]], None]) -> None:
        while not self._stop.is_set():
            try:
                chore(self._service.collections())
            except Exception as error:
                is_passing = isinstance(report("Upkeep failed", error), DatabaseAway)
                self._stop.wait(1 if is_passing else 10)
            self._stop.wait(TICK_SECONDS)

    def _attempt(self, collection: Collection, step: Callable[[Collection], object]) -> None:
        """One collection's trouble is reported once, and does not stop the care of the others."""
        try:
            with suppress(NotFound, Overtaken, Gone):
                step(collection)
        except Exception as error:
            if (refusal := as_refusal(error)) is None or isinstance(refusal, DatabaseAway):
                raise
            if self.problems.get(collection.id) != str(refusal):
                log.error("Collection %r: %s", collection.name, refusal)
            self.problems[collection.id] = str(refusal)

    def _load_models(self, collections: list[Collection]) -> None:
        for collection in collections:
            if collection.id not in self.problems:
                self._attempt(collection, lambda each: self._service.backbone_of(each.live).load())

        # A re-index may switch to one of these at any moment. Its job reports one that cannot load.
        with self._service.database.read() as connection:
            coming = set(find_generations(connection)) - {each.live for each in collections}
        for generation in coming - self._prepared:
            self._prepared.add(generation)
            with suppress(Refusal, ModelError):
                self._service.backbone_of(generation).load()

    def _keep_indexes(self, collections: list[Collection]) -> None:
        self._service.indexes.discard_retired()
        for collection in collections:
            self._attempt(
                collection, lambda each: self._service.indexes.of(each).maintain(at_once=False)
            )

    def _follow_folders(self, collections: list[Collection]) -> None:
        wanted = {(each.id, each.folder) for each in collections if each.folder}
        for key in set(self._watches) - wanted:
            self._watches.pop(key).close()
        for collection in collections:
            due = time.monotonic() >= self._next_scan.get((collection.id, collection.folder), 0)
            if collection.folder:
                key = collection.id, collection.folder
                # A watch dies with its folder, so each periodic scan starts a new one if need be.
                if key not in self._watches or (due and not self._watches[key].is_current):
                    if old := self._watches.get(key):
                        old.close()
                    self._watches[key] = Watch(collection.folder, self._service.data.root)
                due |= self._watches[key].take_change()
            if due:
                period = self._service.settings.scan_seconds if collection.folder else float("inf")
                self._next_scan[collection.id, collection.folder] = 0  # until the request is in
                with suppress(NotFound):
                    request_index(self._service, collection)
                self._next_scan[collection.id, collection.folder] = time.monotonic() + period


class Watch:
    """Notices that something in a folder has changed. A scan then finds out what."""

    def __init__(self, folder: Path, data: Path) -> None:
        self._folder, self._data = folder, data
        self._identity = self._identify()
        self._changed, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._listen, name="watch", daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return self._thread.is_alive() and self._identity == self._identify()

    def take_change(self) -> bool:
        if changed := self._changed.is_set():
            self._changed.clear()
        return changed

    def close(self) -> None:
        self._stop.set()
        self._thread.join(timeout=2)

    def _identify(self) -> tuple[int, int] | None:
        try:
            status = self._folder.stat()
        except OSError:
            return None
        return status.st_dev, status.st_ino

    def _listen(self) -> None:
        import watchfiles

        listening = False
        while self._identity and not self._stop.is_set():
            events = watchfiles.watch(
                self._folder,
                watch_filter=self._matters,
                step=200,
                stop_event=self._stop,
                rust_timeout=500,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
            try:
                for changes in events:
                    # The first scan may have listed the folder before the watch was in place.
                    if changes or not listening:
                        self._changed.set()
                    listening = True
            except Exception as error:  # such as a name that is not UTF-8, or too many folders
                self._changed.set()
                if not listening:
                    log.warning(
                        "%s sends no events (%s), so periodic scans follow it.", self._folder, error
                    )
                    return
                listening = False

    def _matters(self, _: object, name: str) -> bool:
        path = Path(name)
        if path.is_relative_to(self._data) and not self._folder.is_relative_to(self._data):
            return False
        inner = path.parts[len(self._folder.parts) :]
        return not any(is_hidden(os.fsencode(part)) for part in inner)
