"""The indexes that a process searches, in whichever engine it is set to."""

from safetensors.numpy import load
from sqlalchemy import select

from app.errors import Overtaken
from app.search import in_database
from app.search.in_memory import InMemory
from app.search.live import NEVER, LiveIndex
from app.settings import Engine
from app.storage.database import Database
from app.storage.files import DataFolder
from app.storage.revisions import Collection, Generation, find_generations
from app.storage.tables import generations
from models.backbones.base import Backbone, Fits
from models.backbones.shelf import Backbones


class LiveIndexes:
    def __init__(
        self, database: Database, data: DataFolder, backbones: Backbones, engine: Engine
    ) -> None:
        self._database, self._data, self._backbones = database, data, backbones
        self._in_database = engine == "pgvector"
        self._live: dict[Generation, LiveIndex] = {}
        if self._in_database:
            in_database.install(database)

    def check_servable(self, name: str, backbone: Backbone) -> None:
        if self._in_database:
            in_database.check_servable(name, backbone)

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
        return self._new(generation, backbone)

    def build(self, generation: Generation, backbone: Backbone) -> None:
        """Make a generation's index anew from SQL, with its backbone as fitted."""
        live = self._new(generation, backbone)
        with self._database.read() as connection:
            live.rebuild(connection)
        self.adopt(live)

    def adopt(self, live: LiveIndex) -> None:
        live.maintain(at_once=True)
        self._live[live.generation] = live

    def is_loaded(self, collection: Collection) -> bool:
        return collection.live in self._live and self._live[collection.live].stamp != NEVER

    def save(self) -> None:
        self.discard_retired()
        for live in list(self._live.values()):
            live.save()

    def discard_retired(self) -> None:
        """Free the memory, files and tables of generations and fits that have been replaced."""
        held, files = list(self._live), list(self._data.indexes.glob("*.index"))
        tables = in_database.stored_tables(self._database) if self._in_database else []
        with self._database.read() as connection:
            fitted_on = {each.id: each.fitted_on for each in find_generations(connection)}

        def is_retired(generation_id: int, size: int) -> bool:
            return generation_id not in fitted_on or size < fitted_on[generation_id]

        for generation in held:
            if is_retired(generation.id, generation.fitted_on):
                self._live.pop(generation, None)
        for generation_id, size, table in tables:
            if is_retired(generation_id, size):
                table.drop()
        for path in set(files) - {self._data.index(generation_id) for generation_id in fitted_on}:
            path.unlink(missing_ok=True)

    def _new(self, generation: Generation, backbone: Backbone) -> LiveIndex:
        if self._in_database:
            return in_database.InDatabase(self._database, generation, backbone)
        return InMemory(self._database, generation, backbone, self._data.index(generation.id))
