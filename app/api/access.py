"""Who a request is from, and what its path needs. Whatever is not listed as open is closed."""

import ipaddress
import re
from urllib.parse import urlsplit

from fastapi import Request

from app.api.context import Context
from app.errors import Forbidden, Unauthorized
from app.tokens import Role

OPEN = re.compile(r"/(|docs|openapi\.json|health|ready|signin|session|static/.*)")
QUERIES = ("/search", "/synthesize")  # they take pictures from readers, and share one queue
PICTURE = re.compile(r"/images/([0-9]{1,18})(/\w+)?")


def needed_role(path: str) -> Role:
    if OPEN.fullmatch(path):
        return Role.NOBODY
    return Role.ADMIN if path.startswith("/admin") else Role.READ


def authorize(context: Context, request: Request) -> Role:
    """The caller's own role, apart from what a public server grants everyone."""
    path = request.scope["path"]
    needed = needed_role(path)
    picture, signature = PICTURE.fullmatch(path), request.query_params.get("sig")
    if picture and signature and context.tokens.signer().opens_picture(int(picture[1]), signature):
        return Role.NOBODY
    role = _role(context, request)
    if role >= needed:
        return role
    if needed == Role.READ and context.public:
        _check_host(context, request)
        return role
    if role == Role.READ:
        raise Forbidden("This needs the admin token, and the read token was given.")
    if "authorization" in request.headers:
        raise Unauthorized(
            "The token is wrong, or has been rotated. `inkseek tokens show` prints it."
        )
    kind = "the admin" if needed == Role.ADMIN else "a"
    raise Unauthorized(
        f"This needs {kind} token, as `Authorization: Bearer <token>`. `inkseek tokens show` "
        "prints it."
    )


def is_own_page(request: Request) -> bool:
    """Cookies ignore ports, so even a strict one goes out with requests from other local pages."""
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    source = request.headers.get("origin") or request.headers.get("referer")
    if source is None:
        return request.method in ("GET", "HEAD")
    return source.partition("://")[2].partition("/")[0] == request.headers.get("host")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _role(context: Context, request: Request) -> Role:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return context.tokens.role_of(token.strip())
    session = request.cookies.get(context.tokens.cookie)
    return (
        context.tokens.signer().role_in(session)
        if session and is_own_page(request)
        else Role.NOBODY
    )


def _check_host(context: Context, request: Request) -> None:
    """A site can point its own name at loopback, and its page could then read a public server."""
    try:
        host = urlsplit("//" + request.headers.get("host", "")).hostname or ""
    except ValueError:
        host = ""
    if (
        context.on_loopback
        and not is_loopback(host)
        and host not in context.service.settings.public_hosts
    ):
        raise Forbidden(
            f"This server is public on loopback only. Behind a proxy, add {host!r} to "
            "INKSEEK_PUBLIC_HOSTS."
        )
