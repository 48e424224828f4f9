"""Showing files to a backbone. Folders and uploads both come through here."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import BinaryIO

from sqlalchemy import Connection

from app.service import Service
from app.storage import descriptions
from app.storage.descriptions import Described
from models.backbones.base import Backbone
from models.errors import PictureError, SetupError
from models.pictures.decoding import decode, to_jpeg

THUMBNAIL_SIDE = 320


def describe_new(
    service: Service, backbone: Backbone, files: Mapping[str, BinaryIO]
) -> list[Described]:
    """The outcomes for those contents, given by hash, that this backbone has not seen before."""
    with service.database.read() as connection:
        new = [
            hash_
            for hash_ in files
            if not descriptions.lookup(connection, hash_, backbone.fingerprint)
        ]
    outcomes, pictures = [], {}
    for hash_ in new:
        files[hash_].seek(0)
        try:
            pictures[hash_] = decode(files[hash_], service.settings.max_pixels)
        except PictureError as error:
            outcomes.append(_failed(Described(hash_, backbone.fingerprint), error))
    results = backbone.describe(list(pictures.values()), urgent=False) if pictures else ()
    for (hash_, picture), result in zip(pictures.items(), results, strict=True):
        thumbnail = to_jpeg(picture.image, THUMBNAIL_SIDE)
        outcome = Described(
            hash_, backbone.fingerprint, {}, picture.width, picture.height, thumbnail
        )
        outcomes.append(
            _failed(outcome, result)
            if isinstance(result, PictureError)
            else replace(outcome, description=result)
        )
    return outcomes


def keep(service: Service, connection: Connection, outcomes: Iterable[Described]) -> None:
    for outcome in outcomes:
        if outcome.thumbnail:
            service.data.store_thumbnail(outcome.hash, outcome.thumbnail)
        descriptions.save(connection, outcome)


def _failed(outcome: Described, error: PictureError) -> Described:
    reason = str(error).replace("\0", "").encode(errors="replace").decode()[:500]
    return replace(outcome, error=reason, retry=isinstance(error, SetupError))
