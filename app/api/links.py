"""Images as the API shows them: with signed addresses that work in an <img>."""

from typing import Any

from fastapi import Request
from pydantic import BaseModel, Field

from app.catalog.images import ImageInfo, ImagePage

_EXAMPLE = (
    "http://127.0.0.1:8000/images/17{}?v=9f86d081&sig=1799020800.5d41402abc4b2a76b9719d911017c592"
)


class Image(ImageInfo):
    image_url: str = Field(
        description="The picture, rendered if a browser cannot show it.",
        examples=[_EXAMPLE.format("")],
    )
    thumbnail_url: str = Field(examples=[_EXAMPLE.format("/thumbnail")])
    download_url: str = Field(
        description="The original file.", examples=[_EXAMPLE.format("/download")]
    )


class Images(BaseModel):
    images: list[Image]
    total: int = Field(examples=[630])
    next: int | None = Field(
        description="The `after` of the next page, if there is one.", examples=[17]
    )


class Links:
    def __init__(self, request: Request) -> None:
        self._base = str(request.base_url)
        self._signer = request.app.state.context.tokens.signer()

    def fields(self, info: ImageInfo) -> dict[str, Any]:
        # The version changes with the content, so that a replaced picture is not served from cache.
        address, query = (
            f"{self._base}images/{info.id}",
            f"?v={(info.hash or '')[:8]}&sig={self._signer.picture(info.id)}",
        )
        return info.__dict__ | {
            "image_url": address + query,
            "thumbnail_url": f"{address}/thumbnail{query}",
            "download_url": f"{address}/download{query}",
        }

    def image(self, info: ImageInfo) -> Image:
        return Image(**self.fields(info))

    def page(self, page: ImagePage) -> Images:
        return Images(
            images=[self.image(info) for info in page.images], total=page.total, next=page.next
        )
