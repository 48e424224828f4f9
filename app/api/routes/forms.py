"""Multipart forms, as browsers, curl and Swagger UI send them."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Request, Response, UploadFile
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, WithJsonSchema, model_validator
from starlette.exceptions import HTTPException

from app.api.access import QUERIES
from app.errors import TooLarge
from app.search.search import MAX_EXAMPLES

# Swagger UI shows a file picker only for this schema.
File = Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]


OTHER_FIELDS = 256  # beside an upload's two for each file


class CountingRoute(APIRoute):
    """Stops reading a form at the first file too many."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def counting(request: Request) -> Response:
            limit, reason = MAX_EXAMPLES, "examples in one search"
            if self.path not in QUERIES:
                limit = request.app.state.context.service.settings.max_batch
                reason = "files in one upload (INKSEEK_MAX_BATCH)"
            try:
                form = await request.form(max_files=limit, max_fields=2 * limit + OTHER_FIELDS)
            except HTTPException as error:
                if error.detail.startswith("Too many files"):
                    raise TooLarge(f"The limit is {limit} {reason}.") from None
                raise
            try:
                return await handle(request)
            finally:
                await form.close()

        return counting


class Fields(BaseModel):
    """A misspelt filter would silently widen a search, so unknown fields are refused."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: Any) -> Any:
        """Forms send a field that was left empty as an empty string."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in ("", [""])}
