"""Showing files to a backbone. Folders and uploads both come through here."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import BinaryIO

from sqlalchemy import Connection

from app.service import Service
from app.storage import descriptions
from app.storage.descriptions import Described
from app.storage.files import Content
from models.backbones.base import Backbone
from models.errors import PictureError, SetupError
from models.pictures.decoding import decode, to_jpeg

THUMBNAIL_SIDE = 320


def describe_new(
    service: Service, backbone: Backbone, files: Mapping[Content, BinaryIO]
) -> list[Described]:
    """The outcomes for those contents that this backbone has not seen before."""
    with service.database.read() as connection:
        new = [
            content
            for content in files
            if not descriptions.lookup(connection, content, backbone.fingerprint)
        ]
    outcomes, pictures = [], {}
    for content in new:
        try:
            pictures[content] = decode(
                files[content],
                service.settings.max_pixels,
                None,
                backbone.side,
                content.page,
                backbone.medium,
            )
        except PictureError as error:
            outcomes.append(_failed(Described(content, backbone.fingerprint), error))
    results = backbone.describe(list(pictures.values()), urgent=False) if pictures else ()
    for (content, picture), result in zip(pictures.items(), results, strict=True):
        thumbnail = to_jpeg(picture.image, THUMBNAIL_SIDE)
        outcome = Described(
            content, backbone.fingerprint, {}, picture.width, picture.height, thumbnail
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
            service.data.store_thumbnail(outcome.content, outcome.thumbnail)
        descriptions.save(connection, outcome)


def _failed(outcome: Described, error: PictureError) -> Described:
    reason = str(error).replace("\0", "").encode(errors="replace").decode()[:500]
    return replace(outcome, error=reason, retry=isinstance(error, SetupError))
