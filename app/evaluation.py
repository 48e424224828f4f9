"""Measuring a backbone on labelled pictures, through the same indexing and search as any
collection.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, Field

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
from models.pictures.formats import Medium
from models.training import measures
from models.training.measures import Asked, Labelled
from models.training.measures import average_precision as average_precision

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
    cmc: list[float]  # the share of queries with a right match by rank 1, 2, ... up to 100
    ms_per_picture: float  # to index the gallery
    size_mb: int  # of its weights
    gallery_failed: int
    queries_failed: int  # these count as misses
    queries_unmatched: int  # their label is on no other gallery picture, so they are left out
    answers: Any = Field(exclude=True, repr=False)  # each query's `Asked`, for a report

    @property
    def remark(self) -> str | None:
        if not (self.gallery_failed or self.queries_failed or self.queries_unmatched):
            return None
        return (
            f"{self.backbone}: {self.gallery_failed} gallery pictures failed, "
            f"{self.queries_failed} queries failed and count as misses, and "
            f"{self.queries_unmatched} had nothing to find and are left out."
        )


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
        Service(settings.standalone(Path(scratch)), backbones) as service,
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
        labels = {image.id: Labelled(image.name, label_of(image.name)) for image in gallery}
        outcomes = list(_ask_all(service, trial.queries, labels, trial.match, progress))

    answers = [each for each in outcomes if each is not None]
    if not answers:
        raise Refusal(
            "No query shares a label with another gallery picture. A label is the name of "
            "the picture's folder or, in flat folders, the file's name without its extension."
        )
    return Evaluation(
        backbone=backbone,
        match=trial.match,
        regions=trial.regions,
        gallery=len(labels),
        queries=len(answers),
        **measures.figures(answers),
        cmc=measures.match_curve(answers, min(len(labels), measures.CURVE_RANKS)),
        ms_per_picture=round(1000 * seconds / len(labels), 1),
        size_mb=backbones.record(backbone).download_mb,
        gallery_failed=info.failed,
        queries_failed=sum(not each.best for each in answers),
        queries_unmatched=len(outcomes) - len(answers),
        answers=answers,
    )


def label_of(name: str) -> str:
    path = PurePosixPath(name)
    return path.parent.name or path.stem


def files_of(medium: Medium, folder: Path) -> list[bytes]:
    return [path for path in sorted(list_folder(folder).files) if is_of(medium, folder, path)]


def _ask_all(
    service: Service,
    folder: Path | None,
    gallery: dict[int, Labelled],
    match: Match,
    progress: Progress,
) -> Iterator[Asked | None]:
    """None for a query that has no right match to find."""
    counts = Counter(each.label for each in gallery.values())

    def ask(query: Labelled, request: Search) -> Asked | None:
        if counts[query.label] <= len(request.like):
            return None
        try:
            ids = rank(service, request).tolist()
        except (PictureError, Refusal):
            ids = []
        return measures.judge(query, [gallery[image_id] for image_id in ids])

    if folder is None:
        for done, (image_id, query) in enumerate(gallery.items(), start=1):
            yield ask(query, Search(like=[image_id], match=match, k=len(gallery)))
            progress("searching", done, len(gallery))
        return
    folder = folder.resolve()
    paths = files_of(service.record_of(service.collection("default").live).medium, folder)
    for done, path in enumerate(paths, start=1):
        name = display_name(path)
        with open_within(folder, path) as file:
            request = Search(pictures=[file], match=match, k=len(gallery))
            yield ask(Labelled(name, label_of(name), is_query=True), request)
        progress("searching", done, len(paths))
