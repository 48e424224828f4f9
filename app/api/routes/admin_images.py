"""Adding, changing and deleting images."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request
from pydantic import BaseModel, Field, Json, WithJsonSchema

from app.api.context import After, Here, ImageId, Limit, Name, Narrowing
from app.api.links import Image, Images, Links
from app.api.problems import problem
from app.api.routes.forms import CountingRoute, Fields, File
from app.catalog import images, spreadsheets
from app.catalog.annotations import Annotations, Label, Metadata, Tags
from app.catalog.spreadsheets import ImportReport
from app.errors import Refusal
from app.ingest.uploads import Outcome, Result, Upload, add_uploads, replace_upload
from app.storage.tables import PRESENT, Status

router = APIRouter(prefix="/admin/collections/{name}", tags=["Images"], route_class=CountingRoute)

MULTIPART = Form(media_type="multipart/form-data")
JsonText = Annotated[Json[Metadata], WithJsonSchema({"type": "string"})]


class UploadForm(Fields):
    images: list[File] = Field(
        description="One picture or many. Each file's name becomes its image's name."
    )
    external_id: list[Label] = Field(
        [], description="The caller's own id: one for each picture, in order."
    )
    metadata: list[JsonText] = Field(
        [], description="A JSON object: one for all the pictures, or one for each."
    )
    tag: Tags = Field([], description="Tags for all the pictures.")
    replace: bool = Field(False, description="Overwrite an upload that has the same id or name.")


class ReplacementForm(Fields):
    image: File = Field(description="The new picture.")


class ImportForm(Fields):
    file: File = Field(description="A CSV file with a `name`, `file` or `path` column.")
    encoding: str | None = Field(
        None, max_length=32, description="Needed only outside UTF-8, UTF-16 and Windows-1252."
    )


class UploadResult(BaseModel):
    name: str = Field(examples=["tom.png"])
    outcome: Outcome
    id: int | None = Field(examples=[17])
    error: str | None = Field(description="Why it was refused.", examples=[None])
    image: Image | None


class UploadResults(BaseModel):
    results: list[UploadResult]


@router.post("/images", summary="Upload images", response_model=UploadResults)
def post_images(
    name: Name, form: Annotated[UploadForm, MULTIPART], here: Here, request: Request
) -> Any:
    """They are searchable when this answers, and repeating it is harmless.

    A bad file or a taken name fails alone. If every file fails, the answer is a problem that holds
    the `results`.

    curl -H "Authorization: Bearer $TOKEN" -F images=@tom.png -F external_id=A-17 \\
      localhost:8000/admin/collections/default/images
    """
    results, links = (
        add_uploads(here.service, name, _uploads(form)),
        Links(request),
    )
    answer = UploadResults(results=[_shown(result, links) for result in results])
    if all(result.refusal for result in results) and (refusal := results[0].refusal):
        return problem(
            refusal.status, f"{results[0].name}: {refusal}", **answer.model_dump(mode="json")
        )
    return answer


@router.get("/images", summary="List images by status")
def get_images(
    name: Name,
    here: Here,
    request: Request,
    narrowing: Narrowing,
    status: Annotated[
        list[Status], Query(description="`failed` lists the failures with their reasons.")
    ] = [*PRESENT],  # noqa: B006
    external_id: Annotated[str | None, Query(description="Only the upload with this id.")] = None,
    after: After = 0,
    limit: Limit = 100,
) -> Images:
    """In order of id, a page at a time.

    curl -H "Authorization: Bearer $TOKEN" \\
      'localhost:8000/admin/collections/default/images?status=failed'
    """
    return Links(request).page(
        images.list_images(here.service, name, status, narrowing, after, limit, external_id)
    )


@router.put("/images/{image_id}", summary="Replace an upload's picture")
def put_image(
    name: Name,
    image_id: ImageId,
    form: Annotated[ReplacementForm, MULTIPART],
    here: Here,
    request: Request,
) -> Image:
    """It keeps its id, name, tags and metadata.

    curl -H "Authorization: Bearer $TOKEN" -X PUT -F image=@tom-2.png \\
      localhost:8000/admin/collections/default/images/17
    """
    return Links(request).image(replace_upload(here.service, name, image_id, form.image.file))


@router.patch("/images/{image_id}", summary="Annotate an image")
def patch_image(
    name: Name, image_id: ImageId, body: Annotations, here: Here, request: Request
) -> Image:
    """Set its tags, its metadata or both.

    curl -H "Authorization: Bearer $TOKEN" -X PATCH --json '{"tags": ["cat"]}' \\
      localhost:8000/admin/collections/default/images/17
    """
    return Links(request).image(images.annotate_image(here.service, name, image_id, body))


@router.delete("/images/{image_id}", status_code=204, summary="Delete an image")
def delete_image(name: Name, image_id: ImageId, here: Here) -> None:
    """An upload is removed. A folder's file stays where it is, and is excluded from then on.

    curl -H "Authorization: Bearer $TOKEN" -X DELETE \\
      localhost:8000/admin/collections/default/images/17
    """
    images.delete_image(here.service, name, image_id)


@router.post("/images/{image_id}/restore", summary="Restore an excluded image")
def post_restore(name: Name, image_id: ImageId, here: Here, request: Request) -> Image:
    """Undo the deletion of a folder's image.

    curl -H "Authorization: Bearer $TOKEN" -X POST \\
      localhost:8000/admin/collections/default/images/17/restore
    """
    return Links(request).image(images.restore_image(here.service, name, image_id))


@router.post("/metadata", summary="Import tags and metadata from CSV")
def post_metadata(name: Name, form: Annotated[ImportForm, MULTIPART], here: Here) -> ImportReport:
    """Each row names an image. A `tags` column adds tags, and every other column is a metadata key.

    curl -H "Authorization: Bearer $TOKEN" -F file=@catalogue.csv \\
      localhost:8000/admin/collections/default/metadata
    """
    return spreadsheets.import_csv(here.service, name, form.file.file, form.encoding)


def _uploads(form: UploadForm) -> list[Upload]:
    count = len(form.images)
    if len(form.external_id) not in (0, count) or len(form.metadata) not in (0, 1, count):
        raise Refusal(
            f"Give one external_id for each of the {count} images, and metadata once or for each."
        )
    return [
        Upload(
            (file.filename or "").replace("%22", '"'),  # as browsers and curl escape it
            file.file,
            form.external_id[number] if form.external_id else None,
            Annotations(
                tags=form.tag or None,
                metadata=form.metadata[number % len(form.metadata)] if form.metadata else None,
            ),
            form.replace,
        )
        for number, file in enumerate(form.images)
    ]


def _shown(result: Result, links: Links) -> UploadResult:
    return UploadResult(
        name=result.name,
        outcome=result.outcome,
        id=result.image.id if result.image else None,
        error=str(result.refusal) if result.refusal else None,
        image=links.image(result.image) if result.image else None,
    )
