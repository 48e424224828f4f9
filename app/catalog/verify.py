"""Finding, and mending, drift between the files, SQL and the indexes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from sqlalchemy import select, update

from app.catalog.originals import thumbnail
from app.ingest.folders import display_name
from app.ingest.indexing import request_index
from app.ingest.scanning import plan_scan
from app.jobs.runner import follow
from app.service import Service
from app.storage.database import batches
from app.storage.descriptions import settle, undescribed
from app.storage.files import PARTIAL, Content, content_hash
from app.storage.revisions import Collection, revise
from app.storage.sweep import sweep
from app.storage.tables import PRESENT, Status, descriptions, images

ABANDONED_SECONDS = 3600  # a partial file younger than this may still be being written


@dataclass(frozen=True)
class Drift:
    what: str
    mend: Callable[[], object] | None = None


def find_drift(service: Service) -> Iterator[Drift]:
    """Each drift is looked for only once the last has been handled, so mending one may spare
    others.
    """
    if damage := service.database.damage():
        yield Drift(f"The database is damaged ({damage}). Restore it from a backup.")
        return
    for each in service.collections():
        for check in (_uploads, _folder, _descriptions, _thumbnails, _stored_index):
            for drift in check(service, service.collection(each.id)):
                yield Drift(f"{each.name}: {drift.what}", drift.mend)
    yield from _leftovers(service)


def _uploads(service: Service, collection: Collection) -> Iterator[Drift]:
    with service.database.read() as connection:
        uploads = select(images.c.id, images.c.name, images.c.hash, images.c.status)
        rows = connection.execute(
            uploads.where(images.c.collection_id == collection.id, images.c.uploaded)
        ).all()
    holds = cache(_holds)  # the pages of one upload share a file
    for row in rows:
        intact = holds(service.data.upload(row.hash), row.hash)
        if row.status in PRESENT and not intact:
            what = (
                f"the upload {row.name} is lost or damaged. It goes missing until it is uploaded "
                "again."
            )
            yield Drift(what, partial(_set_status, service, collection, [row.id], Status.MISSING))
        elif row.status == Status.MISSING and intact:
            yield Drift(
                f"the upload {row.name} is back.",
                partial(_set_status, service, collection, [row.id], Status.PENDING),
            )


def _holds(path: Path, hash_: str) -> bool:
    try:
        with path.open("rb") as file:
            return content_hash(file) == hash_
    except OSError:
        return False


def _folder(service: Service, collection: Collection) -> Iterator[Drift]:
    if collection.folder is None:
        return
    plan = plan_scan(service, collection, collection.folder, lambda: None)
    if plan.problem:
        yield Drift(plan.problem)
    if plan.new or plan.placed or plan.lost:
        paths = [
            *plan.new,
            *(path for path, _ in plan.placed.values()),
            *(row.path for row in plan.lost),
        ]
        what = (
            f"the folder has {len(plan.new)} new, {len(plan.placed)} changed or moved and "
            f"{len(plan.lost)} vanished pictures, such as {display_name(paths[0])}."
        )
        yield Drift(what, partial(_index, service, collection))


def _descriptions(service: Service, collection: Collection) -> Iterator[Drift]:
    with service.database.read() as connection:
        lacking = [
            row.id
            for row in connection.execute(
                undescribed(collection.live, Status.READY, Status.PENDING)
            )
        ]
    if lacking:
        yield Drift(
            f"{len(lacking)} images have no description.",
            partial(_set_status, service, collection, lacking, Status.PENDING),
        )


def _thumbnails(service: Service, collection: Collection) -> Iterator[Drift]:
    with service.database.read() as connection:
        ready = select(images).where(
            images.c.collection_id == collection.id, images.c.status == Status.READY
        )
        bare = [
            row
            for row in connection.execute(ready)
            if not service.data.thumbnail(Content(row.hash, row.page)).exists()
        ]
    if bare:
        yield Drift(
            f"{len(bare)} images have no thumbnail.",
            lambda: [thumbnail(service, row) for row in bare],
        )


def _stored_index(service: Service, collection: Collection) -> Iterator[Drift]:
    live = service.indexes.blank(collection.live)
    if flaw := live.flaw():
        yield Drift(flaw, partial(service.indexes.build, collection.live, live.backbone))


def _leftovers(service: Service) -> Iterator[Drift]:
    data = service.data
    files = [
        path
        for folder in (data.uploads, data.thumbnails, data.indexes)
        for path in folder.rglob("*")
        if path.is_file()
    ]
    with service.database.lock("content"), service.database.read() as connection:
        users = connection.execute(select(images.c.hash, images.c.uploaded)).all()
        described = set(connection.scalars(select(descriptions.c.hash)))
    whole = [path for path in files if path.suffix != PARTIAL]
    uploaded = {user.hash for user in users if user.uploaded}
    if strays := [
        path for path in whole if path.is_relative_to(data.uploads) and path.name not in uploaded
    ]:
        what = (
            f"{len(strays)} uploaded files belong to no image. Mending moves them to "
            f"{data.root / 'recovered'}."
        )
        yield Drift(what, partial(_set_aside, service, strays))
    thumbnails = {
        path: path.name.partition(".")[0] for path in whole if path.is_relative_to(data.thumbnails)
    }
    if (
        unused := {*described, *thumbnails.values()}
        - {user.hash for user in users}
        - {path.name for path in strays if path.exists()}
    ):
        yield Drift(
            f"{len(unused)} descriptions or thumbnails belong to no image.",
            partial(
                _drop,
                service,
                unused,
                [path for path, hash_ in thumbnails.items() if hash_ in unused],
            ),
        )
    old = time.time() - ABANDONED_SECONDS
    if drafts := [
        path
        for path in files
        if path.suffix == PARTIAL and path.exists() and path.stat().st_mtime < old
    ]:
        yield Drift(
            f"{len(drafts)} files were left half written.",
            partial(_drop, service, set(), drafts),
        )


def _drop(service: Service, hashes: set[str], files: list[Path]) -> None:
    sweep(service.database, service.data, hashes)
    for path in files:
        path.unlink(missing_ok=True)


def _set_aside(service: Service, strays: list[Path]) -> None:
    """After a restore, such a file may be the only copy of an upload, so it is never deleted."""
    recovered = service.data.root / "recovered"
    recovered.mkdir(mode=0o700, exist_ok=True)
    with service.database.lock("content"), service.database.read() as connection:
        for path in strays:
            if path.exists() and not connection.scalar(
                select(images.c.id).where(images.c.hash == path.name, images.c.uploaded)
            ):
                path.replace(recovered / path.name)


def _set_status(service: Service, collection: Collection, ids: list[int], status: Status) -> None:
    with revise(service.database, collection.id) as revision:
        for batch in batches(ids):
            revision.connection.execute(
                update(images).where(images.c.id.in_(batch)).values(status=status)
            )
        revision.touched.update(ids)
        settle(revision, revision.collection.live.fingerprint, ids)
    if status == Status.PENDING:
        _index(service, collection)


def _index(service: Service, collection: Collection) -> None:
    follow(service, request_index(service, collection).id)
