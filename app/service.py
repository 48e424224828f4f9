"""What one process holds: every feature is a function that takes a `Service`."""

from typing import Self

from sqlalchemy import URL

from app.errors import Unavailable
from app.search.live import LiveIndexes
from app.settings import Settings
from app.storage.database import Database
from app.storage.files import BACKBONES, DataFolder
from app.storage.revisions import Collection, Generation, all_collections, find_collection
from models.backbones.base import Backbone
from models.backbones.record import Record
from models.backbones.saved import SavedBackbones
from models.backbones.shelf import Backbones
from models.runtimes.base import RuntimeOptions
from models.weights import Places


def open_backbones(settings: Settings, bulk: bool = False) -> Backbones:
    places = Places(settings.cache, settings.weights, settings.face_detector)
    options = RuntimeOptions(places, settings.device, settings.precision, bulk)
    return Backbones(options, SavedBackbones(settings.data / BACKBONES))


class Service:
    def __init__(self, settings: Settings, backbones: Backbones | None = None) -> None:
        self.settings = settings
        self.backbones = backbones or open_backbones(settings)
        self.data = DataFolder(settings.data)
        if settings.database_url:
            self.database = Database(settings.database_url.get_secret_value())
        else:
            if not self.data.database.exists():
                self.data.database.touch(0o600)
            self.database = Database(URL.create("sqlite", database=str(self.data.database)))
        self.database.migrate(self.data.locks / "migration")
        self.indexes = LiveIndexes(self.database, self.data, self.backbones)

    def collection(self, key: str | int) -> Collection:
        with self.database.read() as connection:
            return find_collection(connection, key)

    def collections(self) -> list[Collection]:
        with self.database.read() as connection:
            return all_collections(connection)

    def record_of(self, generation: Generation) -> Record:
        return self.backbones.record(generation.backbone, generation.version)

    def backbone_of(self, generation: Generation) -> Backbone:
        """The backbone that made this generation, and no other version of it."""
        backbone = self.backbones.get(self.record_of(generation), generation.regions)
        if backbone.fingerprint != generation.fingerprint:
            raise Unavailable(
                "The collection was described with other weights or another version of "
                f"{generation.backbone}. "
                "Restart the server or run `inkseek index` to describe it again."
            )
        return backbone

    def close(self) -> None:
        self.indexes.save()
        self.database.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
