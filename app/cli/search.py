"""`inkseek search`."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from typer import Argument, Option

from app.cli.options import (
    AsJson,
    CollectionName,
    EyesAt,
    InBox,
    InFolder,
    MatchKind,
    WithTags,
    WithValues,
    open_service,
)

if TYPE_CHECKING:
    from app.search.search import Found


def search(
    images: Annotated[
        list[Path] | None, Argument(metavar="[IMAGE]...", help="Example pictures.")
    ] = None,
    text: Annotated[
        str, Option("--text", "-t", help="Words, alone or to steer the pictures.")
    ] = "",
    collection: CollectionName = "default",
    k: Annotated[int, Option("-k", min=1, max=1000, help="How many matches to print.")] = 20,
    match: MatchKind = "subject",
    box: InBox = "",
    eyes: EyesAt = "",
    like: Annotated[
        list[int] | None, Option(metavar="ID", help="A stored image as an example. Repeatable.")
    ] = None,
    unlike: Annotated[
        list[int] | None, Option(metavar="ID", help="A stored image to move away from. Repeatable.")
    ] = None,
    unlike_image: Annotated[
        list[Path] | None, Option(help="A picture to move away from. Repeatable.")
    ] = None,
    folder: InFolder = "",
    tag: WithTags = None,
    meta: WithValues = None,
    min_score: Annotated[float | None, Option(help="Leave out matches that score less.")] = None,
    offset: Annotated[int, Option(min=0, max=9000, help="How many matches to skip.")] = 0,
    collapse: Annotated[
        bool, Option("--collapse", help="Show only the best of near-duplicates.")
    ] = False,
    labels: Annotated[
        int, Option(min=0, help="Also print this many of the query's likely labels.")
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Rank a collection's pictures by what the query shows."""
    from app.cli.output import print_json, print_table, say
    from app.search import search as searching
    from app.search.filters import Filter
    from app.storage.files import seekable

    with ExitStack() as stack:

        def opened(path: Path) -> BinaryIO:
            return seekable(stack.enter_context(path.open("rb")))

        request = searching.Search(
            collection=collection,
            pictures=[opened(path) for path in images or ()],
            box=searching.parse_box(box),
            eyes=searching.parse_eyes(eyes),
            text=text,
            like=like or (),
            unlike=unlike or (),
            unlike_pictures=[opened(path) for path in unlike_image or ()],
            match=match,
            filter=Filter.parse(folder, tag or (), meta or ()),
            k=k,
            offset=offset,
            min_score=min_score,
            collapse=collapse,
            labels=labels,
        )
        service = stack.enter_context(open_service())
        started = time.perf_counter()
        answer = searching.search(service, request)
        took_ms = round(1000 * (time.perf_counter() - started), 1)

    if answer.incomplete:
        say(f"The collection is incomplete: {answer.pending} pictures are not indexed yet.")
    if as_json:
        matches = [each.image.model_dump() | each.placing() for each in answer.matches]
        print_json(answer.summary() | {"took_ms": took_ms, "matches": matches})
        return
    if answer.labels:
        print_table(
            ("confidence", "label"),
            ((f"{each.confidence:.2f}", each.label) for each in answer.labels),
        )
        print()
    rows = [
        [f"{each.score:.3f}", each.image.id, each.image.title, _where(each)]
        for each in answer.matches
    ]
    print_table(("score", "id", "name", "region" if any(row[3] for row in rows) else ""), rows)


def _where(found: "Found") -> str:
    box = ",".join(f"{edge:.0f}" for edge in found.region or ())
    return f"{box} (verified)" if found.verified else box
