"""Several processes on PostgreSQL: through failures, and with pgvector beside FAISS.

python -m benchmarks.cluster SETS [failover] [engines]    with PostgreSQL's initdb on PATH
"""

import itertools
import json
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import psycopg

from app.settings import Settings
from benchmarks import scale
from benchmarks.endurance import IMAGES, write_folder
from benchmarks.postgres_server import PostgresServer
from benchmarks.processes import Process, Server, cli, until
from benchmarks.report import table, times
from benchmarks.synthetic import fill
from tests.pictures import png

OLD, NEW = "resnet18", "dinov2"
VECTORS = 200_000
TUNED = {"shared_buffers": "2GB", "maintenance_work_mem": "1GB", "max_wal_size": "8GB"}


def ask(url: str, query: str) -> list[tuple]:
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchall()


def search_until(stop: threading.Event, replica: Server, pictures: int) -> Counter:
    """Each picture must find itself, and a replica never goes back to the old backbone."""
    http, seen = replica.client(), Counter()
    for seed in itertools.cycle(range(pictures)):
        response = http.post("/search", files={"image": png(seed)}, data={"k": 1})
        if response.status_code == 503:
            seen["refused"] += 1
        else:
            answer = response.raise_for_status().json()
            assert answer["matches"][0]["name"] == f"{seed}.png", answer
            assert answer["matches"][0]["score"] > 0.98, answer
            assert answer["backbone"] == NEW or not seen[NEW]
            seen[answer["backbone"]] += 1
        if stop.wait(0.05):
            return seen
    raise AssertionError


def upload_until(stop: threading.Event, writer: Server, reader: Server) -> list[str]:
    """The names acknowledged. The very next search on the other replica must show each."""
    names = []
    for seed in itertools.count(10**6):
        name = f"up{seed}.png"
        while (added := writer.http.post(IMAGES, files={"images": (name, png(seed))})).is_error:
            assert added.status_code == 503, added.text
            time.sleep(0.2)
        names.append(name)
        found = reader.http.post("/search", files={"image": png(seed)}, data={"k": 1})
        assert found.status_code == 503 or found.json()["matches"][0]["name"] == name, found.text
        if stop.wait(0.5):
            return names
    raise AssertionError


def failover(scratch: Path, engine: str, pictures: int = 1000, apart: bool = True) -> str:
    """With `apart`, a death shows only when its lease ends, as it does between machines."""
    data, folder = scratch / "data", write_folder(scratch / "pictures", range(pictures))
    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        postgres = stack.enter_context(PostgresServer())
        url = postgres.new_database()
        settings = {"database_url": url, "engine": engine}
        workers = [stack.enter_context(Process(data, "worker", **settings)) for _ in range(2)]
        serving = ("serve", folder, "--backbone", OLD, "--no-jobs")
        replicas = list(pool.map(lambda _: Server(data, *serving, **settings), range(2)))
        for replica in replicas:
            stack.enter_context(replica).wait_until_indexed()

        stack.callback((stop := threading.Event()).set)
        clients = [pool.submit(search_until, stop, each, pictures) for each in replicas]
        uploader = pool.submit(upload_until, stop, *replicas)
        admin = replicas[0].client()
        job_id = admin.post("/admin/collections/default/reindex", json={"backbone": NEW}).json()[
            "id"
        ]

        def job() -> dict:
            return admin.get(f"/admin/jobs/{job_id}").json()

        sharers = f"SELECT DISTINCT owner FROM shares WHERE job_id = {job_id} AND owner <> ''"
        until(lambda: len(ask(url, sharers)) == 2 and job()["done"], step=0.05)
        ((leader,),) = ask(url, f"SELECT owner FROM jobs WHERE id = {job_id}")
        victim = next(
            each for each in workers if {"job": job_id, "leads": True}.items() <= taken(each)
        )
        if apart:
            (data / "locks" / leader).unlink()
        victim.stop(signal.SIGKILL)
        killed_at = job()["done"]
        until(lambda: job()["done"] > killed_at, step=0.05)
        assert job()["state"] == "running"
        postgres.crash()
        time.sleep(2)
        postgres.start()
        back = time.perf_counter()
        until(lambda: all(each.client().get("/ready").is_success for each in replicas), step=0.1)
        recovery = time.perf_counter() - back
        until(lambda: job().get("state") not in (None, "running"), 600, step=0.2)
        time.sleep(1)
        stop.set()

        seen, names = sum((each.result() for each in clients), Counter()), uploader.result()
        assert (job()["state"], job()["done"]) == ("done", job()["total"]), job()
        assert seen[OLD] and seen[NEW] and seen["refused"]
        names += [f"{seed}.png" for seed in range(pictures)]
        for replica in replicas:
            everything = [
                match["name"]
                for offset in range(0, len(names), 1000)
                for match in replica.search(png(0), k=1000, offset=offset)["matches"]
            ]
            assert sorted(everything) == sorted(names)
        for process in {*workers, *replicas} - {victim}:
            assert process.process.poll() is None
            assert "traceback" not in process.log.lower(), process.log
            assert postgres.password not in process.log and replicas[0].token not in process.log
        assert "agree" in cli(data, "verify", "--repair", **settings).stdout
    return (
        f"{seen[OLD] + seen[NEW]:,} right answers and no wrong one; {seen['refused']} refused "
        f"while it was down; ready {recovery:.1f} s after it; {len(names):,} images, each once"
    )


