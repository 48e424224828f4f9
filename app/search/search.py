"""The search that the API, the CLI, the page and evaluation all run."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, TypeVar

from sqlalchemy import Connection

from app.catalog.images import ImageInfo, ready_images
from app.errors import NotFound, Overtaken, Refusal
from app.search.filters import Filter
from app.search.fragments import put_fragments_first
from app.search.labels import VOTERS, Label, likely_labels
from app.search.live import LiveIndex
from app.search.ranking import REACH, Ranker
from app.service import Service
from app.storage import descriptions
from app.storage.revisions import Collection, find_collection
from index.base import Hits, Ids
from index.errors import Gone
from models.backbones.base import (
    Backbone,
    Channel,
    Description,
    Explains,
    Fragment,
    Match,
    Query,
    Sight,
)
from models.errors import PictureError
from models.pictures.decoding import Box, Eyes, Picture, data_url, decode

T = TypeVar("T")

MAX_K = 1000
MAX_OFFSET = REACH - MAX_K
MAX_TEXT = 1000  # characters
MAX_EXAMPLES = 16
ATTEMPTS = 20


@dataclass(frozen=True)
class Search:
    collection: str = "default"
    pictures: Sequence[BinaryIO] = ()
    box: Box | None = None  # within the one picture
    eyes: Eyes | None = None  # of the face in the one picture
    text: str = ""
    like: Sequence[int] = ()  # stored images, which are left out of the answer
    unlike: Sequence[int] = ()
    unlike_pictures: Sequence[BinaryIO] = ()
    match: Match = "subject"
    filter: Filter = field(default_factory=Filter)
    k: int = 20
    offset: int = 0
    min_score: float | None = None
    collapse: bool = False
    explain: bool = False  # whether to say what the backbone made of the first example
    labels: int = 0  # how many of the query's likely labels to give

    @property
    def page(self) -> slice:
        return slice(self.offset, self.offset + self.k)


@dataclass(frozen=True)
class Found:
    image: ImageInfo
    score: float
    region: list[float] | None
    verified: bool

    def placing(self) -> dict[str, Any]:
        return {"score": self.score, "region": self.region, "verified": self.verified}


@dataclass(frozen=True)
class Answer:
    collection: Collection
    matches: list[Found]
    next_offset: int | None  # if another page follows
    pending: int
    seconds: dict[str, float]  # by stage
    sight: Sight | None
    labels: list[Label]

    @property
    def incomplete(self) -> bool:
        return self.pending > 0 or not self.collection.scanned

    def summary(self) -> dict[str, Any]:
        return {
            "collection": self.collection.name,
            "backbone": self.collection.live.backbone,
            "incomplete": self.incomplete,
            "pending": self.pending,
            "next_offset": self.next_offset,
            "labels": self.labels,
            "query": self.sight
            and {
                "pictures": {name: data_url(each) for name, each in self.sight.pictures.items()},
                "eyes": self.sight.eyes and [round(float(each), 1) for each in self.sight.eyes],
            },
        }


@dataclass(frozen=True)
class Ranking:
    """The hits, within the transaction that they were ranked in."""

    connection: Connection
    collection: Collection
    live: LiveIndex
    query: Query
    hits: Hits
    fragments: dict[int, Fragment]
    seconds: dict[str, float]


def search(service: Service, request: Search) -> Answer:
    return _run(service, request, lambda ranking: _answer(service, request, ranking))


def rank(service: Service, request: Search) -> Ids:
    """The ids alone, for those who want thousands of them."""
    return _run(service, request, lambda ranking: ranking.hits.ids[request.page])


def _run(service: Service, request: Search, finish: Callable[[Ranking], T]) -> T:
    _check(request)
    seconds: dict[str, float] = {}
    collection = service.collection(request.collection)
    described_by = None
    for _ in range(ATTEMPTS):
        backbone = service.backbone_of(collection.live)
        if backbone.fingerprint != described_by:
            if request.eyes and not service.record_of(collection.live).finds_faces:
                raise Refusal(f"The backbone {collection.live.backbone} takes no eyes.")
            with _timed(seconds, "decode"):
                pictures = _pictures(service, backbone, request)
            with _timed(seconds, "describe"):
                asked, described_by = _describe(backbone, pictures, request), backbone.fingerprint
        with (
            _timed(seconds, "rank"),
            service.database.read() as connection,
            suppress(Overtaken, Gone),
        ):
            # Describing takes a while, and the generation may have switched meanwhile.
            collection = find_collection(connection, request.collection)
            if collection.live.fingerprint == described_by:
                live = service.indexes.of(collection)
                query = replace(
                    asked,
                    liked=[*asked.liked, *_stored(connection, collection, request.like)],
                    unliked=[*asked.unliked, *_stored(connection, collection, request.unlike)],
                )
                hits, fragments = _hits(connection, live, query, request)
                return finish(
                    Ranking(connection, collection, live, query, hits, fragments, seconds)
                )
    raise Overtaken


def parse_box(text: str | None) -> Box | None:
    return _four_numbers(text, "the box as left,top,right,bottom")


def parse_eyes(text: str | None) -> Eyes | None:
    return _four_numbers(text, "the eyes as x1,y1,x2,y2")


def _four_numbers(text: str | None, form: str) -> Box | None:
    if not text:
        return None
    with suppress(ValueError):
        first, second, third, fourth = numbers = list(map(float, text.strip("[] ").split(",")))
        if all(map(math.isfinite, numbers)):
            return first, second, third, fourth
    raise Refusal(f"Give {form} in pixels, not {text!r}.")


def check_marks(box: Box | None, eyes: Eyes | None, pictures: int) -> None:
    if (box or eyes) and pictures != 1:
        raise Refusal(f"{'A box needs' if box else 'Eyes need'} exactly one image.")


def _check(request: Search) -> None:
    if not (request.pictures or request.like or request.text.strip()):
        raise Refusal("Give something to search for: an image, text, or the id of a stored image.")
    check_marks(request.box, request.eyes, len(request.pictures))
    if (
        sum(map(len, (request.pictures, request.unlike_pictures, request.like, request.unlike)))
        > MAX_EXAMPLES
    ):
        raise Refusal(f"A search takes at most {MAX_EXAMPLES} examples.")


def _pictures(service: Service, backbone: Backbone, request: Search) -> list[Picture]:
    """The liked ones, then the others."""
    liked = [
        query_picture(service, backbone, file, request.box, request.eyes)
        for file in request.pictures
    ]
    return liked + [query_picture(service, backbone, file) for file in request.unlike_pictures]


def query_picture(
    service: Service,
    backbone: Backbone,
    file: BinaryIO,
    box: Box | None = None,
    eyes: Eyes | None = None,
) -> Picture:
    picture = decode(file, service.settings.max_pixels, box, backbone.side, medium=backbone.medium)
    if picture.is_blank:
        raise Refusal(
            f"The {'box' if box else 'picture'} is blank: it has one colour, and no face, "
            "drawing or other subject."
        )
    return replace(picture, eyes=eyes)


def _describe(backbone: Backbone, pictures: list[Picture], request: Search) -> Query:
    text = backbone.describe_text(request.text.strip()) if request.text.strip() else None
    examples = []
    for outcome in backbone.describe_query(pictures) if pictures else ():
        if isinstance(outcome, PictureError):
            raise outcome
        examples.append(outcome)
    liked = len(request.pictures)
    return Query(examples[:liked], examples[liked:], text, request.match)


def _hits(
    connection: Connection, live: LiveIndex, query: Query, request: Search
) -> tuple[Hits, dict[int, Fragment]]:
    among = live.allowed(connection, request.filter) if request.filter else None
    # One more shows whether another page follows.
    count = max(request.page.stop + 1, VOTERS if request.labels else 0)
    ranker, without = (
        Ranker(connection, live.index, live.backbone),
        [*request.like, *request.unlike],
    )
    hits = ranker.rank(query, count, among, without, request.collapse)
    hits, fragments = put_fragments_first(
        ranker, live.words, query, hits, among, without, request.collapse
    )
    hits = replace(hits, scores=hits.scores.astype(float).round(6))
    return hits if request.min_score is None else hits[hits.scores >= request.min_score], fragments


def _stored(
    connection: Connection, collection: Collection, ids: Sequence[int]
) -> list[Description]:
    known = ready_images(connection, collection.id, ids)
    if unknown := [image_id for image_id in ids if image_id not in known]:
        raise NotFound(f"Collection {collection.name!r} has no searchable image {unknown[0]}.")
    found = descriptions.read(connection, collection.live.fingerprint, ids)
    return [found[image_id] for image_id in ids]


def _answer(service: Service, request: Search, ranking: Ranking) -> Answer:
    backbone, examples, end = ranking.live.backbone, ranking.query.liked, request.page.stop
    sight = None
    if request.explain and examples and isinstance(backbone, Explains):
        sight = backbone.explain(examples[0])
    return Answer(
        ranking.collection,
        _matches(service, ranking, ranking.hits[request.page]),
        end if end < len(ranking.hits) and end <= MAX_OFFSET else None,
        ranking.live.pending,
        ranking.seconds,
        sight,
        _labels(service, ranking)[: request.labels] if request.labels else [],
    )


def _labels(service: Service, ranking: Ranking) -> list[Label]:
    voters = _matches(service, ranking, ranking.hits[:VOTERS])
    return likely_labels([each.image.name for each in voters], [each.score for each in voters])


def _matches(service: Service, ranking: Ranking, hits: Hits) -> list[Found]:
    backbone = ranking.live.backbone
    ids = hits.ids.tolist()
    images = ready_images(ranking.connection, ranking.collection.id, ids)
    # Unless it is of a face, an image's first vector is of the whole picture, and has no region.
    in_part = hits.ids[
        (hits.parts > 0) | service.record_of(ranking.collection.live).finds_faces
    ].tolist()
    channels = descriptions.read(
        ranking.connection, backbone.fingerprint, in_part, backbone.channel
    )
    matches = []
    for image_id, part, score in zip(ids, hits.parts.tolist(), hits.scores.tolist(), strict=True):
        if image_id not in images:
            raise Overtaken
        fragment = ranking.fragments.get(image_id)
        box = (
            fragment.box
            if fragment
            else _box(channels[image_id][backbone.channel], part)
            if image_id in channels
            else None
        )
        region = box and [round(edge, 1) for edge in box]
        matches.append(Found(images[image_id], score, region or None, fragment is not None))
    return matches


def _box(channel: Channel, part: int) -> list[float] | None:
    if part >= len(channel.vectors):
        raise Overtaken
    return None if channel.boxes is None else channel.boxes[part].tolist()


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[stage] = seconds.get(stage, 0) + time.perf_counter() - started
