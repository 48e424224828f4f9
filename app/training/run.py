"""Training a named backbone from folders. The command and the job both come through here."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args

from filelock import FileLock, Timeout

from app.errors import Conflict, Refusal
from app.evaluation import files_of, label_of
from app.ingest.folders import display_name, list_folder
from app.service import Service
from app.storage.revisions import find_generations
from app.storage.tables import generations
from app.training.order import Order, Request, Source, Trained
from app.training.process import carry_out
from models.backbones.saved import NAME
from models.backbones.shelf import Backbones
from models.pictures.formats import Medium
from models.training.base import Progress
from models.training.measures import Labelled
from models.training.records import check_options

MAX_FILES = 50_000


def check(backbones: Backbones, request: Request) -> None:
    """All that can be refused without reading a file."""
    if not re.fullmatch(NAME, request.name):
        raise Refusal(
            "A backbone's name is up to 64 lower-case letters, digits, dots, dashes and "
            "underscores, and starts with a letter or a digit."
        )
    if request.name in backbones.built_in:
        raise Refusal(f"{request.name} is a built-in backbone. Choose another name.")
    base = backbones.record(request.backbone)
    if base.saved:
        raise Refusal(f"{base.name} is already trained. Start again from {base.saved.base}.")
    if base.trainer is None:
        names = ", ".join(name for name, each in backbones.built_in.items() if each.trainer)
        raise Refusal(f"{base.name} cannot be trained. Choose from {names}.")
    check_options(base, request.options)
    for folder in (request.gallery, request.queries):
        if folder is not None and not Path(folder).is_dir():
            raise Refusal(f"{folder} is not a folder.")


def train(service: Service, request: Request, progress: Progress, polite: bool = False) -> Trained:
    """Asked again for the same, with the same files, it resumes where it was interrupted."""
    check(service.backbones, request)
    folders = [Path(each).resolve() for each in (request.gallery, request.queries) if each]
    medium, sources = _sources(folders)
    with _alone(service, request.name):
        order = Order(
            request,
            sources,
            medium,
            service.settings,
            service.database.engine.url.render_as_string(hide_password=False),
            replace(service.backbones.runtimes.options, bulk=True),
            _scratch(service, request, folders),
            polite,
        )
        trained = carry_out(order, progress)
        shutil.rmtree(order.scratch.parent)
        trained.remarks += _retire_old_versions(service, trained)
    return trained


def _sources(folders: list[Path]) -> tuple[Medium, list[Source]]:
    """The files of the gallery's commonest medium: songs may lie beside their cover art."""
    if any(len(list_folder(folder).files) > MAX_FILES for folder in folders):
        raise Refusal(f"Training takes at most {MAX_FILES:,} files a folder.")
    found = {medium: files_of(medium, folders[0]) for medium in get_args(Medium)}
    medium = max(found, key=lambda each: len(found[each]))
    sources = []
    for is_query, folder in enumerate(folders):
        if not (paths := files_of(medium, folder) if is_query else found[medium]):
            raise Refusal(f"{folder} holds no {medium} files to train on.")
        for path in paths:
            name = display_name(path)
            sources.append(Source(folder, path, Labelled(name, label_of(name), bool(is_query))))
    return medium, sources


@contextmanager
def _alone(service: Service, name: str) -> Iterator[None]:
    lock = FileLock(service.data.locks / f"train-{name}", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise Conflict(f"{name} is already being trained. Wait, or choose another name.") from None
    try:
        yield
    finally:
        lock.release()


def _scratch(service: Service, request: Request, folders: list[Path]) -> Path:
    """Named after all that was asked, so that no other run's checkpoint is resumed."""
    asked = (
        request.model_dump(exclude={"gallery", "queries"}),
        [sorted(list_folder(folder).files.items()) for folder in folders],
    )
    home = service.data.root / "training" / "checkpoints" / request.name
    scratch = home / hashlib.sha256(repr(asked).encode()).hexdigest()[:16]
    if not scratch.exists():
        shutil.rmtree(home, ignore_errors=True)
        scratch.mkdir(parents=True)
    return scratch


def _retire_old_versions(service: Service, trained: Trained) -> list[str]:
    with service.database.read() as connection:
        users = find_generations(connection, generations.c.backbone == trained.name)
    service.backbones.saved.drop_versions(trained.name, {each.version for each in users})
    behind = {each.collection_id for each in users if each.version != trained.version}
    return [
        f"Collection {each.name!r} keeps the earlier {trained.name} until it is re-indexed."
        for each in service.collections()
        if each.id in behind
    ]
