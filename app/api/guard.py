"""The gate that every request passes before a byte of its body is read."""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access import QUERIES, authorize
from app.api.context import Context
from app.api.problems import problem_for
from app.errors import TooLarge, Unavailable
from app.logs import events, request_id

MEGABYTE = 2**20
REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
PROBES = ("/health", "/ready", "/metrics")
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    # The page and the API's documentation set their own. Nothing else may run as a page.
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
}


class Guard:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app, self._context = app, context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, started, status = Request(scope), time.perf_counter(), 0
        given = request.headers.get("x-request-id", "")
        request_id.set(name := given if REQUEST_ID.fullmatch(given) else secrets.token_hex(8))

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                if scope["path"].startswith("/static/"):
                    headers["Cache-Control"] = "no-cache"
                for header, value in (*HEADERS.items(), ("X-Request-ID", name)):
                    headers.setdefault(header, value)
            await send(message)

        try:
            request.state.started = started
            request.state.role = authorize(self._context, request)
            with self._place_in_queue(scope["path"]):
                await self._app(scope, self._limited(request, receive), send_with_headers)
        except Exception as error:
            if status:
                raise
            await problem_for(error)(scope, receive, send_with_headers)
        finally:
            self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """By the route's pattern alone, because an address may hold a signature or a token."""
        route = getattr(scope.get("route"), "path", "other")
        self._context.metrics.requests.labels(route, status).inc()
        self._context.metrics.seconds.labels(route).observe(seconds)
        if route not in PROBES:
            fields = {"method": scope["method"], "route": route, "status": status}
            events.info("Request.", extra={"fields": fields | {"ms": round(1000 * seconds, 1)}})

    @contextmanager
    def _place_in_queue(self, path: str) -> Iterator[None]:
        context, is_search = self._context, path in QUERIES
        if is_search and context.searches >= context.service.settings.max_searches:
            raise Unavailable(
                "Too many searches are queued (INKSEEK_MAX_SEARCHES). Try again shortly."
            )
        context.searches += is_search
        try:
            yield
        finally:
            context.searches -= is_search

    def _limited(self, request: Request, receive: Receive) -> Receive:
        """Files are spooled to disk. Any other body is held in memory, so it has a small limit."""
        path = request.scope["path"]
        takes_files = path in QUERIES or path.startswith("/admin")
        if takes_files and request.headers.get("content-type", "").lower().startswith(
            "multipart/form-data"
        ):
            megabytes, hint = (
                self._context.service.settings.max_upload_mb,
                " (INKSEEK_MAX_UPLOAD_MB)",
            )
        else:
            megabytes, hint = 1, ""
        received = 0

        def check(size: int) -> None:
            if size > megabytes * MEGABYTE:
                raise TooLarge(f"The request is over the limit of {megabytes} MB{hint}.")

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        check(int(request.headers.get("content-length", 0)))
        return counting
