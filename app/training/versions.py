"""Looking after a trained backbone's versions. None is removed while a collection uses it."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from app.errors import Conflict, NotFound
from app.service import Service
from app.storage.revisions import Generation, find_generations
from app.storage.tables import generations
from models.backbones.saved import Saved
from models.weights import SavedWeights


def latest(service: Service, name: str) -> Saved:
    if (saved := service.backbones.saved.find(name)) is None:
        raise NotFound(f"There is no trained backbone {name!r}.")
    return saved


def report(service: Service, name: str) -> bytes:
    try:
        return latest(service, name).report.read_bytes()
    except FileNotFoundError:
        raise NotFound(f"The report of {name} has been removed.") from None


def checkpoints(service: Service, name: str) -> Path:
    return service.data.root / "training" / "checkpoints" / name


@contextmanager
def alone(service: Service, name: str) -> Iterator[None]:
    lock = FileLock(service.data.locks / f"train-{name}", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise Conflict(f"{name} is being trained already. Wait for that to end.") from None
    try:
        yield
    finally:
        lock.release()


def retire_old(service: Service, name: str) -> list[str]:
    """Gives the collections that still use an earlier version."""
    users, version = _users(service, name), latest(service, name).version
    _drop_compiled(
        service, name, service.backbones.saved.drop_versions(name, {each.version for each in users})
    )
    return _names(service, (each for each in users if each.version != version))


def delete(service: Service, name: str) -> None:
    latest(service, name)
    with alone(service, name):
        if users := _names(service, _users(service, name)):
            raise Conflict(f"{name} is used by {', '.join(map(repr, users))}. Re-index first.")
        _drop_compiled(service, name, service.backbones.saved.delete(name))
        shutil.rmtree(checkpoints(service, name), ignore_errors=True)


def _users(service: Service, name: str) -> list[Generation]:
    with service.database.read() as connection:
        return find_generations(connection, generations.c.backbone == name)


def _names(service: Service, users: Iterable[Generation]) -> list[str]:
    ids = {each.collection_id for each in users}
    return [each.name for each in service.collections() if each.id in ids]


def _drop_compiled(service: Service, name: str, dropped: Iterable[str]) -> None:
    for version in dropped:
        service.backbones.runtimes.forget(SavedWeights.of(name, version, Path()))
