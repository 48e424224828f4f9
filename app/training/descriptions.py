"""Describing an example once: a collection may have done so already, or an earlier training."""

from collections.abc import Callable
from contextlib import suppress

from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from sqlalchemy import select

from app.storage import descriptions
from app.storage.files import DataFolder, content_hash, replacing
from app.storage.opening import open_database
from app.storage.tables import images
from app.training.order import Order, Source
from models.backbones.base import Channel, Description


class Descriptions:
    """Those that no image owns cannot stay in SQL, so they are files, which may be deleted."""

    def __init__(self, order: Order) -> None:
        self._database = open_database(order.settings, DataFolder(order.settings.data))
        self._folder = order.settings.data / "training" / "descriptions"

    def of(
        self, source: Source, fingerprint: str, describe: Callable[[], Description]
    ) -> Description:
        with source.open() as file:
            hash_ = content_hash(file)
        path = self._folder / f"{fingerprint}-{hash_}"
        with suppress(OSError, SafetensorError):
            return {name: Channel(vectors) for name, vectors in load_file(path).items()}
        if indexed := self._indexed(hash_, fingerprint):
            return indexed
        description = describe()
        with replacing(path, durable=False) as draft:
            draft.write(save({name: each.vectors for name, each in description.items()}))
        return description

    def _indexed(self, hash_: str, fingerprint: str) -> Description | None:
        same = select(images.c.id).where(images.c.hash == hash_, images.c.page == 0).limit(1)
        with self._database.read() as connection:
            found = descriptions.read(connection, fingerprint, connection.scalars(same).all())
        return next(iter(found.values()), None)
