"""Measuring a backbone on labelled pictures, through the same indexing and search as any
collection.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from pydantic import BaseModel

from app.catalog.collections import collection_info, create_collection
from app.catalog.images import list_images
from app.errors import Refusal
from app.ingest.folders import display_name, list_folder, open_within
from app.ingest.indexing import request_index
from app.ingest.scanning import is_of
from app.jobs.runner import follow
from app.search.search import Search, rank
from app.service import Service
from app.settings import Settings
from app.storage.tables import Status
from models.backbones.base import Match
from models.backbones.shelf import Backbones
from models.errors import PictureError

Progress = Callable[[str, int, int], None]  # what, done, total


class Evaluation(BaseModel):
    backbone: str
    match: Match
    regions: bool
    gallery: int
    queries: int
    map: float
    top1: float
    top5: float
    top10: float
    ms_per_picture: float  # to index the gallery
    gallery_failed: int
    queries_failed: int  # these count as misses
    queries_unmatched: int  # their label is on no other gallery picture, so they are left out


@dataclass(frozen=True)
class Trial:
    gallery: Path
    queries: Path | None
    match: Match = "subject"
    regions: bool = False


def evaluate(
    settings: Settings,
    backbones: Backbones,
    trial: Trial,
    backbone: str,
    progress: Progress,
) -> Evaluation:
    """It works in a data folder of its own, so the user's collections are left alone."""
    if trial.queries and not trial.queries.is_dir():
        raise Refusal(f"{trial.queries} is not a folder.")
    backbones[backbone].load()
    with (
        tempfile.TemporaryDirectory(prefix="inkseek-eval-") as scratch,
        Service(
            settings.model_copy(update={"data": Path(scratch), "database_url": None}), backbones
        ) as service,
    ):
        collection = create_collection(service, "default", backbone, trial.gallery, trial.regions)
        started = time.perf_counter()
        job = follow(
            service,
            request_index(service, collection).id,
            lambda job: progress("indexing", job.done, job.total),
        )
        seconds = time.perf_counter() - started
        info = collection_info(service, collection.id)
        if job.error or not info.images:
            raise Refusal(
                job.error or f"{trial.gallery} holds no pictures that {backbone} can describe."
            )
        gallery = list_images(service, "default", [Status.READY], limit=info.images).images
        labels = {image.id: label_of(image.name) for image in gallery}
        outcomes = list(_ask_all(service, trial.queries, labels, trial.match, progress))

    ranks = [each for each in outcomes if each is not None]
    if not ranks:
        raise Refusal(
            "No query shares a label with another gallery picture. A label is the name of "
            "the picture's folder or, in flat folders, the file's name without its extension."
        )
    first = np.array([each[0] if len(each) else np.inf for each in ranks])
    return Evaluation(
        backbone=backbone,
        match=trial.match,
        regions=trial.regions,
        gallery=len(labels),
        queries=len(ranks),
        map=round(float(np.mean([average_precision(each) for each in ranks])), 4),
        **{f"top{k}": round(float((first <= k).mean()), 4) for k in (1, 5, 10)},
        ms_per_picture=round(1000 * seconds / len(labels), 1),
        gallery_failed=info.failed,
        queries_failed=int(np.isinf(first).sum()),
        queries_unmatched=len(outcomes) - len(ranks),
    )


def label_of(name: str) -> str:
    path = PurePosixPath(name)
    return path.parent.name or path.stem


def average_precision(ranks: np.ndarray) -> float:
    """From the places, counted from 1, of all the right matches."""
    return float((np.arange(1, len(ranks) + 1) / ranks).mean()) if len(ranks) else 0.0


def _ask_all(
    service: Service, folder: Path | None, labels: dict[int, str], match: Match, progress: Progress
) -> Iterator[np.ndarray | None]:
    """For each query, the places of its right matches; None if there are none to find."""
    counts = Counter(labels.values())

    def places(label: str, request: Search) -> np.ndarray | None:
        if counts[label] <= len(request.like):
            return None
        try:
            ids = rank(service, request).tolist()
        except (PictureError, Refusal):
            return np.empty(0)
        return 1 + np.flatnonzero([labels[image_id] == label for image_id in ids])

    if folder is None:
        for done, (image_id, label) in enumerate(labels.items(), start=1):
            yield places(label, Search(like=[image_id], match=match, k=len(labels)))
            progress("searching", done, len(labels))
        return
    folder = folder.resolve()
    medium = service.record_of(service.collection("default").live).medium
    paths = [path for path in sorted(list_folder(folder).files) if is_of(medium, folder, path)]
    for done, path in enumerate(paths, start=1):
        with open_within(folder, path) as file:
            yield places(
                label_of(display_name(path)), Search(pictures=[file], match=match, k=len(labels))
            )
        progress("searching", done, len(paths))
