"""Opening each format as one Pillow image, without decoding more than its header."""

import io
import zipfile
from typing import BinaryIO

from PIL import Image

from models.errors import PictureError, SetupError
from models.pictures.formats import Format
from models.pictures.limits import check_pixels
from models.pictures.pages import turn_to


def open_raster(file: BinaryIO, format_: Format, max_pixels: int, page: int = 0) -> Image.Image:
    if format_.name == "PSD":
        return _open_photoshop(file, max_pixels)
    if format_.name in ("Krita", "OpenRaster"):
        image = _open_flattened(file, max_pixels)
    else:
        if format_.name == "HEIF":
            _register_heif()
        image = Image.open(file, formats=[format_.name])
        if format_.name == "TIFF":
            turn_to(image, page)
    check_pixels(image.size, max_pixels)
    return image


def _open_photoshop(file: BinaryIO, max_pixels: int) -> Image.Image:
    from psd_tools import PSDImage

    header = file.read(22)
    file.seek(0)
    check_pixels((int.from_bytes(header[18:22]), int.from_bytes(header[14:18])), max_pixels)
    image = PSDImage.open(file).topil()
    if image is None:
        raise PictureError(
            "The Photoshop file holds no flattened picture. Save it with Maximize Compatibility."
        )
    return image


def _open_flattened(file: BinaryIO, max_pixels: int) -> Image.Image:
    with zipfile.ZipFile(file) as archive:
        # Krita's archival format leaves the flattened picture out, and keeps a preview.
        name = "mergedimage.png" if "mergedimage.png" in archive.namelist() else "preview.png"
        with archive.open(name) as member:
            width, height = Image.open(member, formats=["PNG"]).size
        check_pixels((width, height), max_pixels)
        with archive.open(name) as member:
            # No PNG of this size needs more bytes, so a zip bomb unpacks no further.
            png = member.read(9 * width * height + height + 2**24)
    return Image.open(io.BytesIO(png), formats=["PNG"])


def _register_heif() -> None:
    try:
        import pillow_heif
    except ImportError:
        raise SetupError("Reading HEIC needs the heic extra: pip install '.[heic]'.") from None
    pillow_heif.register_heif_opener()
