"""What one process holds: every feature is a function that takes a `Service`."""

from typing import Self

from app.errors import Unavailable
from app.logs import report
from app.search.indexes import LiveIndexes
from app.settings import Settings
from app.storage.files import BACKBONES, DataFolder
from app.storage.opening import open_database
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
        self.database = open_database(settings, self.data)
        self.indexes = LiveIndexes(self.database, self.data, self.backbones, settings.engine)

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

    def admit(self, record: Record, regions: bool) -> Backbone:
        """The backbone for a new generation, if the engine can serve it."""
        backbone = self.backbones.get(record, regions)
        self.indexes.check_servable(record.name, backbone)
        return backbone

    def close(self) -> None:
        try:
            self.indexes.save()
        except Exception as error:  # an index is only a cache
            report("The indexes could not be saved", error)
        self.database.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
