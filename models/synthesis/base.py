"""What the service knows about a backbone that synthesises."""

from typing import Literal, Protocol, runtime_checkable

from PIL import Image

from models.backbones.base import Backbone
from models.pictures.decoding import Picture

Rendering = Literal["sketch", "photo"]


@runtime_checkable
class Synthesizes(Backbone, Protocol):
    def synthesize(self, picture: Picture, to: Rendering) -> Image.Image:
        """The picture's main face, aligned, as a grey sketch or a colour photo."""
