"""The pictures themselves."""

from contextlib import ExitStack
from typing import Annotated, Any, BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from app.api.context import Here, ImageId
from app.catalog import originals
from app.errors import NotFound
from app.storage.database import AnyRow
from models.pictures.formats import Format, identify

CACHE = {"Cache-Control": "private, max-age=86400"}
BINARY: dict[int | str, dict[str, Any]] = {
    200: {"description": "The picture.", "content": {"image/*": {}}}
}


async def _signed(
    sig: Annotated[
        str, Query(description="From an answer's address. It stands in for a token.")
    ] = "",
    v: Annotated[str, Query(description="Changes with the content, for caches.")] = "",
) -> None:
    """For the documentation; the guard checks the signature."""


router = APIRouter(
    prefix="/images/{image_id}",
    tags=["Pictures"],
    dependencies=[Depends(_signed)],
    responses=BINARY,
    default_response_class=Response,
)


@router.get("", summary="Show a picture")
def get_picture(image_id: ImageId, here: Here) -> Response:
    """The original if browsers can show it, and otherwise a JPEG rendition.

    curl -H "Authorization: Bearer $TOKEN" -o picture localhost:8000/images/17
    """
    row, file, format_ = _open(here, image_id)
    if format_.browser_shows:
        return _stream(file, format_.media_type, {})
    with file:
        jpeg = originals.preview(here.service, file, row.page)
    return Response(jpeg, media_type="image/jpeg", headers=CACHE)


@router.get("/thumbnail", summary="Show a thumbnail")
def get_thumbnail(image_id: ImageId, here: Here) -> Response:
    """A JPEG of at most 320 pixels a side.

    curl -H "Authorization: Bearer $TOKEN" -o small.jpg localhost:8000/images/17/thumbnail
    """
    jpeg = originals.thumbnail(here.service, originals.visible_image(here.service, image_id))
    return Response(jpeg, media_type="image/jpeg", headers=CACHE)


@router.get("/download", summary="Download an original")
def get_download(image_id: ImageId, here: Here) -> Response:
    """The file as it was saved, always as an attachment.

    curl -H "Authorization: Bearer $TOKEN" -o original localhost:8000/images/17/download
    """
    row, file, format_ = _open(here, image_id)
    disposition = f"attachment; filename*=UTF-8''{quote(row.name.rpartition('/')[2], safe='')}"
    return _stream(file, format_.media_type, {"Content-Disposition": disposition})


def _open(here: Here, image_id: int) -> tuple[AnyRow, BinaryIO, Format]:
    row = originals.visible_image(here.service, image_id)
    with ExitStack() as stack:
        file = stack.enter_context(originals.original(here.service, row))
        if (format_ := identify(file)) is None:
            raise NotFound(f"The file of image {image_id} is not a picture.")
        stack.pop_all()
    return row, file, format_


def _stream(file: BinaryIO, media_type: str, headers: dict[str, str]) -> Response:
    """By its descriptor, because its path may lead elsewhere by now. Ranges are honoured."""
    return FileResponse(
        f"/dev/fd/{file.fileno()}",
        headers=CACHE | headers,
        media_type=media_type,
        background=BackgroundTask(file.close),
    )
