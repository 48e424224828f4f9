"""Looking at collections, with the read token."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from app.api.context import MAX_ID, After, Here, ImageId, Limit, Name, Narrowing
from app.api.links import Image, Images, Links
from app.catalog.backbones import BackboneInfo, list_backbones
from app.catalog.collections import CollectionInfo, collection_info
from app.catalog.images import get_image, list_images
from app.errors import NotFound
from app.search.duplicates import duplicate_groups
from app.storage.tables import PRESENT, Status
from app.tokens import Role

router = APIRouter(tags=["Browse"])


class Duplicates(BaseModel):
    groups: list[list[Image]]
    total: int


@router.get("/backbones", summary="List the backbones")
def get_backbones(here: Here) -> list[BackboneInfo]:
    """The models that a collection can be indexed with.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/backbones
    """
    return list_backbones(here.service.backbones.records)


@router.get("/collections", summary="List the collections")
def get_collections(here: Here, request: Request) -> list[CollectionInfo]:
    """Every collection, with its counts.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/collections
    """
    return [
        _for_caller(request, collection_info(here.service, each.id))
        for each in here.service.collections()
    ]


@router.get("/collections/{name}", summary="Inspect a collection")
def get_collection(name: Name, here: Here, request: Request) -> CollectionInfo:
    """Its backbone, how many images are searchable, pending and failed, and its folder's state.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/collections/default
    """
    return _for_caller(request, collection_info(here.service, name))


@router.get("/collections/{name}/images", summary="Browse a collection")
def browse_images(
    name: Name,
    here: Here,
    request: Request,
    narrowing: Narrowing,
    after: After = 0,
    limit: Limit = 100,
) -> Images:
    """The searchable images in order of id, a page at a time.

    curl -H "Authorization: Bearer $TOKEN" 'localhost:8000/collections/default/images?tag=cat'
    """
    return Links(request).page(
        list_images(here.service, name, [Status.READY], narrowing, after, limit)
    )


@router.get("/collections/{name}/images/{image_id}", summary="Inspect an image")
def inspect_image(name: Name, image_id: ImageId, here: Here, request: Request) -> Image:
    """Its name, size, tags and metadata, with fresh addresses for its pictures.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/collections/default/images/17
    """
    info = get_image(here.service, name, image_id)
    if info.status not in PRESENT:
        raise NotFound(f"The collection has no image {image_id}.")
    return Links(request).image(info)


@router.get("/collections/{name}/duplicates", summary="List near-duplicates")
def get_duplicates(
    name: Name,
    here: Here,
    request: Request,
    offset: Annotated[int, Query(ge=0, le=MAX_ID, description="How many groups to skip.")] = 0,
    limit: Limit = 100,
) -> Duplicates:
    """Groups of images that are copies of one picture, largest group first.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/collections/default/duplicates
    """
    found, links = duplicate_groups(here.service, name, offset, limit), Links(request)
    return Duplicates(
        groups=[list(map(links.image, group)) for group in found.groups], total=found.total
    )


def _for_caller(request: Request, info: CollectionInfo) -> CollectionInfo:
    return info if request.state.role == Role.ADMIN else info.model_copy(update={"folder": None})
