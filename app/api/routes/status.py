"""Health, readiness and metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from app.api.context import Here
from app.errors import Unavailable

router = APIRouter(tags=["Status"])


class State(BaseModel):
    status: str = Field(examples=["ok"])


@router.get("/health", summary="Check that the server is alive")
async def get_health() -> State:
    """Answers as soon as the process listens.

    curl localhost:8000/health
    """
    return State(status="ok")


@router.get("/ready", summary="Check that searches will be answered at once")
def get_ready(here: Here) -> State:
    """503 until every collection's model and index are loaded. Indexing may still be under way.

    curl localhost:8000/ready
    """
    service = here.service
    for collection in service.collections():
        if not (
            service.backbone_of(collection.live).is_loaded and service.indexes.is_loaded(collection)
        ):
            # Anyone may call this route, so the cause, which may name paths, stays in the log.
            failed = collection.id in here.caretaker.problems
            raise Unavailable(
                "A model or index could not be loaded; the log says why."
                if failed
                else "Models and indexes are loading."
            )
    return State(status="ok")


@router.get("/metrics", summary="Read the Prometheus metrics", response_class=PlainTextResponse)
def get_metrics(here: Here) -> Response:
    """Requests, the time in each stage of a search, images by status, and unfinished jobs.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/metrics
    """
    return Response(generate_latest(here.metrics.registry), media_type=CONTENT_TYPE_LATEST)
