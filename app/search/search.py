"""The search that the API, the CLI, the page and evaluation all run."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, TypeVar

from sqlalchemy import Connection

from app.catalog.images import ImageInfo, ready_images
from app.errors import NotFound, Refusal, Unavailable
from app.search.filters import Filter
from app.search.fragments import put_fragments_first
from app.search.live import LiveIndex
from app.search.ranking import REACH, Overtaken, Ranker
from app.service import Service
from app.storage import descriptions
from app.storage.revisions import Collection, find_collection
from index.base import Hits, Ids
from models.backbones.base import Backbone, Channel, Description, Fragment, Match, Query
from models.errors import PictureError
from models.pictures.decoding import Box, Picture, decode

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
        }


@dataclass(frozen=True)
class Ranking:
    """A page of hits, within the transaction that it was ranked in."""

    connection: Connection
    collection: Collection
    backbone: Backbone
    hits: Hits
    fragments: dict[int, Fragment]
    next_offset: int | None
    pending: int
    seconds: dict[str, float]


def search(service: Service, request: Search) -> Answer:
    return _run(service, request, _answer)


def rank(service: Service, request: Search) -> Ids:
    """The ids alone, for those who want thousands of them."""
    return _run(service, request, lambda ranking: ranking.hits.ids)


def _run(service: Service, request: Search, finish: Callable[[Ranking], T]) -> T:
    _check(request)
    seconds: dict[str, float] = {}
    collection = service.collection(request.collection)
    described_by = None
    for _ in range(ATTEMPTS):
        backbone = service.backbone_of(collection.live)
        if backbone is not described_by:
            with _timed(seconds, "decode"):
                pictures = [
                    _query_picture(service, backbone, file, request.box)
                    for file in request.pictures
                ]
                pictures += [
                    _query_picture(service, backbone, file, None)
                    for file in request.unlike_pictures
                ]
            with _timed(seconds, "describe"):
                query, described_by = _describe(backbone, pictures, request), backbone
        with _timed(seconds, "rank"), service.database.read() as connection, suppress(Overtaken):
            # Describing takes a while, and the generation may have switched meanwhile.
            collection = find_collection(connection, request.collection)
            if collection.live.fingerprint == backbone.fingerprint:
                live = service.indexes.of(collection)
                hits, fragments = _hits(connection, collection, live, backbone, query, request)
                end = request.offset + request.k
                page, after = (
                    hits[request.offset : end],
                    end if end < len(hits) and end <= MAX_OFFSET else None,
                )
                return finish(
                    Ranking(
                        connection,
                        collection,
                        backbone,
                        page,
                        fragments,
                        after,
                        live.pending,
                        seconds,
                    )
                )
    raise Unavailable("The collection is changing too quickly to search. Try again.")


def parse_box(text: str | None) -> Box | None:
    if not text:
        return None
    try:
        left, top, right, bottom = map(float, text.strip("[] ").split(","))
    except ValueError:
        raise Refusal(f"Give the box as left,top,right,bottom in pixels, not {text!r}.") from None
    return left, top, right, bottom


def _check(request: Search) -> None:
    if not (request.pictures or request.like or request.text.strip()):
        raise Refusal("Give something to search for: an image, text, or the id of a stored image.")
    if request.box and len(request.pictures) != 1:
        raise Refusal("A box needs exactly one image.")
    if (
        sum(map(len, (request.pictures, request.unlike_pictures, request.like, request.unlike)))
        > MAX_EXAMPLES
    ):
        raise Refusal(f"A search takes at most {MAX_EXAMPLES} examples.")


def _query_picture(
    service: Service, backbone: Backbone, file: BinaryIO, box: Box | None
) -> Picture:
    picture = decode(file, service.settings.max_pixels, box, backbone.side)
    if picture.is_blank:
        raise Refusal(
            f"The {'box' if box else 'picture'} is blank: it has one colour, and nothing drawn."
        )
    return picture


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
    connection: Connection,
    collection: Collection,
    live: LiveIndex,
    backbone: Backbone,
    query: Query,
    request: Search,
) -> tuple[Hits, dict[int, Fragment]]:
    query = replace(
        query,
        liked=[*query.liked, *_stored(connection, collection, request.like)],
        unliked=[*query.unliked, *_stored(connection, collection, request.unlike)],
    )
    among = live.allowed(connection, request.filter) if request.filter else None
    count = request.offset + request.k + 1  # one more shows whether another page follows
    ranker, without = Ranker(connection, live.index, backbone), [*request.like, *request.unlike]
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


def _answer(ranking: Ranking) -> Answer:
    hits, backbone = ranking.hits, ranking.backbone
    ids = hits.ids.tolist()
    images = ready_images(ranking.connection, ranking.collection.id, ids)
    # An image's first vector is of the whole picture, so only the others have a region to look up.
    in_part = hits.ids[hits.parts > 0].tolist()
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
            if part
            else None
        )
        region = box and [round(edge, 1) for edge in box]
        matches.append(Found(images[image_id], score, region or None, fragment is not None))
    return Answer(
        ranking.collection, matches, ranking.next_offset, ranking.pending, ranking.seconds
    )


def _box(channel: Channel, part: int) -> list[float] | None:
    if part >= len(channel.vectors):
        raise Overtaken
    return None if channel.boxes is None else channel.boxes[part].tolist()


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[stage] = seconds.get(stage, 0) + time.perf_counter() - started
