"""Training a named backbone from folders. The command and the job both come through here."""

import hashlib
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

from app.errors import Refusal
from app.evaluation import files_of, label_of
from app.ingest.folders import display_name, list_folder
from app.service import Service
from app.training import versions
from app.training.order import Order, Request, Source, Trained
from app.training.process import carry_out
from models.backbones.saved import NAME
from models.backbones.shelf import Backbones
from models.pictures.formats import Medium
from models.training.base import Progress
from models.training.measures import Labelled
from models.training.records import check_options

MAX_FILES = 20_000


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
    with versions.alone(service, request.name):
        order = Order(
            request,
            folders,
            sources,
            medium,
            service.settings,
            replace(service.backbones.runtimes.options, bulk=True),
            _scratch(service, request, folders),
            polite,
        )
        trained = carry_out(order, progress)
        shutil.rmtree(order.scratch.parent)
        trained.remarks += [
            f"Collection {each!r} keeps the earlier {trained.name} until it is re-indexed."
            for each in versions.retire_old(service, trained.name)
        ]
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


def _scratch(service: Service, request: Request, folders: list[Path]) -> Path:
    """Named after all that was asked, so that no other run's checkpoint is resumed."""
    asked = (
        request.model_dump(exclude={"gallery", "queries"}),
        [sorted(list_folder(folder).files.items()) for folder in folders],
    )
    home = versions.checkpoints(service, request.name)
    scratch = home / hashlib.sha256(repr(asked).encode()).hexdigest()[:16]
    if not scratch.exists():
        shutil.rmtree(home, ignore_errors=True)
        scratch.mkdir(parents=True)
    return scratch
