"""Kills, a re-index under load, and memory over a long indexing. The tests run short forms.

python -m benchmarks.endurance [kills] [reindex] [memory]
"""

import itertools
import random
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.processes import Server, cli, until
from tests.pictures import encoded, png, scene

IMAGES = "/admin/collections/default/images"


def write_folder(folder: Path, seeds: range) -> Path:
    folder.mkdir(exist_ok=True)
    for seed in seeds:
        (folder / f"{seed}.png").write_bytes(encoded(scene(seed), compress_level=1))
    return folder


class Ledger:
    """Writes at random, and keeps what the server has acknowledged."""

    def __init__(self) -> None:
        self.chance, self.seeds = random.Random(0), itertools.count(10**6)
        self.possible: dict[
            str, set[int | None]
        ] = {}  # name: its picture's seed, or None if deleted
        self.ids: dict[str, int] = {}
        self.acknowledged = 0

    def write_until_killed(self, http: httpx.Client) -> None:
        with suppress(httpx.TransportError):
            while True:
                self._write(http)

    def _write(self, http: httpx.Client) -> None:
        name, seed = f"up{self.chance.randrange(60)}.png", next(self.seeds)
        states = self.possible.setdefault(name, {None})
        if self.chance.random() < 0.1:
            http.post(
                "/admin/collections/default/reindex",
                json={"backbone": self.chance.choice(["resnet18", "dinov2"])},
            )
        if None not in states and self.chance.random() < 0.3:
            states.add(None)  # until it is acknowledged, a write may or may not have happened
            http.delete(f"{IMAGES}/{self.ids[name]}").raise_for_status()
            self.possible[name] = {None}
        else:
            states.add(seed)
            fields = {"replace": True, "metadata": f'{{"seed": {seed}}}'}
            answer = http.post(
                IMAGES, files={"images": (name, png(seed))}, data=fields
            ).raise_for_status()
            self.possible[name], self.ids[name] = {seed}, answer.json()["results"][0]["id"]
        self.acknowledged += 1

    def check(self, server: Server, deeply: bool) -> None:
        stored = {
            each["name"]: each
            for each in server.http.get(IMAGES, params={"limit": 1000}).json()["images"]
        }
        for name, states in self.possible.items():
            seed = stored[name]["metadata"]["seed"] if name in stored else None
            assert seed in states, f"{name} is {seed}, and should be one of {states}"
            self.possible[name] = {seed}
            if seed:
                self.ids[name] = stored[name]["id"]
            if seed and deeply:
                assert server.http.get(stored[name]["download_url"]).content == png(seed)
                assert server.search(png(seed))["matches"][0]["name"] == name


def kills(scratch: Path, count: int = 50) -> str:
    """During start-up, indexing, uploads, replacements, deletes and re-indexing."""
    data, folder, ledger, chance = (
        scratch / "data",
        scratch / "pictures",
        Ledger(),
        random.Random(1),
    )
    cli(data, "index", write_folder(folder, range(1)), "--backbone", "resnet18")
    for number in range(count):
        write_folder(folder, range(15 * number, 15 * number + 15))
        server = Server(data)
        if chance.random() < 0.85:
            ledger.check(server, deeply=False)
        writer = threading.Thread(target=ledger.write_until_killed, args=[server.client()])
        writer.start()
        time.sleep(chance.uniform(0, 2.5))
        server.stop(signal.SIGKILL)
        writer.join()
    with Server(data) as server:
        ledger.check(server, deeply=False)
        server.http.post("/admin/collections/default/scan")
        ledger.check(server.wait_until_indexed(), deeply=True)
        uploads = sum(states != {None} for states in ledger.possible.values())
        info = server.http.get("/collections/default").json()
        assert (info["images"], info["pending"], info["failed"]) == (15 * count + uploads, 0, 0), (
            info
        )
    cli(data, "verify", "--repair")
    return (
        f"{count} kills, {ledger.acknowledged} acknowledged writes and {15 * count} folder "
        "pictures: nothing lost."
    )


def reindex(scratch: Path, pictures: int = 300, clients: int = 16) -> str:
    """Each query is a stored picture, so it must come first whichever generation answers."""
    folder = write_folder(scratch / "pictures", range(pictures))
    with Server(scratch / "data", "serve", folder, "--backbone", "resnet18") as server:
        server.wait_until_indexed()
        job = server.http.post(
            "/admin/collections/default/reindex", json={"backbone": "dinov2"}
        ).json()

        def ask(number: int) -> list[str]:
            http, chance, backbones = server.client(), random.Random(number), []
            while backbones.count("dinov2") < 3:
                seed = chance.randrange(pictures)
                answer = http.post("/search", files={"image": png(seed)}).raise_for_status().json()
                assert (
                    answer["matches"][0]["name"],
                    len(answer["matches"]),
                    answer["incomplete"],
                ) == (f"{seed}.png", 20, False)
                assert server.http.get(f"/admin/jobs/{job['id']}").json()["error"] is None
                backbones.append(answer["backbone"])
            assert backbones == sorted(backbones, reverse=True), "a client went back a generation"
            return backbones

        with ThreadPoolExecutor(clients) as pool:
            answers = [backbone for each in pool.map(ask, range(clients)) for backbone in each]
    assert "resnet18" in answers
    return (
        f"{clients} clients made {len(answers)} searches through a re-index: no error and no "
        "wrong answer."
    )


def memory(scratch: Path, pictures: int = 20_000) -> str:
    """The index itself holds 1 KB a picture with this backbone; nothing else may grow."""
    folder, samples = write_folder(scratch / "pictures", range(pictures)), []
    with Server(scratch / "data", "serve", folder, "--backbone", "resnet18") as server:
        process = psutil.Process(server.process.pid)

        def done() -> bool:
            samples.append(
                (
                    server.http.get("/collections/default").json()["images"],
                    process.memory_info().rss / 2**20,
                )
            )
            return samples[-1][0] == pictures

        until(done, 3600, step=0.25)
    marks = [pictures * quarter // 4 for quarter in range(1, 5)]
    sizes = np.interp(marks, *zip(*samples, strict=True))
    assert sizes[-1] - sizes[0] < 40 + 3 * pictures / 1024, sizes
    return (
        "Resident: "
        + ", ".join(f"{size:.0f} MB at {mark:,}" for mark, size in zip(marks, sizes, strict=True))
        + " pictures."
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("kills", "reindex", "memory"):
        with tempfile.TemporaryDirectory() as name:
            print(
                {"kills": kills, "reindex": reindex, "memory": memory}[part](Path(name)), flush=True
            )
