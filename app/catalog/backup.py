"""A consistent copy of what cannot be made again. The copy is itself a data folder."""

import shutil
from pathlib import Path

from app.errors import Conflict
from app.service import Service
from app.storage.copying import copy_tables
from app.storage.database import Database
from app.storage.files import PARTIAL, DataFolder
from app.storage.sqlite import Sqlite


def back_up(service: Service, target: Path) -> None:
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise Conflict(f"{target} is not empty. Give a new folder for each backup.")
    source, copy = service.data, DataFolder(target)
    shutil.copytree(source.tokens, copy.tokens, dirs_exist_ok=True)
    if source.backbones.exists():
        shutil.copytree(source.backbones, copy.backbones, ignore=shutil.ignore_patterns(".*"))
    # Most uploads are copied before the lock is taken, so that writers wait only for the rest.
    _copy_uploads(source, copy)
    draft = copy.database.with_suffix(PARTIAL)
    with service.database.lock("content"):
        _copy_database(service.database, draft, copy)
        _copy_uploads(source, copy)
    draft.replace(copy.database)


def _copy_database(database: Database, path: Path, copy: DataFolder) -> None:
    """Into SQLite, from either kind."""
    target = Sqlite(path, copy.locks)
    try:
        if isinstance(database, Sqlite):
            with database.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
        else:
            target.migrate()
            with database.read() as reading, target.write() as writing:
                copy_tables(database, reading, target, writing, lambda *_: None)
    finally:
        target.engine.dispose()


def _copy_uploads(source: DataFolder, copy: DataFolder) -> None:
    wanted = {path.name for path in source.uploads.glob("*/*") if path.suffix != PARTIAL}
    copied = {path.name for path in copy.uploads.glob("*/*")}
    for hash_ in copied - wanted:
        copy.upload(hash_).unlink()
    for hash_ in wanted - copied:
        try:
            with source.upload(hash_).open("rb") as file:
                copy.store_upload(hash_, file)
        except FileNotFoundError:
            continue  # it was deleted a moment ago
