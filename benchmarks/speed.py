"""The real server and CLI against the usual runtimes, in one run.

python -m benchmarks.speed SETS [baselines] [load] [backbones] [starts]
"""

import io
import json
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.baselines import forward_passes
from benchmarks.processes import Server, cli, until
from benchmarks.report import median, table, times
from models.backbones.registry import PRETRAINED

ROUNDS = 4  # baselines and searches take turns, so that a change in the machine's load hits both
Row = tuple[str, str, str, str]


def camera_jpeg(photos: list[Path], size: tuple[int, int]) -> bytes:
    """A mosaic with detail and sensor noise, about 3 MB at 12 megapixels as a phone's would be."""
    sheet = Image.new("RGB", (4000, 3000))
    for number, path in enumerate(photos[:12]):
        sheet.paste(Image.open(path).resize((1000, 1000)), (number % 4 * 1000, number // 4 * 1000))
    noise = np.random.default_rng(0).normal(0, 3.5, (3000, 4000, 1))
    pixels = np.asarray(sheet.filter(ImageFilter.DETAIL)) + noise
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize(size).save(
        file, "JPEG", quality=90
    )
    return file.getvalue()


def index_ms(data: Path, folder: Path) -> float:
    """For each picture, the whole command included."""
    count = sum(path.is_file() for path in folder.rglob("*"))
    return times(lambda _: cli(data, "index", folder), 1)[0] / count


def copies(content: bytes, folder: Path, count: int) -> Path:
    """Files that differ only after the picture's end, so that each is described."""
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(content + str(number).encode())
    return folder


def against_baselines(
    scratch: Path, server: Server, sketches: list[bytes], indexing: float
) -> None:
    passes, samples = forward_passes(scratch), defaultdict(list)
    for round_ in range(ROUNDS):
        for name, forward in passes.items():
            samples[name] += times(forward, 8)[2:]
        time.sleep(0.5)  # their threads spin for a while
        part = sketches[round_::ROUNDS]
        samples["search"] += times(lambda number, part=part: server.search(part[number]), len(part))
    search = float(np.median(samples.pop("search")))
    print(
        f"Whole POST /search: {search:.1f} ms. inkseek index: {1000 / indexing:.1f} pictures a "
        "second."
    )
    baselines = {name: float(np.median(each)) for name, each in samples.items()}
    table(
        ("One forward pass", "ms", "Search is faster by", "Indexing is faster by"),
        (
            (name, f"{ms:.0f}", f"{ms / search:.1f}×", f"{ms / indexing:.1f}×")
            for name, ms in baselines.items()
        ),
    )


def ratio(what: str, value: float, base: float, unit: str = "ms") -> Row:
    return what, f"{value:.1f} {unit}", f"{base:.1f} {unit}", f"{value / base:.2f}×"


def searches_a_second(server: Server, sketches: list[bytes], clients: int) -> float:
    connections = [server.client() for _ in range(clients)]

    def ask(number: int) -> None:
        for sketch in sketches[:240][number::clients]:
            connections[number].post("/search", files={"image": sketch}).raise_for_status()

    with ThreadPoolExecutor(clients) as pool:
        return 240_000 / times(lambda _: list(pool.map(ask, range(clients))), 1)[0]


def under_load(
    scratch: Path, server: Server, sketches: list[bytes], photos: list[Path]
) -> Iterator[Row]:
    large, small = camera_jpeg(photos, (4000, 3000)), camera_jpeg(photos, (256, 192))
    pair = np.median(
        [
            [times(lambda _, each=each: server.search(each), 1)[0] for each in (large, small)]
            for _ in range(30)
        ],
        axis=0,
    )
    yield ratio(f"Search by a 12-megapixel JPEG ({len(large) / 1e6:.1f} MB), against 256 px", *pair)
    folders = [
        copies(each, scratch / name, 120) for name, each in (("large", large), ("small", small))
    ]
    yield ratio(
        "Indexing one, against the same",
        *(index_ms(scratch / f"data-{each.name}", each) for each in folders),
    )
    one, many = np.mean(
        [[searches_a_second(server, sketches, clients) for clients in (1, 16)] for _ in range(2)],
        axis=0,
    )
    yield ratio("16 clients, against one", many, one, "a second")
    idle = times(lambda number: server.search(sketches[number]), 120)
    yield ratio(
        "`match=shape`, against the default",
        median(lambda number: server.search(sketches[number], match="shape"), 60),
        float(np.median(idle)),
    )
    yield ratio(
        "`k=1000`, against 20",
        median(lambda number: server.search(sketches[number], k=1000), 20),
        float(np.median(idle)),
    )
    server.http.post(
        "/admin/collections",
        json={"name": "busy", "folder": str(copies(small, scratch / "busy", 2000))},
    ).raise_for_status()
    until(lambda: server.http.get("/collections/busy").json()["images"])
    busy = times(lambda number: server.search(sketches[number]), 120)
    assert server.http.get("/collections/busy").json()["pending"]
    server.http.delete("/admin/collections/busy")
    yield ratio(
        "Search p95 while indexing, against idle", np.percentile(busy, 95), np.percentile(idle, 95)
    )


def stages(server: Server) -> None:
    lines = [
        line.split()
        for line in server.http.get("/metrics").text.splitlines()
        if line.startswith("inkseek_search_stage")
    ]
    sums, counts = (
        {name.split('"')[1]: float(value) for name, value in lines if kind in name}
        for kind in ("_sum", "_count")
    )
    print(
        "\nMean ms by stage:",
        ", ".join(f"{stage} {1000 * sums[stage] / counts[stage]:.1f}" for stage in sums),
    )


def starts(scratch: Path, data: Path, sketch: Path) -> Iterator[tuple[str, str]]:
    def first_answer() -> float:
        started = time.perf_counter()
        with Server(data) as server:
            server.search(sketch.read_bytes())
            return time.perf_counter() - started

    yield (
        "A warm `inkseek serve`, to its first answer",
        f"{np.median([first_answer() for _ in range(3)]):.2f}",
    )
    yield "`inkseek search`", f"{median(lambda _: cli(data, 'search', sketch), 3) / 1000:.2f}"
    yield "`inkseek --help`", f"{median(lambda _: cli(data, '--help'), 5) / 1000:.2f}"
    cold = median(lambda _: cli(data, "search", sketch, cache=scratch / "cache"), 1)
    yield (
        "The first `inkseek search` on a machine, once the weights are downloaded",
        f"{cold / 1000:.0f}",
    )


def rescan(scratch: Path, picture: Path) -> float:
    folder = scratch / "many"
    for number in range(100_000):
        path = folder / str(number // 500) / f"{number}.jpg"
        if number % 500 == 0:
            path.parent.mkdir(parents=True)
            first = shutil.copy(picture, path)
        else:
            os.link(first, path)
    cli(scratch / "data-many", "index", folder)
    return median(lambda _: cli(scratch / "data-many", "index", folder), 3) / 1000


def each_backbone(scratch: Path, gallery: Path, sketches: list[bytes]) -> Iterator[tuple[str, ...]]:
    folder = shutil.copytree(gallery, scratch / "some", ignore=lambda _, names: sorted(names)[20:])
    for name in PRETRAINED:
        evaluation = cli(scratch, "eval", folder, "--backbone", name, "--json", check=False)
        if evaluation.returncode == 0:  # its weights are at hand
            with Server(scratch / f"data-{name}", "serve", folder, "--backbone", name) as server:
                server.wait_until_indexed()
                search = median(lambda number, server=server: server.search(sketches[number]), 60)
            yield name, f"{search:.0f}", f"{json.loads(evaluation.stdout)[0]['ms_per_picture']:.0f}"


def main(sets: Path, parts: list[str]) -> None:
    queries = sorted(sets.glob("sketchy/queries/*/*"))
    sketches, photos = (
        [path.read_bytes() for path in queries],
        sorted(sets.glob("sketchy/gallery/*/*"))[::50],
    )
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cli(scratch / "warm", "collections", "create", "default")
        data = scratch / "data"
        indexing = index_ms(data, sets / "sketchy/gallery")
        with Server(data, roots=scratch) as server:
            server.wait_until_indexed()
            if "baselines" in parts:
                against_baselines(scratch, server, sketches, indexing)
                stages(server)
            if "load" in parts:
                table(
                    ("", "Measured", "Against", "Ratio"),
                    under_load(scratch, server, sketches, photos),
                )
        if "backbones" in parts:
            table(
                ("Backbone", "Search, ms", "Indexing, ms a picture"),
                each_backbone(scratch, sets / "sketchy/gallery", sketches),
            )
        if "starts" in parts:
            rows = [
                *starts(scratch, data, queries[0]),
                ("`inkseek index` of 100,000 unchanged files", f"{rescan(scratch, photos[0]):.1f}"),
            ]
            table(("", "Seconds"), rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["baselines", "load", "backbones", "starts"])
