"""The backbones of one process."""

import pkgutil
import threading
from collections.abc import Mapping
from dataclasses import replace

from models.backbones.base import Backbone
from models.backbones.record import Record
from models.backbones.registry import RECORDS
from models.backbones.saved import SavedBackbones
from models.errors import ModelError, QueryError
from models.runtimes.base import RuntimeOptions
from models.runtimes.pool import Runtimes


class Backbones:
    """Makes each backbone once. That is cheap: its model loads when it is first needed."""

    def __init__(
        self,
        options: RuntimeOptions,
        saved: SavedBackbones,
        built_in: Mapping[str, Record] = RECORDS,
    ) -> None:
        self.runtimes, self.saved, self.built_in = Runtimes(options), saved, built_in
        self._trained: dict[tuple[str, str | None], Record] = {}
        self._made: dict[tuple[str, str, bool], Backbone] = {}
        self._lock = threading.RLock()

    @property
    def records(self) -> dict[str, Record]:
        """The built-in ones, then the latest version of each trained one."""
        return {name: self.record(name) for name in (*self.built_in, *self.saved.names())}

    def record(self, name: str, version: str | None = None) -> Record:
        """Of the latest version, unless one is given."""
        if not version and name in self.built_in:
            return self.built_in[name]
        if (name, version) in self._trained:
            return self._trained[name, version]
        if saved := self.saved.find(name, version):
            base = self.built_in[saved.base]
            assert base.trained
            record = pkgutil.resolve_name(base.trained)(base, saved)
            return self._trained.setdefault(
                (name, saved.version), replace(record, name=name, saved=saved)
            )
        if version:
            raise ModelError(
                f"The trained backbone {name} is not in {self.saved.root}. Restore that folder, "
                "or re-index the collection."
            )
        names = ", ".join([*self.built_in, *self.saved.names()])
        raise QueryError(f"There is no backbone {name!r}. Choose from {names}.")

    def __getitem__(self, name: str) -> Backbone:
        return self.get(self.record(name))

    def get(self, record: Record, regions: bool = False) -> Backbone:
        """With `regions`, wrapped in the stage that finds a query inside larger pictures."""
        key = record.name, record.version, regions
        with self._lock:
            if key not in self._made:
                self._made[key] = self._wrap(record) if regions else self._make(record)
            return self._made[key]

    def _make(self, record: Record) -> Backbone:
        if record.implementation is None:
            raise QueryError(
                f"{record.name} must be trained first. Run `inkseek train GALLERY [QUERIES] "
                f"--backbone {record.name} --name NAME`, then use NAME as the backbone."
            )
        backbone: Backbone = pkgutil.resolve_name(record.implementation)(record, self.runtimes)
        return backbone

    def _wrap(self, record: Record) -> Backbone:
        from models.regions.backbone import RegionsBackbone

        if not record.takes_regions:
            raise QueryError(f"{record.name} does not search for fragments. Turn regions off.")
        return RegionsBackbone(self.get(record))
