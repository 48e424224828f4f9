"""Real replicas and workers on PostgreSQL. `benchmarks/cluster.py` holds most of the assertions."""

import json

import pytest

from benchmarks import cluster, endurance
from benchmarks.processes import Process, Server, cli, until
from tests.pictures import png


@pytest.mark.parametrize("engine", ["faiss", "pgvector"])
def test_a_reindex_outlasts_a_killed_worker_and_a_database_restart(tmp_path, pgvector_url, engine):
    assert "each once" in cluster.failover(tmp_path, engine, pictures=240, apart=False)


def test_a_stopped_worker_hands_its_job_on_and_the_backlog_is_measured(tmp_path, postgres_url):
    data, folder = tmp_path / "data", endurance.write_folder(tmp_path / "pictures", range(400))
    serving = ("serve", folder, "--backbone", "resnet18", "--no-jobs")
    with Server(data, *serving, database_url=postgres_url) as server:

        def state():
            return server.http.get("/collections/default").json()

        with Process(data, "worker", database_url=postgres_url) as worker:
            until(lambda: state()["images"])
        assert (worker.process.returncode, cluster.ask(postgres_url, "TABLE claimants")) == (0, [])
        backlog = f'inkseek_job_backlog{{kind="index"}} {state()["pending"]}.0'
        assert state()["pending"] and backlog in server.http.get("/metrics").text
        cli(data, "index", database_url=postgres_url)
        assert state()["images"] == 400


def test_the_log_has_request_ids_and_no_secrets(demo):
    (match, *_) = demo.search(png(1))["matches"]
    demo.http.get(match["thumbnail_url"], headers={"X-Request-ID": "trace-1"})
    other = demo.http.get(f"/{demo.token}", headers={"X-Request-ID": 'a" b'}).headers[
        "X-Request-ID"
    ]
    until(lambda: other in demo.log)
    entries = [json.loads(line) for line in demo.log.splitlines() if line.startswith("{")]
    by_id = {entry.get("request_id"): entry for entry in entries}
    assert (by_id["trace-1"]["route"], by_id["trace-1"]["status"]) == (
        "/images/{image_id}/thumbnail",
        200,
    )
    assert (by_id[other]["status"], other.isalnum()) == (404, True)
    assert demo.token not in demo.log and "sig=" not in demo.log
