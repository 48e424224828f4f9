"""A million images against a thousand, through the real server.

python -m benchmarks.scale SETS [WORK]    WORK keeps the collections (8 GB) between runs
"""

import io
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from app.search.filters import Filter
from app.search.ranking import Ranker
from app.service import Service
from app.settings import Settings
from benchmarks.processes import Server, cli, until
from benchmarks.report import table, times
from benchmarks.synthetic import fill
from index.base import Index
from models.backbones.base import Query
from models.pictures.decoding import decode

FILTERS = {
    "none": {},
    "half": {"tag": "half"},
    "a tenth": {"tag": "tenth"},
    "a thousandth": {"tag": "rare"},
    "one source folder": {"folder": "pacs"},
}


def real_collection(sets: Path, work: Path) -> Path:
    if not (work / "real").exists():
        for name in ("sketchy", "pacs", "characters"):
            shutil.copytree(
                sets / name / "gallery", work / "pictures" / name, copy_function=shutil.copyfile
            )
        cli(work / "real", "index", work / "pictures")
    return work / "real"


def sketches_of(sets: Path) -> list[bytes]:
    return [path.read_bytes() for path in sorted(sets.glob("sketchy/queries/*/*"))[::3]]


def bring_up_to_date(settings: Settings) -> None:
    with Service(settings) as service:
        service.indexes.of(service.collection("default")).maintain(at_once=True)


def side_by_side(servers: list[Server], sketches: list[bytes], fields: dict) -> tuple[str, ...]:
    """The median time on each of two servers, which take turns, and the ratio."""
    pairs = [
        [times(lambda _, s=server, e=each: s.search(e, **fields), 1)[0] for server in servers]
        for each in sketches
    ]
    first, second = np.median(pairs, axis=0)
    return f"{first:.1f}", f"{second:.1f}", f"{second / first:.2f}×"


class Exhaustive:
    """The same index, made to compare the query with every vector."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def __getattr__(self, name: str) -> object:
        return getattr(self._index, name)

    def __len__(self) -> int:
        return len(self._index)

    def search(self, query: np.ndarray, k: int, among: object, exact: bool) -> object:
        return self._index.search(query, k, among, exact=True)


def recalls(settings: Settings, sketches: list[bytes]) -> Iterator[float]:
    """For each filter, the share of an exhaustive search's top 20 that the real search returns."""
    with Service(settings) as service, service.database.read() as connection:
        collection = service.collection("default")
        live, backbone = service.indexes.of(collection), service.backbone_of(collection.live)
        queries = [Query(backbone.describe_query([decode(io.BytesIO(each))])) for each in sketches]
        rankers = [
            Ranker(connection, index, backbone) for index in (live.index, Exhaustive(live.index))
        ]
        for fields in FILTERS.values():
            narrowing = Filter.parse(
                fields.get("folder"), [fields["tag"]] if "tag" in fields else [], []
            )
            among = live.allowed(connection, narrowing) if narrowing else None
            tops = [
                [set(each.rank(query, 20, among, [], False).ids[:20]) for each in rankers]
                for query in queries
            ]
            yield float(np.mean([len(found & exact) / 20 for found, exact in tops]))


def writes(server: Server, picture: bytes) -> tuple[float, float]:
    """Seconds from the start of each call until a search shows its effect."""
    started = time.perf_counter()
    added = server.http.post(
        "/admin/collections/default/images", files={"images": ("new.png", picture)}
    )
    image_id = added.raise_for_status().json()["results"][0]["id"]
    assert server.search(picture)["matches"][0]["id"] == image_id
    visible = time.perf_counter()
    server.http.delete(f"/admin/collections/default/images/{image_id}").raise_for_status()
    assert server.search(picture)["matches"][0]["id"] != image_id
    return visible - started, time.perf_counter() - visible


def main(sets: Path, work: Path) -> None:
    for name, count in (("small", 1000), ("large", 1_000_000)):
        if not (work / name).exists():
            fill(work / name, real_collection(sets, work), count)
    sketches, settings = sketches_of(sets), Settings(data=work / "large")
    bring_up_to_date(settings)
    found = list(recalls(settings, sketches))
    started = time.perf_counter()
    with Server(work / "large") as large:
        until(lambda: large.http.get("/ready").is_success, step=0.1)
        ready = time.perf_counter() - started
        with Server(work / "small") as small:
            small.wait_until_indexed()
            rows = []
            for (name, fields), recall in zip(FILTERS.items(), found, strict=True):
                (first,) = times(lambda _, f=fields: large.search(sketches[0], **f), 1)
                rows.append(
                    (name, *side_by_side([small, large], sketches, fields), recall, f"{first:.0f}")
                )
        table(
            (
                "Filter",
                "1,000 images, ms",
                "1,000,000, ms",
                "Ratio",
                "Recall@20",
                "Its first use, ms",
            ),
            rows,
        )
        upload, delete = np.max([writes(large, each) for each in sketches[:10]], axis=0)
        listing = times(
            lambda _: large.http.get("/collections/default/images?after=500000").raise_for_status(),
            3,
        )[-1]
        resident = psutil.Process(large.process.pid).memory_info().rss / 2**30
        print(
            f"\nReady in {ready:.1f} s, {resident:.2f} GB resident. A page of the listing takes "
            f"{listing:.0f} ms."
        )
        print(
            f"The slowest of 10 uploads shows after {upload:.2f} s, and of 10 deletes after "
            f"{delete:.2f} s."
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2] if len(sys.argv) > 2 else scratch))
