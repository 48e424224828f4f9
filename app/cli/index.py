"""`inkseek index`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from app.cli.jobs import wait_for
from app.cli.options import BackboneName, CollectionName, Moved, Regions, open_service

if TYPE_CHECKING:
    from app.jobs.queue import JobInfo
    from app.service import Service


def index(
    folder: Annotated[Path | None, Argument(help="Needed the first time only.")] = None,
    collection: CollectionName = "default",
    backbone: BackboneName = None,
    regions: Regions = None,
    moved: Moved = False,
) -> None:
    """Bring a collection up to date with FOLDER, then exit."""
    from app.catalog.collections import collection_info
    from app.cli.output import say
    from app.errors import Refusal
    from app.ingest.indexing import adapt_to_installation, request_index

    os.nice(5)  # a server beside this process stays quick
    with open_service(bulk=True) as service:
        if folder is None:
            service.collection(collection)
        reindex = prepare_collection(
            service, collection, folder, backbone, regions, moved, load=True
        )
        adapt_to_installation(service, service.collection(collection))
        if reindex:
            wait_for(service, reindex)
        wait_for(service, request_index(service, service.collection(collection)))
        info = collection_info(service, collection)
    print(
        f"{info.name}: {info.images} image{'s' * (info.images != 1)} on {info.backbone}, "
        f"{info.failed} failed, {info.missing} missing."
    )
    if info.failed:
        say("`inkseek images list --status failed` gives the reasons.")
    if info.skipped:
        say(
            "Not pictures: "
            + ", ".join(f"{count} {kind}" for kind, count in info.skipped.items())
            + "."
        )
    if info.folder_problem:
        raise Refusal(info.folder_problem)


def prepare_collection(
    service: "Service",
    name: str,
    folder: Path | None,
    backbone: str | None,
    regions: bool | None,
    moved: bool,
    load: bool,
) -> "JobInfo | None":
    """Create the collection, or give it this folder and a re-index if it needs one."""
    from app.catalog.collections import create_collection, set_folder
    from app.errors import Conflict, NotFound
    from app.ingest.indexing import request_reindex

    try:
        collection = service.collection(name)
    except NotFound:
        try:
            create_collection(service, name, backbone, folder, bool(regions), load)
            return None
        except Conflict:  # another replica, started with this one, was first
            collection = service.collection(name)
    if folder:
        set_folder(service, name, folder, moved)
    live = collection.live
    # A trained backbone's name means its latest version.
    record = service.backbones.record(backbone) if backbone else service.record_of(live)
    is_as_asked = (record.name, record.version) == (live.backbone, live.version) and regions in (
        None,
        live.regions,
    )
    return None if is_as_asked else request_reindex(service, name, backbone, regions)
