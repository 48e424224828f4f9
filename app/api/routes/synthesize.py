"""Turning a photo of a face into a sketch, and back."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Form, Response
from pydantic import Field

from app.api.context import Here
from app.api.routes.forms import CountingRoute, Fields, File
from app.search.search import parse_box, parse_eyes
from app.synthesis import Synthesis, synthesize
from models.synthesis.base import Rendering

router = APIRouter(tags=["Search"], route_class=CountingRoute)


class SynthesisForm(Fields):
    image: File = Field(description="A photo or a sketch of a face. It need not be aligned.")
    backbone: str = Field(max_length=64, description="One that was trained from `face-markov`.")
    to: Rendering = Field("sketch", description="What to make.")
    box: str = Field(
        "", description="Take the face in this part of the image: `left,top,right,bottom`."
    )
    eyes: str = Field("", description="Where the eyes are: `x1,y1,x2,y2` in pixels.")


@router.post(
    "/synthesize",
    summary="Turn a photo of a face into a sketch, or back",
    response_class=Response,
    responses={200: {"description": "The aligned face, 200×250.", "content": {"image/png": {}}}},
)
async def post_synthesize(
    form: Annotated[SynthesisForm, Form(media_type="multipart/form-data")], here: Here
) -> Response:
    """The image's main face as a grey sketch or a colour photo, in the manner of the pairs that
    the backbone was trained on.

    curl -H "Authorization: Bearer $TOKEN" -F image=@me.jpg -F backbone=artist -o sketch.png \\
      localhost:8000/synthesize
    """
    asked = Synthesis(form.backbone, form.to, parse_box(form.box), parse_eyes(form.eyes))
    png = await to_thread.run_sync(
        synthesize, here.service, asked, form.image.file, limiter=here.search_threads
    )
    return Response(png, media_type="image/png")
