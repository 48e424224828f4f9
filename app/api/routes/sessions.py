"""Signing a browser in and out."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from app.api.access import is_own_page
from app.api.context import Here
from app.errors import Forbidden, Unauthorized
from app.tokens import SESSION_SECONDS, Role

router = APIRouter(tags=["Sign-in"])


class Session(BaseModel):
    role: Literal["admin", "read"] | None = Field(
        description="Null if the caller is not signed in."
    )
    public: bool = Field(description="Whether anyone may search.", examples=[False])


class Credentials(BaseModel):
    token: str = Field(description="The admin token or the read token.", examples=["3f9a…"])


@router.get(
    "/signin", status_code=303, response_class=RedirectResponse, summary="Follow the start-up link"
)
async def get_signin(
    code: Annotated[str, Query(description="From the link.")], here: Here, request: Request
) -> Response:
    """Signs the browser in as the admin and opens the page. The link works once.

    curl -c cookies.txt 'localhost:8000/signin?code=CODE'
    """
    if here.tokens.redeem(code):
        return _with_session(RedirectResponse("/", 303), here, request, Role.ADMIN)
    if "text/html" in request.headers.get("accept", ""):
        return RedirectResponse("/#link-used", 303)  # the page explains, and asks for a token
    raise Unauthorized(
        "This link has been used, or is from an earlier start. Sign in with a token."
    )


@router.get("/session", summary="Ask who is signed in")
async def get_session(here: Here, request: Request) -> Session:
    """The role that the caller's token or cookie gives.

    curl -H "Authorization: Bearer $TOKEN" localhost:8000/session
    """
    return _session(here, request.state.role)


@router.post("/session", summary="Sign in with a token")
async def post_session(
    body: Credentials, here: Here, request: Request, response: Response
) -> Session:
    """Sets a cookie that only this server's own page can use.

    curl -c cookies.txt --json '{"token": "TOKEN"}' localhost:8000/session
    """
    _refuse_other_sites(request)
    if (role := here.tokens.role_of(body.token.strip())) == Role.NOBODY:
        raise Unauthorized("That is neither the admin token nor the read token.")
    _with_session(response, here, request, role)
    return _session(here, role)


@router.delete("/session", status_code=204, summary="Sign out")
async def delete_session(here: Here, request: Request, response: Response) -> None:
    """Clears the browser's cookie.

    curl -c cookies.txt -X DELETE localhost:8000/session
    """
    _refuse_other_sites(request)
    response.delete_cookie(here.tokens.cookie)


def _refuse_other_sites(request: Request) -> None:
    if "origin" in request.headers and not is_own_page(request):
        raise Forbidden("Only Inkseek's own page may sign a browser in or out.")


def _session(here: Here, role: Role) -> Session:
    return Session.model_validate(
        {"role": role.name.lower() if role else None, "public": here.public}
    )


def _with_session(response: Response, here: Here, request: Request, role: Role) -> Response:
    session, secure = here.tokens.signer().session(role), request.url.scheme == "https"
    response.set_cookie(
        here.tokens.cookie,
        session,
        SESSION_SECONDS,
        secure=secure,
        httponly=True,
        samesite="strict",
    )
    return response
