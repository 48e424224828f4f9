"""Bringing a collection's rows into line with its folder. No model runs here."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import bindparam, case, delete, insert, select, update

from app.catalog.annotations import Annotations, annotate
from app.ingest.folders import Listing, absence, display_name, list_folder, open_within, size_in
from app.ingest.pages import file_id, of_file
from app.service import Service
from app.storage.database import AnyRow, batches
from app.storage.descriptions import settle
from app.storage.files import content_hash
from app.storage.revisions import Collection, Revision, revise
from app.storage.sweep import sweep
from app.storage.tables import PRESENT, Status, collections, images, other_files
from models.pictures.formats import MEDIUM_OF, Medium, identify

Pause = Callable[[], None]  # called between steps, and raises if the scan should stop


@dataclass
class Plan:
    """How the folder differs from the rows."""

    listing: Listing
    placed: dict[int, tuple[bytes, str | None]] = field(default_factory=dict)  # file id: path, hash
    new: dict[bytes, str | None] = field(default_factory=dict)  # path: hash, if it has been read
    lost: list[AnyRow] = field(default_factory=list)
    stale_hashes: list[str] = field(default_factory=list)
    others: dict[bytes, str] = field(default_factory=dict)  # path: signature
    others_changed: bool = False
    problem: str | None = None


def scan(service: Service, collection: Collection, pause: Pause) -> None:
    if collection.folder is None:
        return
    plan = plan_scan(service, collection, collection.folder, pause)
    if plan.placed or plan.lost:
        with revise(service.database, collection.id) as revision:
            _apply_moves(revision, plan)
        sweep(service.database, service.data, plan.stale_hashes)
    for batch in batches(sorted(plan.new), 5000):
        pause()
        with revise(service.database, collection.id) as revision:
            _add(revision, plan, batch)
    _record(service, collection, plan)


def plan_scan(service: Service, collection: Collection, folder: Path, pause: Pause) -> Plan:
    columns = (
        images.c.id,
        images.c.first_id,
        images.c.path,
        images.c.signature,
        images.c.hash,
        images.c.size,
        images.c.status,
    )
    with service.database.read() as connection:
        rows = connection.execute(
            select(*columns).where(images.c.collection_id == collection.id, ~images.c.uploaded)
        ).all()
        remembered = select(other_files.c.path, other_files.c.signature).where(
            other_files.c.collection_id == collection.id
        )
        others = dict(connection.execute(remembered).all())
    listing = (
        Listing()
        if absence(folder)
        else list_folder(folder, [service.data.root, service.settings.cache], pause)
    )
    # Checked after listing, because the drive may have gone away meanwhile.
    if problem := absence(folder) or (None if listing.files else "The folder holds no files."):
        return Plan(Listing(), others=others, problem=f"{problem} Nothing was changed.")

    plan, medium = Plan(listing), service.record_of(collection.live).medium
    if listing.unreadable:
        plan.problem = (
            f"{len(listing.unreadable)} places could not be read, and were left as they were."
        )
    rows = _one_for_each_file(rows)
    at_path = {row.path: row for row in rows}
    arrivals = []
    for path, signature in listing.files.items():
        row = at_path.get(path)
        if row is None and (others.get(path) == signature or not is_of(medium, folder, path)):
            plan.others[path] = signature
        elif row is None or row.signature != signature or row.status == Status.MISSING:
            arrivals.append(path)
    plan.others_changed = plan.others != others
    unseen = tuple(listing.unreadable)
    vanished = [
        row
        for row in rows
        if row.path not in listing.files and not (row.path or b"").startswith(unseen)
    ]
    _pair_up(plan, folder, arrivals, at_path, vanished, pause)
    return plan


def _one_for_each_file(rows: Sequence[AnyRow]) -> list[AnyRow]:
    """A page stands for its file. An excluded one would not show that the file had gone missing."""
    excluded_first = sorted(rows, key=lambda row: row.status != Status.EXCLUDED)
    return list({file_id(row): row for row in excluded_first}.values())


def _pair_up(
    plan: Plan,
    folder: Path,
    arrivals: list[bytes],
    at_path: dict[bytes, AnyRow],
    vanished: list[AnyRow],
    pause: Pause,
) -> None:
    """An image follows its content to a new name. Failing that, it keeps its name."""
    changed = [at_path[path] for path in arrivals if path in at_path]
    sizes = {row.size for row in vanished + changed if row.hash}
    hashes: dict[bytes, str | None] = {}
    for path in arrivals:
        pause()
        row, signature = at_path.get(path), plan.listing.files[path]
        if row and row.signature == signature:
            hashes[path] = row.hash
        elif size_in(signature) in sizes or (row and row.status == Status.EXCLUDED):
            hashes[path] = _hash(folder, path)
        else:  # it is no known content, so it is read once, when it is described
            hashes[path] = None
        if row and row.hash and hashes[path] == row.hash:
            plan.placed[file_id(row)] = path, hashes.pop(path)

    donors = defaultdict(list)
    for row in vanished + changed:
        if row.hash and file_id(row) not in plan.placed:
            donors[row.hash].append(row)
    known_contents = set(donors)
    edited = {row.id for row in changed if hashes.get(row.path) not in known_contents}
    for path, hash_ in list(hashes.items()):
        # When a file is edited and its old content appears under a new name, that is a backup.
        choices = [row for row in donors.get(hash_, ()) if path in at_path or row.id not in edited]
        if choices:
            donor = min(choices, key=lambda row: _distance(row, path))
            donors[hash_].remove(donor)
            plan.placed[file_id(donor)] = path, hashes.pop(path)

    for path, hash_ in hashes.items():
        row = at_path.get(path)
        if row and file_id(row) not in plan.placed:
            plan.placed[file_id(row)] = path, hash_
            plan.stale_hashes.append(row.hash)
        else:
            plan.new[path] = hash_
    plan.lost = [row for row in changed if file_id(row) not in plan.placed]
    plan.lost += [
        row for row in vanished if file_id(row) not in plan.placed and row.status in PRESENT
    ]
    still_wanted = set(plan.new.values())
    plan.stale_hashes = [hash_ for hash_ in plan.stale_hashes if hash_ not in still_wanted]


def _distance(row: AnyRow, path: bytes) -> tuple[bool, bool]:
    """Among copies of one content, the likeliest to have moved kept its file name."""
    return os.path.basename(row.path or b"") != os.path.basename(path), row.status == Status.MISSING


def is_of(medium: Medium, folder: Path, path: bytes) -> bool:
    """A file that is named like a picture counts as one, so that it fails with a reason."""
    if MEDIUM_OF.get(_extension(path)) == medium:
        return True
    try:
        with open_within(folder, path) as file:
            return (format_ := identify(file)) is not None and format_.medium == medium
    except OSError:
        return False


def _extension(path: bytes) -> str:
    return display_name(os.path.splitext(path)[1]).lower()


def _hash(folder: Path, path: bytes) -> str | None:
    try:
        with open_within(folder, path) as file:
            return content_hash(file)
    except OSError:
        return None


def _file_columns(plan: Plan, path: bytes, hash_: str | None) -> dict[str, Any]:
    signature = plan.listing.files[path]
    return {
        "path": path,
        "name": display_name(path),
        "signature": signature,
        "size": size_in(signature),
        "hash": hash_,
        "error": None,
    }


def _apply_moves(revision: Revision, plan: Plan) -> None:
    connection = revision.connection
    one = update(images).where(of_file(bindparam("key")))

    def unless_excluded(status: Status) -> Any:
        return one.values(
            status=case((images.c.status == Status.EXCLUDED, images.c.status), else_=status.value)
        )

    if plan.lost:
        # A lost image keeps its path for the file's return, unless another file is there now.
        lost = [
            {"key": file_id(row), "path": None if row.path in plan.listing.files else row.path}
            for row in plan.lost
        ]
        connection.execute(unless_excluded(Status.MISSING), lost)
        ids = _pages_of(revision, map(file_id, plan.lost))
        _hand_down_annotations(revision, ids)
        revision.touched.update(ids)
    if plan.placed:
        connection.execute(
            one, [{"key": key, "path": None} for key in plan.placed]
        )  # names may swap
        placed = [{"key": key, **_file_columns(plan, *place)} for key, place in plan.placed.items()]
        # The pages of new content are counted when it is described.
        pages = case((images.c.hash == bindparam("content"), images.c.pages))
        placed = [row | {"content": row["hash"]} for row in placed]
        connection.execute(unless_excluded(Status.PENDING).values(pages=pages), placed)
        ids = _pages_of(revision, plan.placed)
        settle(revision, revision.collection.live.fingerprint, ids)
        revision.touched.update(ids)


def _pages_of(revision: Revision, file_ids: Iterable[int]) -> list[int]:
    queries = (
        select(images.c.id).where(images.c.id.in_(batch) | images.c.first_id.in_(batch))
        for batch in batches(file_ids)
    )
    return [image_id for query in queries for image_id in revision.connection.scalars(query)]


def _hand_down_annotations(revision: Revision, lost: list[int]) -> None:
    """A move by copying and then deleting can straddle two scans, and shows as a copy first."""
    for batch in batches(lost):
        for row in revision.connection.execute(select(images).where(images.c.id.in_(batch))).all():
            if row.hash and (row.tags or row.metadata):
                for twin in revision.connection.execute(
                    select(images).where(images.c.hash == row.hash, images.c.page == row.page)
                ).all():
                    is_later_copy = (
                        twin.collection_id == row.collection_id
                        and twin.id > row.id
                        and not twin.uploaded
                    )
                    if is_later_copy and not (twin.tags or twin.metadata):
                        annotate(revision, twin, Annotations(tags=row.tags, metadata=row.metadata))


def _add(revision: Revision, plan: Plan, paths: list[bytes]) -> None:
    shared = {"collection_id": revision.collection.id, "uploaded": False, "status": Status.PENDING}
    rows = [shared | _file_columns(plan, path, plan.new[path]) for path in paths]
    revision.connection.execute(insert(images), rows)


def _record(service: Service, collection: Collection, plan: Plan) -> None:
    skipped = Counter(_extension(path) or "no extension" for path in plan.others) + Counter(
        links=plan.listing.links
    )
    if (collection.scanned, collection.folder_problem, collection.skipped) == (
        True,
        plan.problem,
        skipped,
    ) and not plan.others_changed:
        return
    with service.database.write() as connection:
        outcome = {
            "scanned": True,
            "folder_problem": plan.problem,
            "skipped": dict(skipped.most_common()),
        }
        still_exists = connection.execute(
            update(collections).where(collections.c.id == collection.id), outcome
        ).rowcount
        if still_exists and plan.others_changed:
            connection.execute(
                delete(other_files).where(other_files.c.collection_id == collection.id)
            )
            rows = [
                {"collection_id": collection.id, "path": path, "signature": each}
                for path, each in plan.others.items()
            ]
            for batch in batches(rows):
                connection.execute(insert(other_files), batch)
