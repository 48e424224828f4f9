"""Narrowing by folder, tag and metadata value."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, String, cast, func, select

from app.errors import Refusal
from app.storage.tables import facets, images
from index.base import Ids


@dataclass(frozen=True)
class Filter:
    """Everything that is given must hold."""

    folder: str = ""
    tags: tuple[str, ...] = ()
    values: tuple[tuple[str, str], ...] = ()  # metadata keys, with dots for nesting, and their text

    @classmethod
    def parse(cls, folder: str | None, tags: Sequence[str], pairs: Sequence[str]) -> "Filter":
        return cls(
            (folder or "").strip("/"),
            tuple(tag.strip() for tag in tags),
            tuple(map(split_pair, pairs)),
        )

    def __bool__(self) -> bool:
        return bool(self.folder or self.tags or self.values)

    def conditions(self, collection_id: int) -> list[ColumnElement[bool]]:
        """On `images`. Each implies the collection, so that the narrowest index can lead."""
        conditions: list[ColumnElement[bool]] = [
            images.c.id.in_(
                select(facets.c.image_id).where(facets.c.digest == _digest(collection_id, *facet))
            )
            for facet in (*((None, tag) for tag in self.tags), *self.values)
        ]
        if self.folder:
            # "0" follows "/", so this range holds exactly the names that begin with the folder.
            conditions += [images.c.name >= f"{self.folder}/", images.c.name < f"{self.folder}0"]
        if self.folder or not conditions:
            conditions.append(images.c.collection_id == collection_id)
        return conditions

    def ids(
        self, connection: Connection, collection_id: int, among: Sequence[int] | None = None
    ) -> Ids:
        # One string crosses from the database many times faster than as many rows.
        query = select(func.aggregate_strings(cast(images.c.id, String), " ")).where(
            *self.conditions(collection_id)
        )
        listing = connection.scalar(query if among is None else query.where(images.c.id.in_(among)))
        return np.fromstring(listing, np.int64, sep=" ") if listing else np.empty(0, np.int64)


def split_pair(pair: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not (key and equals):
        raise Refusal(f"Give metadata as key=value, not {pair!r}.")
    return key, value


def facet_digests(collection_id: int, tags: Sequence[str], metadata: dict[str, Any]) -> set[int]:
    """The digest of every filter that an image with these annotations passes."""
    return {
        _digest(collection_id, *facet)
        for facet in (*((None, tag) for tag in tags), *_leaves("", metadata))
    }


def _leaves(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(f"{key}.{name}" if key else name, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(key, item)
    else:
        yield key, value if isinstance(value, str) else json.dumps(value)
        if isinstance(value, float) and value.is_integer():
            yield key, str(int(value))


def _digest(collection_id: int, key: str | None, value: str) -> int:
    """Stored in `facets`, so changing it needs a migration. A tag has no key."""
    digest = hashlib.blake2b(json.dumps([collection_id, key, value]).encode(), digest_size=8)
    return int.from_bytes(digest.digest(), signed=True)
