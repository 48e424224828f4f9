"""Training backbones, and reading about the trained ones."""

from typing import Annotated, Any

from fastapi import APIRouter, Path
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from app.api.context import Here, allowed_folder
from app.api.routes.admin_collections import Folder
from app.jobs import queue
from app.jobs.queue import JobInfo
from app.training import run, versions
from app.training.order import Request

router = APIRouter(prefix="/admin", tags=["Training"])

# A report is a page of no origin, which shows only what it holds and runs nothing.
REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"
)
EXAMPLE: dict[str, Any] = {
    "gallery": "/mnt/art/characters",
    "backbone": "siglip2",
    "name": "studio",
}

TrainedName = Annotated[str, Path(description="A trained backbone's name.", examples=["studio"])]


class Training(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    gallery: Folder
    queries: Folder | None = None


class TrainedRecord(BaseModel):
    name: str = Field(examples=["studio"])
    version: str = Field(examples=["5d41402abc4b2a76"])
    backbone: str = Field(description="The one that it started from.", examples=["siglip2"])
    details: dict[str, Any] = Field(description="Its settings, history and validation figures.")


@router.post("/train", status_code=202, summary="Train a backbone")
def post_train(body: Training, here: Here) -> JobInfo:
    """As `inkseek train` does, in the background. The job's `result` has the validation figures.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/admin/train \\
      --json '{"gallery": "/mnt/art/characters", "backbone": "siglip2", "name": "studio"}'
    """
    body.gallery = str(allowed_folder(here, body.gallery))
    body.queries = body.queries and str(allowed_folder(here, body.queries))
    run.check(here.service.backbones, body)
    with here.service.database.write() as connection:
        return queue.submit_training(connection, body.model_dump())


@router.get("/backbones/{backbone}", summary="Read a trained backbone's record")
def get_record(backbone: TrainedName, here: Here) -> TrainedRecord:
    """Of its latest version.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/admin/backbones/studio
    """
    saved = versions.latest(here.service, backbone)
    return TrainedRecord(
        name=saved.name, version=saved.version, backbone=saved.base, details=dict(saved.details)
    )


@router.get(
    "/backbones/{backbone}/report",
    summary="Read a trained backbone's report",
    response_class=HTMLResponse,
)
def get_report(backbone: TrainedName, here: Here) -> HTMLResponse:
    """One HTML file, which holds its charts and pictures.

    curl -H "Authorization: Bearer $TOKEN" -o report.html \\
      localhost:8000/admin/backbones/studio/report
    """
    page = versions.report(here.service, backbone)
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


@router.delete("/backbones/{backbone}", status_code=204, summary="Delete a trained backbone")
def delete_backbone(backbone: TrainedName, here: Here) -> None:
    """It is refused while a collection uses it.

    curl -H "Authorization: Bearer $TOKEN" -X DELETE localhost:8000/admin/backbones/studio
    """
    versions.delete(here.service, backbone)
