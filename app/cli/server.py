"""Running the HTTP application in a terminal."""

import gc
import shlex
import socket
import sys
import threading
import time
from contextlib import suppress

import uvicorn
from sqlalchemy.exc import DBAPIError

from app.api.access import is_loopback
from app.api.application import create_app
from app.cli.output import progress_bar, say
from app.demo import SKETCH
from app.errors import NotFound, Refusal
from app.jobs.queue import ACTIVE, JobInfo, get_job, list_jobs
from app.logs import start_log
from app.service import Service
from app.tokens import Tokens


def run_server(
    service: Service, host: str, port: int, public: bool, collection: str, takes_jobs: bool
) -> None:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        raise Refusal(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --host or --port."
        ) from None
    # Accepted connections inherit this; without it a small answer can wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = create_app(service, public, is_loopback(host), takes_jobs)
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    print(
        _welcome(
            f"http://{shown}:{listener.getsockname()[1]}",
            app.state.context.tokens,
            public,
            collection,
        ),
        flush=True,
    )
    if not start_log(service.settings):
        threading.Thread(target=_report_jobs, args=(service,), daemon=True).start()
    gc.freeze()  # what is loaded by now lasts, and the collector need not keep walking it
    # Uvicorn's access log would hold signatures and the sign-in code.
    config = uvicorn.Config(
        app,
        access_log=False,
        log_config=None,
        log_level="warning",
        ws="none",
        timeout_graceful_shutdown=10,
    )
    uvicorn.Server(config).run([listener])


def _welcome(address: str, tokens: Tokens, public: bool, collection: str) -> str:
    curl = ["curl", *([] if public else [f'-H "Authorization: Bearer {tokens.in_shell("read")}"'])]
    curl += [
        "-F",
        shlex.quote(f'image=@"{SKETCH}"' if {",", ";"} & set(str(SKETCH)) else f"image=@{SKETCH}"),
        "-F k=3",
    ]
    if collection != "default":
        curl += ["-F", shlex.quote(f"collection={collection}")]
    return (
        f"Inkseek is at {address}\n"
        "Open this link to sign your browser in. It works once:\n  "
        f"{address}/signin?code={tokens.new_code()}\n"
        f"Or search from a shell:\n  {' '.join(curl)} {address}/search"
    )


def _report_jobs(service: Service) -> None:
    while True:
        time.sleep(1)
        with suppress(NotFound, DBAPIError):  # a collection was deleted, or the database is away
            for job in list_jobs(service.database, active=True):
                if job.total and job.collection:
                    _report(service, job)


def _report(service: Service, job: JobInfo) -> None:
    """A line at the start and at the end, and in a terminal a bar between them."""
    say(f"Indexing {job.total} pictures of {job.collection}. Searches are answered meanwhile.")
    with progress_bar() as show:
        while job.state in ACTIVE:
            time.sleep(0.5)
            job = get_job(service.database, job.id)
            if sys.stderr.isatty():
                show(str(job.collection), job.done, job.total)
    say(f"Indexing {job.collection}: {job.state}.")
