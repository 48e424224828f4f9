"""Transforms that are fitted on a collection's own pictures, again each time that it doubles."""

import hashlib
from dataclasses import replace

import numpy as np
from safetensors.numpy import save
from sqlalchemy import select, update

from app.service import Service
from app.storage import descriptions
from app.storage.database import batches
from app.storage.revisions import Generation, revise
from app.storage.tables import Status, generations, images
from models.backbones.base import Fits


def refit(service: Service, generation: Generation) -> None:
    """If it is due. Searches use the former fit until the index for this one is ready."""
    backbone = service.backbone_of(generation)
    if not isinstance(backbone, Fits):
        return
    ready = select(images.c.id).where(
        images.c.collection_id == generation.collection_id, images.c.status == Status.READY
    )
    due = max(backbone.fit_from, 2 * generation.fitted_on)
    with service.database.read() as connection:
        if not connection.execute(ready.offset(due - 1).limit(1)).first():
            return
        ids = connection.scalars(ready.order_by(images.c.hash, images.c.page)).all()
        # Hashes are in no order, so the first are a fair sample, however the pictures arrived.
        sample = [
            vectors
            for batch in batches(ids[: backbone.fit_sample])
            for _, vectors in descriptions.searchable(
                connection, generation, backbone.channel, batch
            )
        ]
    if sum(map(len, sample)) < backbone.fit_from:
        return  # a re-index could not describe enough of them
    arrays = backbone.fit(np.concatenate(sample))
    packed = save({name: np.asarray(each, order="C") for name, each in arrays.items()})
    fitted = replace(generation, fit=hashlib.sha256(packed).hexdigest()[:16], fitted_on=len(ids))
    service.indexes.build(fitted, backbone.fitted(arrays))
    with revise(service.database, generation.collection_id) as revision:
        as_it_was = generations.c.id == generation.id, generations.c.fit == generation.fit
        revision.connection.execute(
            update(generations).where(*as_it_was),
            {"fit": fitted.fit, "fitted_on": fitted.fitted_on, "fit_arrays": packed},
        )
    service.indexes.discard_retired()
