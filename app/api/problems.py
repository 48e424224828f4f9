"""Errors as RFC 9457 problem details."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from app.errors import DatabaseAway, as_refusal, explain

MEDIA_TYPE = "application/problem+json"
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}

log = logging.getLogger("inkseek")


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(examples=["There is no collection 'posters'."])


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **extra: Any
) -> JSONResponse:
    detail = detail.encode(errors="replace").decode()
    body = (
        Problem(title=HTTPStatus(status).phrase, status=status, detail=detail).model_dump() | extra
    )
    return JSONResponse(body, status, {**HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE)


def problem_for(error: BaseException) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        return problem(422, explain(error.errors()))
    # FastAPI reports whatever stops it reading a body as a bare 400, with the reason as its cause.
    cause = error.__cause__ if isinstance(error, HTTPException) else None
    if refusal := as_refusal(cause or error):
        if isinstance(refusal, DatabaseAway):  # its message may name hosts and users
            log.error("%s", refusal)
            return problem(503, "The database is busy or not answering. Try again shortly.")
        return problem(refusal.status, str(refusal))
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    log.error("A request failed.", exc_info=error)
    return problem(500, "Inkseek met an unexpected error. The server's log has the details.")
