"""A collection's groups of near-duplicates."""

import numpy as np
from pydantic import BaseModel

from app.catalog.images import ImageInfo, ready_images
from app.errors import Overtaken
from app.search.ranking import Ranker
from app.service import Service
from app.storage.database import batches
from app.storage.revisions import Collection
from index.base import Ids
from index.errors import Gone


class DuplicateGroups(BaseModel):
    groups: list[list[ImageInfo]]
    total: int


def duplicate_groups(service: Service, name: str, offset: int, limit: int) -> DuplicateGroups:
    """Largest first. They are worked out once for each revision."""
    collection = service.collection(name)
    live = service.indexes.of(collection)
    if live.duplicates is None or live.duplicates[0] != live.stamp:
        live.duplicates = live.stamp, _groups(_copies(service, collection))
    groups = live.duplicates[1]
    page = groups[offset : offset + limit]
    with service.database.read() as connection:
        images = ready_images(
            connection, collection.id, [member for group in page for member in group]
        )
    shown = [[images[member] for member in group if member in images] for group in page]
    return DuplicateGroups(groups=shown, total=len(groups))


def _copies(service: Service, collection: Collection) -> list[list[int]]:
    live = service.indexes.of(collection)
    backbone, index = live.backbone, live.index
    copies = []
    try:
        for batch in batches(index.close_pairs(backbone.copy_threshold)):
            pairs: Ids = np.array(batch)
            ids, rows = np.unique(pairs, return_inverse=True)
            with service.database.read() as connection:
                candidates = Ranker(connection, index, backbone).candidates(ids, np.zeros_like(ids))
                copies += pairs[backbone.are_copies(candidates, rows.reshape(-1, 2))].tolist()
    except (Overtaken, Gone):
        return _copies(service, service.collection(collection.id))
    return copies


def _groups(pairs: list[list[int]]) -> list[list[int]]:
    group_of: dict[int, list[int]] = {}
    for pair in pairs:
        small, large = sorted((group_of.setdefault(member, [member]) for member in pair), key=len)
        if small is not large:
            large += small
            group_of.update(dict.fromkeys(small, large))
    groups = {id(group): group for group in group_of.values()}.values()
    return sorted(map(sorted, groups), key=lambda group: (-len(group), group))
