"""Removing what no image uses any more."""

from collections.abc import Iterable
from itertools import starmap

from sqlalchemy import delete, select

from app.storage.database import Database, batches
from app.storage.files import Content, DataFolder
from app.storage.tables import descriptions, images


def sweep(database: Database, data: DataFolder, hashes: Iterable[str | None]) -> None:
    """Of these contents, drop the bytes, thumbnail and descriptions that nothing shares."""
    for batch in batches({hash_ for hash_ in hashes if hash_}):
        with database.lock("content"):
            with database.write() as connection:
                users = connection.execute(
                    select(images.c.hash, images.c.uploaded).where(images.c.hash.in_(batch))
                ).all()
                unused = set(batch) - {user.hash for user in users}
                dropping = delete(descriptions).where(descriptions.c.hash.in_(unused))
                dropped = connection.execute(
                    dropping.returning(descriptions.c.hash, descriptions.c.page)
                ).all()
            for content in {*map(Content, unused), *starmap(Content, dropped)}:
                data.thumbnail(content).unlink(missing_ok=True)
            for hash_ in set(batch) - {user.hash for user in users if user.uploaded}:
                data.upload(hash_).unlink(missing_ok=True)
