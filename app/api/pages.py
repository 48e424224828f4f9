"""The search page and Swagger UI. Both are served whole from here, so they work offline."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

WEB = Path(__file__).parents[1] / "web"
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' blob: data:; "
    "media-src 'self' blob:; font-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'; style-src 'self'"
)


def add_pages(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(WEB / "index.html", headers={"Content-Security-Policy": POLICY})

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        # Swagger UI styles its elements inline.
        return FileResponse(
            WEB / "docs.html", headers={"Content-Security-Policy": f"{POLICY} 'unsafe-inline'"}
        )

    swagger = find_spec("fastapi_swagger")
    assert swagger and swagger.origin
    app.mount("/static/swagger", StaticFiles(directory=Path(swagger.origin).with_name("resources")))
    app.mount("/static", StaticFiles(directory=WEB))