def taken(worker: Process) -> object:
    """What its log says of the last job that it took."""
    entries = [json.loads(line) for line in worker.log.splitlines()]
    return [each for each in entries if each["message"] == "Job taken."][-1].items()


def failovers(_: Path, scratch: Path) -> None:
    for engine in ("faiss", "pgvector"):
        (scratch / engine).mkdir()
    table(
        ("Engine", "Result"),
        ((each, failover(scratch / each, each)) for each in ("faiss", "pgvector")),
    )


def engines(sets: Path, scratch: Path) -> None:
    data, sketches = scratch / "data", scale.sketches_of(sets)
    fill(data, scale.real_collection(sets, scratch), VECTORS)
    with PostgresServer(**TUNED) as postgres:
        url = postgres.new_database()
        (moving,) = times(lambda _: cli(data, "move-to-postgres", database_url=url), 1)
        found, seconds = {}, {}
        for engine in ("faiss", "pgvector"):
            started = time.perf_counter()
            settings = Settings(data=data, database_url=url, engine=engine)
            scale.bring_up_to_date(settings)
            seconds[engine] = time.perf_counter() - started
            found[engine] = list(scale.recalls(settings, sketches))
        with (
            Server(data, database_url=url) as faiss,
            Server(data, database_url=url, engine="pgvector") as pgvector,
        ):
            servers = [each.wait_until_indexed() for each in (faiss, pgvector)]
            table(
                ("Filter", "FAISS, ms", "pgvector, ms", "Ratio", "FAISS recall@20", "pgvector's"),
                (
                    (name, *scale.side_by_side(servers, sketches, fields), *recalls)
                    for (name, fields), *recalls in zip(
                        scale.FILTERS.items(), *found.values(), strict=True
                    )
                ),
            )
            memory = [psutil.Process(each.process.pid).memory_info().rss / 1e6 for each in servers]
        sizes = ask(
            url,
            "SELECT relname LIKE 'vectors_%', sum(pg_total_relation_size(relid)) "
            "FROM pg_stat_user_tables GROUP BY 1 ORDER BY 1",
        )
    print(
        f"\nMoving took {moving / 1000:.0f} s. Building took {seconds['pgvector']:.0f} s for "
        f"pgvector; FAISS opened its file in {seconds['faiss']:.0f} s.\n"
        f"A replica holds {memory[0]:.0f} MB with FAISS and {memory[1]:.0f} MB with pgvector.\n"
        "An image takes {:.1f} KB in the tables, and {:.1f} KB more in pgvector.".format(
            *np.array([float(size) for _, size in sizes]) / VECTORS / 1000
        )
    )


PARTS = {"failover": failovers, "engines": engines}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as name:
            PARTS[part](Path(sys.argv[1]).resolve(), Path(name))
