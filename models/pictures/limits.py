"""How much may be decoded."""

from PIL import Image

from models.errors import SetupError

MAX_PIXELS = 200_000_000
MAX_SVG_BYTES = 64 * 2**20  # its tree takes many times that
MAX_PAGES = 5000  # in one file
MAX_PAGE_BYTES = 256 * 2**20  # of one page of an archive, unpacked

# `check_pixels` replaces Pillow's limit, which warns at sizes that real scans reach.
Image.MAX_IMAGE_PIXELS = None


def check_pixels(size: tuple[int, int], max_pixels: int) -> None:
    if size[0] * size[1] > max_pixels:
        raise SetupError(
            f"The picture is {size[0]}×{size[1]} pixels, over the limit of "
            f"{max_pixels / 1e6:g} megapixels (INKSEEK_MAX_PIXELS)."
        )
