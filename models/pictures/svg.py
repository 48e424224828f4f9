"""Rendering an SVG from its own bytes alone."""

import base64
import io
import re
from typing import BinaryIO
from xml.etree import ElementTree

from PIL import Image

from models.errors import PictureError
from models.pictures.limits import MAX_SVG_BYTES, check_pixels

DPI = 96
PIXELS_PER_UNIT = {
    "": 1,
    "px": 1,
    "pt": DPI / 72,
    "pc": DPI / 6,
    "in": DPI,
    "cm": DPI / 2.54,
    "mm": DPI / 25.4,
}


def render_svg(file: BinaryIO, side: int, max_pixels: int) -> tuple[Image.Image, tuple[int, int]]:
    """The drawing with `side` px on its longer side, and the size that it declares."""
    import resvg_py

    if len(markup := file.read(MAX_SVG_BYTES + 1)) > MAX_SVG_BYTES:
        raise PictureError(f"The SVG file is over the limit of {MAX_SVG_BYTES // 2**20} MB.")
    root = ElementTree.fromstring(markup)
    _drop_outside_references(root, max_pixels)
    png = resvg_py.svg_to_bytes(
        svg_string=ElementTree.tostring(root, encoding="unicode"),
        width=side,
        height=side,
        dpi=DPI,
        skip_system_fonts=root.find(".//{*}text") is None,
    )
    image = Image.open(io.BytesIO(png))
    return image, _declared_size(root) or image.size


def _drop_outside_references(root: ElementTree.Element, max_pixels: int) -> None:
    """Keep links within the document and embedded rasters; the renderer would open any other."""
    # The renderer finds no drawing in a document that leaves out the namespace, though people do.
    if not root.tag.startswith("{"):
        root.set("xmlns", "http://www.w3.org/2000/svg")
    for element in root.iter():
        embeds = element.tag.rpartition("}")[2] in ("image", "feImage")
        for name, target in list(element.attrib.items()):
            if embeds and name.rpartition("}")[2] == "href" and not _is_inside(target, max_pixels):
                del element.attrib[name]


def _is_inside(target: str, max_pixels: int) -> bool:
    if re.fullmatch(r"#[\w.:-]+", target) or target.startswith("data:image/svg+xml"):
        return True  # the renderer opens no files for a nested SVG
    if embedded := re.match(r"data:[\w/+-]*;base64,", target):
        raster = io.BytesIO(base64.b64decode(target[embedded.end() :] + "=="))
        check_pixels(Image.open(raster, formats=("PNG", "JPEG", "GIF", "WEBP")).size, max_pixels)
        return True
    return False


def _declared_size(root: ElementTree.Element) -> tuple[int, int] | None:
    sides = [_length(root.get(name, "")) for name in ("width", "height")]
    if not all(sides):
        sides = [_length(part) for part in re.split(r"[\s,]+", root.get("viewBox", "").strip())[2:]]
    return (sides[0], sides[1]) if len(sides) == 2 and all(sides) else None


def _length(text: str) -> int:
    """In whole pixels, or 0 for a length that depends on the page around the drawing."""
    match = re.fullmatch(r"(\d{0,7}\.?\d{1,20})([a-z]*)", text.strip())
    pixels = round(float(match[1]) * PIXELS_PER_UNIT.get(match[2], 0)) if match else 0
    return pixels if pixels < 2**31 else 0
