"""Large collections whose descriptions are derived from real ones, so that no model has to run."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sqlalchemy import insert, select

from app.catalog.collections import create_collection
from app.search.filters import facet_digests
from app.service import Service
from app.settings import Settings
from app.storage import descriptions as stored
from app.storage.database import batches
from app.storage.files import Content
from app.storage.revisions import revise
from app.storage.tables import Status, channels, descriptions, facets, images
from models.backbones.base import Channel, Description

Derive = Callable[[list[Description], int], Iterator[tuple[int, Description]]]

THUMBNAILS = 100_000  # images past these get none, to spare the disk
TAGS = {"half": 2, "tenth": 10, "rare": 1000}  # each is on one image in so many
THEME = 60  # images around each mixture


def mixtures(real: list[Description], count: int) -> Iterator[tuple[int, Description]]:
    """Themes that blend a real picture with a near and a far one, and images scattered about them.

    The scatter is made of differences between real neighbours, so it has their spectrum.
    """
    random = np.random.default_rng(0)
    vectors = np.concatenate([each["subject"].vectors[:1] for each in real]).astype(np.float32)
    near = np.argsort(-vectors @ vectors.T, axis=1)[:, 1:11]
    steps = (vectors[near] - vectors[:, None]).reshape(-1, vectors.shape[1])
    for start in range(0, count, THEME):
        base, far = random.integers(len(real), size=2)
        theme = random.dirichlet([4, 2, 1]) @ vectors[[base, random.choice(near[base]), far]]
        size = min(THEME, count - start)
        scattered = theme + 0.3 * steps[random.integers(len(steps), size=(size, 3))].sum(axis=1)
        scattered /= np.linalg.norm(scattered, axis=1, keepdims=True)
        for vector in scattered.astype("<f2"):
            yield int(base), {**real[base], "subject": Channel(vector[None])}


def fill(data: Path, source: Path, count: int, derive: Derive = mixtures) -> None:
    """Make a data folder whose default collection has `count` images, like those of `source`."""
    with Service(Settings(data=source)) as origin, origin.database.read() as connection:
        live = origin.collection("default").live
        rows = connection.execute(select(images).where(images.c.status == Status.READY)).all()
        found = stored.read(connection, live.fingerprint, [row.id for row in rows])
    with Service(Settings(data=data)) as service:
        collection = create_collection(
            service, "default", live.backbone, regions=live.regions, load=False
        )
        originals = data / "originals"
        originals.mkdir()
        for number, row in enumerate(rows):
            shutil.copy(origin.data.thumbnail(Content(row.hash, row.page)), originals / str(number))
        derived = enumerate(derive([found[row.id] for row in rows], count), start=1)
        for batch in batches(derived, 5000 if not live.regions else 500):
            tables: dict = {table: [] for table in (images, facets, descriptions, channels)}
            for key, (base, description) in batch:
                row, hash_ = rows[base], f"{key:064x}"[::-1]
                shared = {"id": key, "hash": hash_, "width": row.width, "height": row.height}
                tags = [tag for tag, every in TAGS.items() if key % every == 0]
                name = f"{row.name.partition('/')[0]}/{key}.jpg"
                own = {"name": name, "size": row.size, "tags": tags, "status": Status.READY}
                tables[images].append(
                    shared | own | {"collection_id": collection.id, "uploaded": True, "pages": 0}
                )
                tables[facets] += [
                    {"image_id": key, "digest": each}
                    for each in facet_digests(collection.id, tags, {})
                ]
                tables[descriptions].append(
                    shared | {"fingerprint": live.fingerprint, "retry": False}
                )
                tables[channels] += [
                    {"description_id": key, "name": name, **stored.channel_columns(channel)}
                    for name, channel in description.items()
                ]
                if key <= THUMBNAILS:
                    for path in (
                        service.data.thumbnail(Content(hash_)),
                        service.data.upload(hash_),
                    ):
                        path.parent.mkdir(exist_ok=True)
                        os.link(originals / str(base), path)
            with revise(service.database, collection.id) as revision:
                for table, values in tables.items():
                    if values:
                        revision.connection.execute(insert(table), values)
                revision.touched.update(key for key, _ in batch)
        service.indexes.of(service.collection("default")).maintain(at_once=True)
