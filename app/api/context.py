"""What every route can reach, and the parameters that routes share."""

import os
import pathlib
from dataclasses import dataclass, field
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Path, Query, Request

from app.api.metrics import Metrics
from app.errors import Forbidden
from app.ingest.watching import Caretaker
from app.search.filters import Filter
from app.service import Service
from app.tokens import Tokens

MAX_ID = 2**63 - 1


@dataclass
class Context:
    service: Service
    tokens: Tokens
    caretaker: Caretaker
    metrics: Metrics
    public: bool
    on_loopback: bool
    searches: int = 0  # running or queued
    # Searches have threads of their own, so that a queue of them holds up no other route.
    search_threads: CapacityLimiter = field(
        default_factory=lambda: CapacityLimiter(2 + (os.cpu_count() or 1))
    )


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _filter(
    folder: Annotated[
        str, Query(description="Only images under this subfolder.", max_length=4096)
    ] = "",
    tag: Annotated[
        list[str], Query(description="Only images with all these tags.", max_length=32)
    ] = [],  # noqa: B006
    meta: Annotated[
        list[str], Query(description="Only images with all these `key=value`.", max_length=32)
    ] = [],  # noqa: B006
) -> Filter:
    return Filter.parse(folder, tag, meta)


Here = Annotated[Context, Depends(_context)]
Narrowing = Annotated[Filter, Depends(_filter)]
Name = Annotated[str, Path(description="The collection's name.", examples=["default"])]
ImageId = Annotated[int, Path(ge=0, le=MAX_ID, description="The image's id.", examples=[17])]
After = Annotated[int, Query(ge=0, le=MAX_ID, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most to return.")]


def allowed_folder(here: Here, folder: str) -> pathlib.Path:
    """Links are resolved first, and the answer never reveals what lies outside the roots."""
    resolved = pathlib.Path(os.path.realpath(folder))
    if not any(
        resolved.is_relative_to(root.expanduser().resolve()) for root in here.service.settings.roots
    ):
        raise Forbidden(
            "The API indexes only folders under those that the owner names in INKSEEK_ROOTS."
        )
    return resolved
