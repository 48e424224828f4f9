"""Searching."""

import time
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Form, Request
from pydantic import BaseModel, Field

from app.api.context import MAX_ID, Here
from app.api.links import Image, Links
from app.api.routes.forms import CountingRoute, Fields, File
from app.search.filters import Filter
from app.search.labels import VOTERS, Label
from app.search.search import MAX_K, MAX_OFFSET, MAX_TEXT, Search, parse_box, parse_eyes, search
from models.backbones.base import Match as MatchKind

router = APIRouter(tags=["Search"], route_class=CountingRoute)

ImageIds = list[Annotated[int, Field(ge=0, le=MAX_ID)]]


class SearchForm(Fields):
    image: list[File] = Field(
        [], description="A sketch, cartoon, crop or photo. Repeat it for several examples."
    )
    collection: str = "default"
    k: int = Field(20, ge=1, le=MAX_K, description="How many matches to return.")
    text: str = Field("", max_length=MAX_TEXT, description="Words, alone or to steer the pictures.")
    match: MatchKind = Field(
        "subject",
        description=(
            "`subject` finds what is drawn, in any style. `shape` finds the very item, by outline "
            "and pose."
        ),
    )
    box: str = Field(
        "", description="Search with this part of the image: `left,top,right,bottom` in pixels."
    )
    eyes: str = Field(
        "", description="For a face backbone, where the eyes are: `x1,y1,x2,y2` in pixels."
    )
    like: ImageIds = Field(
        [], description="Ids of stored images to use as examples. They are left out of the answer."
    )
    unlike: ImageIds = Field([], description="Ids of stored images to move away from.")
    unlike_image: list[File] = Field([], description="Pictures to move away from.")
    folder: str = Field("", max_length=4096, description="Only images under this subfolder.")
    tag: list[str] = Field([], max_length=32, description="Only images with all these tags.")
    meta: list[str] = Field(
        [], max_length=32, description="Only images with all these `key=value` in their metadata."
    )
    min_score: float | None = Field(
        None, allow_inf_nan=False, description="Leave out matches that score less."
    )
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="How many matches to skip, for paging.")
    collapse: bool = Field(False, description="Show only the best of each set of near-duplicates.")
    explain: bool = Field(False, description="Also return what the backbone made of the query.")
    labels: int = Field(
        0, ge=0, le=VOTERS, description="How many of the query's likely labels to return."
    )


class Match(Image):
    score: float = Field(
        description="Higher is better. Only verified matches score above 1.", examples=[0.71]
    )
    verified: bool = Field(
        description="Whether the query was found, point for point, within the picture.",
        examples=[False],
    )
    region: list[float] | None = Field(
        description="`[left, top, right, bottom]` in the upright original, if a part matched.",
        examples=[None],
    )


class SeenQuery(BaseModel):
    pictures: dict[str, str] = Field(
        description="Data URLs by name, such as `aligned` and `synthesised`."
    )
    eyes: list[float] | None = Field(description="`[x1, y1, x2, y2]` in the upright original.")


class Matches(BaseModel):
    collection: str = Field(examples=["default"])
    backbone: str = Field(examples=["siglip2"])
    took_ms: float = Field(examples=[38.2])
    incomplete: bool = Field(
        description="Whether some pictures are not indexed yet.", examples=[False]
    )
    pending: int = Field(description="How many of them are known so far.")
    next_offset: int | None = Field(
        description="The `offset` of the next page, if there is one.", examples=[20]
    )
    labels: list[Label] = Field(description="The likeliest first, from the matches' folders.")
    query: SeenQuery | None = Field(
        description="With `explain`, if the backbone has something to show.", examples=[None]
    )
    matches: list[Match]


@router.post("/search", summary="Search a collection")
async def post_search(
    form: Annotated[SearchForm, Form(media_type="multipart/form-data")],
    here: Here,
    request: Request,
) -> Matches:
    """Rank a collection's pictures by what the query shows, best first.

    Pictures, a box, text and stored examples all combine, and so do the filters.

    curl -H "Authorization: Bearer $TOKEN" -F image=@sketch.png -F k=5 localhost:8000/search
    """
    asked = Search(
        collection=form.collection,
        pictures=[each.file for each in form.image],
        box=parse_box(form.box),
        eyes=parse_eyes(form.eyes),
        text=form.text,
        like=form.like,
        unlike=form.unlike,
        unlike_pictures=[each.file for each in form.unlike_image],
        match=form.match,
        filter=Filter.parse(form.folder, form.tag, form.meta),
        k=form.k,
        offset=form.offset,
        min_score=form.min_score,
        collapse=form.collapse,
        explain=form.explain,
        labels=form.labels,
    )
    answer = await to_thread.run_sync(search, here.service, asked, limiter=here.search_threads)
    for stage, seconds in answer.seconds.items():
        here.metrics.stages.labels(stage).observe(seconds)
    links = Links(request)
    return Matches(
        **answer.summary(),
        matches=[Match(**links.fields(each.image), **each.placing()) for each in answer.matches],
        took_ms=round(1000 * (time.perf_counter() - request.state.started), 1),
    )
