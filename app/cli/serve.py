"""`inkseek serve`, `demo` and `worker`."""

import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from app.cli.index import prepare_collection
from app.cli.options import BackboneName, CollectionName, Moved, Regions, open_service

if TYPE_CHECKING:
    from app.service import Service

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]


def serve(
    folder: Annotated[
        Path | None, Argument(help="A folder of pictures to index and follow.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    public: Annotated[bool, Option("--public", help="Let anyone search without a token.")] = False,
    collection: CollectionName = "default",
    backbone: BackboneName = None,
    regions: Regions = None,
    moved: Moved = False,
    no_jobs: Annotated[
        bool, Option("--no-jobs", help="Leave indexing to `inkseek worker`.")
    ] = False,
) -> None:
    """Serve the page and the API, indexing FOLDER in the background."""
    service = open_service()
    if folder or backbone or regions is not None or not service.collections():
        prepare_collection(service, collection, folder, backbone, regions, moved, load=False)
    _run(service, host, port, public, collection, not no_jobs)


def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve sample cartoons to anyone, from a data folder of their own."""
    from app.demo import CREDIT, write_samples
    from app.service import Service
    from app.settings import Settings

    settings = Settings()
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    data = settings.data / "demo"
    service = Service(settings.standalone(data))
    write_samples(data / "pictures")
    prepare_collection(service, "default", data / "pictures", None, None, moved=True, load=False)
    print(CREDIT)
    _run(service, host, port, public=True, collection="default", takes_jobs=True)


def worker() -> None:
    """Take a share of every job until stopped, beside servers and other workers."""
    from app.jobs.runner import Runner
    from app.logs import log, start_log

    stop = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: stop.set())
    with open_service(bulk=True) as service:
        start_log(service.settings)
        with Runner(service):
            log.info("Waiting for jobs.")
            stop.wait()
    log.info("Stopped.")


def _run(
    service: "Service", host: str, port: int, public: bool, collection: str, takes_jobs: bool
) -> None:
    from app.cli.server import run_server

    run_server(service, host, port, public, collection, takes_jobs)
