"""The parts of `benchmarks.faces` that search 100,000 faces, and time indexing."""

import io
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from app.catalog.collections import collection_info, create_collection
from app.catalog.images import ready_images
from app.evaluation import label_of
from app.ingest.indexing import request_index
from app.ingest.uploads import Upload, add_uploads
from app.jobs.runner import follow
from app.search.ranking import Ranker
from app.service import Service
from app.settings import Settings
from app.storage import descriptions
from benchmarks.faces_sets import HELD_OUT, FaceSets
from benchmarks.processes import Server, until
from benchmarks.report import table
from benchmarks.scale import Exhaustive, side_by_side
from benchmarks.synthetic import fill
from models.backbones.base import Channel, Description, Query

LARGE = 100_000
SEEDS = 600  # strangers that the rest are spliced from
BANDS = 4
SNAPSHOTS, SNAPSHOT = 30, (3000, 4000)


def spliced(real: list[Description], count: int) -> Iterator[tuple[int, Description]]:
    """Features run from the top of a face down, so each band of them is one of two strangers'."""
    random = np.random.default_rng(0)
    features = [name for name, channel in real[0].items() if channel.boxes is not None]
    bands = [
        {name: np.array_split(one[name].vectors[0], BANDS) for name in features} for one in real
    ]
    tints = np.array([each["colour"].vectors[0, :3] for each in real], float)
    # Those on a like background, which keeps the studio portraits apart from the snapshots.
    alike = np.argsort(np.linalg.norm(tints[:, None] - tints, axis=2))[:, : len(real) // 2]
    for base in random.integers(len(real), size=count).tolist():
        donors = random.choice([base, random.choice(alike[base])], BANDS)
        yield (
            base,
            {
                name: Channel(
                    np.concatenate([bands[one][name][band] for band, one in enumerate(donors)])[
                        None
                    ],
                    real[base][name].boxes[:1],
                )
                for name in features
            },
        )


def index(data: Path, name: str, folder: Path) -> float:
    """Gives the pictures that were indexed a second."""
    with Service(Settings(data=data)) as service:
        collection = create_collection(service, "default", name, folder)
        started = time.perf_counter()
        follow(service, request_index(service, collection).id)
        return collection_info(service, collection.id).images / (time.perf_counter() - started)


def large(sets: FaceSets, name: str) -> Path:
    """The real photos come last, so the index has learnt nothing from them."""
    photos = sorted(sets.gallery().glob("*/*/*"))

    def make(data: Path) -> None:
        with tempfile.TemporaryDirectory() as seeds:
            index(Path(seeds), name, sets.strangers(SEEDS))
            fill(data, Path(seeds), LARGE - len(photos), spliced)
        with Service(Settings(data=data)) as service:
            uploads = [
                Upload(f"{each.parent.name}{each.suffix}", io.BytesIO(each.read_bytes()))
                for each in photos
            ]
            add_uploads(service, "default", uploads)
            service.indexes.of(service.collection("default")).maintain(at_once=True)

    return sets.made(f"{name}-{LARGE}", make)


def nearest_by_l1(batches: Iterator[tuple[np.ndarray, np.ndarray]], queries: np.ndarray) -> list:
    """The id of each query's nearest stored description."""
    ids, distances = [], []
    for owners, vectors in batches:
        least, rows = cv2.batchDistance(queries, vectors, cv2.CV_32S, normType=cv2.NORM_L1, K=1)
        ids.append(owners[rows[:, 0]])
        distances.append(least[:, 0])
    return np.array(ids)[np.argmin(distances, axis=0), range(len(queries))].tolist()


def shortlist(sets: FaceSets, names: Sequence[str]) -> None:
    paths = [path for each in HELD_OUT for path in sets.sketches[each]]

    def row(name: str) -> tuple:
        with Service(Settings(data=large(sets, name))) as service, service.database.read() as read:
            collection = service.collection("default")
            live = service.indexes.of(collection)
            backbone = live.backbone
            examples = backbone.describe_query([sets.picture(each) for each in paths])

            def right(firsts: list[int]) -> float:
                images = ready_images(read, collection.id, firsts)
                labels = [label_of(images[each].name) for each in firsts]
                return float(np.mean(np.equal(labels, [each.parent.name for each in paths])))

            shares: list[float | str] = [
                right(
                    [int(one.rank(Query([each]), 1, None, [], False).ids[0]) for each in examples]
                )
                for one in (
                    Ranker(read, at, backbone) for at in (live.index, Exhaustive(live.index))
                )
            ]
            if backbone.channel != "static":
                return name, *shares, ""
            stored = descriptions.searchable(read, collection.live, "static")
            sketches = np.concatenate([each["static"].vectors for each in examples])
            return name, *shares, right(nearest_by_l1(stored, sketches))

    table(
        (f"Rank-1 among {LARGE:,}", "As served", "Every vector scanned", "Exhaustive static L1"),
        map(row, names),
    )


def speed(sets: FaceSets, names: Sequence[str]) -> None:
    sketches = [path.read_bytes() for each in HELD_OUT for path in sets.sketches[each][::5]]

    def enlarge(folder: Path) -> None:
        for number, path in enumerate(sorted(sets.gallery().glob("fs2k/*/*"))[:SNAPSHOTS]):
            ImageOps.pad(Image.open(path), SNAPSHOT).save(folder / f"{number}.jpg")

    def row(name: str) -> tuple:
        with tempfile.TemporaryDirectory() as scratch:
            photos = index(Path(scratch, "small"), name, sets.gallery())
            snapshots = index(Path(scratch, "phone"), name, sets.made("snapshots", enlarge))
            with Server(Path(scratch, "small")) as small, Server(large(sets, name)) as big:
                until(lambda: big.http.get("/ready").is_success, step=0.1)
                few, many, _ = side_by_side([small.wait_until_indexed(), big], sketches, {})
        return f"`{name}`", f"{photos:.0f}", f"{snapshots:.0f}", few, many

    indexing = "Photos indexed a second", "12-megapixel ones"
    searching = "Search of 388, ms", f"Of {LARGE:,}, ms"
    table(("Backbone", *indexing, *searching), map(row, names))
