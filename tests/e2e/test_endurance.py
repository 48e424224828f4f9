"""Short forms of the long runs in `benchmarks/endurance.py`, which hold the assertions."""

import resource

import psutil

from benchmarks import endurance
from benchmarks.processes import Server, cli, until
from tests.pictures import png


def test_kills_at_random_moments_lose_nothing(tmp_path):
    assert "nothing lost" in endurance.kills(tmp_path, count=5)


def test_clients_search_through_a_reindex(tmp_path):
    assert "no wrong answer" in endurance.reindex(tmp_path, pictures=40)


def test_memory_stays_flat_while_indexing(tmp_path):
    assert "at 1,200 pictures" in endurance.memory(tmp_path, pictures=1200)


def test_a_full_disk_refuses_writes_and_the_next_start_resumes(tmp_path):
    data, folder = tmp_path / "data", endurance.write_folder(tmp_path / "pictures", range(1))
    with Server(data, "serve", folder, "--backbone", "resnet18") as server:
        server.wait_until_indexed()
        # No file may grow past this, which is how a full disk looks to a process.
        psutil.Process(server.process.pid).rlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))
        acknowledged = []
        while (
            response := server.http.post(
                endurance.IMAGES,
                files={"images": (f"up{len(acknowledged)}", png(1000 + len(acknowledged)))},
            )
        ).is_success:
            acknowledged.append(response.json()["results"][0]["name"])
        assert (response.status_code, "disk is full" in response.json()["detail"]) == (507, True)
        endurance.write_folder(folder, range(30))
        until(lambda: "disk is full" in server.log, 30)
        assert server.search(png(1000))["matches"][0]["name"] == "up0"
    with Server(data) as server:
        until(
            lambda: (
                server.http.get("/collections/default").json()["images"] == 30 + len(acknowledged)
            )
        )
        assert [
            server.search(png(1000 + number))["matches"][0]["name"]
            for number in range(len(acknowledged))
        ] == acknowledged
    assert "agree" in cli(data, "verify", "--repair").stdout
