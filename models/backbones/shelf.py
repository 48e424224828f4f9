"""The backbones of one process."""

import pkgutil
import threading
from collections.abc import Mapping

from models.backbones.base import Backbone
from models.backbones.registry import RECORDS, Record
from models.errors import QueryError
from models.runtimes.base import RuntimeOptions
from models.runtimes.pool import Runtimes


class Backbones:
    """Makes each backbone once. That is cheap: its model loads when it is first needed."""

    def __init__(self, options: RuntimeOptions, records: Mapping[str, Record] = RECORDS) -> None:
        self.records = records
        self.runtimes = Runtimes(options)
        self._made: dict[str, Backbone] = {}
        self._wrapped: dict[str, Backbone] = {}
        self._lock = threading.Lock()

    def __getitem__(self, name: str) -> Backbone:
        if name not in self.records:
            raise QueryError(
                f"There is no backbone {name!r}. Choose from {', '.join(self.records)}."
            )
        with self._lock:
            if name not in self._made:
                record = self.records[name]
                self._made[name] = pkgutil.resolve_name(record.implementation)(
                    record, self.runtimes
                )
            return self._made[name]

    def get(self, name: str, regions: bool) -> Backbone:
        """With `regions`, wrapped in the stage that finds a query inside larger pictures."""
        inner = self[name]
        if not regions:
            return inner
        from models.regions.backbone import RegionsBackbone

        with self._lock:
            if name not in self._wrapped:
                self._wrapped[name] = RegionsBackbone(inner)
            return self._wrapped[name]
