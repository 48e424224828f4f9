"""Putting the HTTP application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException

from app.api.access import needed_role
from app.api.context import Context
from app.api.guard import Guard
from app.api.metrics import Metrics
from app.api.pages import add_pages
from app.api.problems import MEDIA_TYPE, Problem, problem_for
from app.api.routes import (
    admin_collections,
    admin_images,
    admin_training,
    browse,
    pictures,
    search,
    sessions,
    status,
    synthesize,
)
from app.ingest.watching import Caretaker
from app.jobs.runner import Runner
from app.service import Service
from app.tokens import Tokens

INTRODUCTION = """Search pictures by what is drawn in them.

Press **Authorize** and paste a token, which `inkseek tokens show` prints; a browser that followed
the start-up link is already signed in. Routes under `/admin` need the admin token. Errors are
RFC 9457 problem details.
"""


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With each route's example as code, and what the guard adds: tokens and problems."""
        if self.openapi_schema is None:
            schema = super().openapi()
            components = schema["components"]
            components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            components["schemas"]["Problem"] = Problem.model_json_schema()
            for unused in ("HTTPValidationError", "ValidationError"):
                components["schemas"].pop(unused, None)
            content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
            for path, operations in schema["paths"].items():
                for operation in operations.values():
                    words, curl, example = operation["description"].rpartition("curl ")
                    operation["description"] = f"{words}```sh\n{curl}{example}\n```"
                    operation["responses"].pop("422", None)
                    operation["responses"]["default"] = {
                        "description": "A problem, with its cause.",
                        "content": content,
                    }
                    if needed_role(path):
                        operation["security"] = [{"token": []}]
            self.openapi_schema = schema
        return self.openapi_schema


def create_app(
    service: Service, public: bool = False, on_loopback: bool = True, takes_jobs: bool = True
) -> FastAPI:
    context = Context(
        service,
        Tokens(service.settings, service.data),
        Caretaker(service),
        Metrics(service),
        public,
        on_loopback,
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with service, context.caretaker, Runner(service) if takes_jobs else nullcontext():
            yield

    async def handle(_: Request, error: Exception) -> Response:
        return problem_for(error)

    app = Application(
        title="Inkseek",
        version=version("inkseek"),
        description=INTRODUCTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        exception_handlers={RequestValidationError: handle, HTTPException: handle},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.context = context
    for routes in (
        search,
        synthesize,
        browse,
        pictures,
        admin_images,
        admin_collections,
        admin_training,
        sessions,
        status,
    ):
        app.include_router(routes.router)
    add_pages(app)
    app.add_middleware(Guard, context=context)
    if origins := [origin.rstrip("/") for origin in service.settings.cors_origins]:
        # Without credentials: another site's page brings a token, and never gets the browser's
        # sign-in.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "X-Request-ID"],
            expose_headers=["X-Request-ID"],
        )
    return app
