"""Files that hold several pictures: CBZ, PDF and multi-page TIFF. Nothing is unpacked onto disk."""

import io
import math
import re
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from PIL import Image

from models.errors import PictureError
from models.pictures.formats import Format, comic_pages, identify
from models.pictures.limits import MAX_PAGE_BYTES, MAX_PAGES, check_pixels

PDF_PIXELS_PER_POINT = 2  # a PDF page's size, and regions on it, are given at 144 dpi
PDF_IMAGE = 3  # PDFium's number for that type of object
REDUCED_OR_MASK = 0b101  # bits of a TIFF frame's subfile type that mark it as no page of its own

_pdfium = threading.Lock()  # the library is not safe across threads, even for different files


def count_pages(file: BinaryIO) -> int:
    """0 for a plain picture, and for a file whose pages cannot be listed: decoding will say why."""
    file.seek(0)
    format_ = identify(file)
    try:
        return _count(file, format_) if format_ else 0
    except Exception:  # each container has its own exceptions for damage
        return 0
    finally:
        file.seek(0)


def comic_page(file: BinaryIO, page: int) -> BinaryIO:
    with zipfile.ZipFile(file) as archive:
        members = sorted(comic_pages(archive), key=lambda member: _reading_order(member.filename))
        member = members[_position(page, len(members))]
        if member.flag_bits & 1:
            raise PictureError("The archive is protected by a password.")
        # Deflate is unpacked no further than the declared size; the other methods have no bound.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise PictureError("The archive uses an unusual compression. Pack it as a plain zip.")
        if member.file_size > MAX_PAGE_BYTES:
            raise PictureError(f"The page unpacks to more than {MAX_PAGE_BYTES // 2**20} MB.")
        with archive.open(member) as content:
            return io.BytesIO(content.read(member.file_size))


def render_pdf(
    file: BinaryIO, page: int, side: int, max_pixels: int
) -> tuple[Image.Image, tuple[int, int]]:
    """The page with the area of a square of `side` px, and its nominal size."""
    with _open_pdf(file) as document:
        sheet = document[_position(page, len(document))]
        for embedded in sheet.get_objects([PDF_IMAGE]):
            check_pixels(embedded.get_px_size(), max_pixels)
        points = sheet.get_size()
        bitmap = sheet.render(scale=side / math.sqrt(points[0] * points[1]), limit_image_cache=True)
        image = bitmap.to_pil().copy()
        bitmap.close()
    width, height = (max(1, round(length * PDF_PIXELS_PER_POINT)) for length in points)
    return image, (width, height)


def turn_to(tiff: Any, page: int) -> None:
    frames = _tiff_frames(tiff)
    tiff.seek(frames[_position(page, len(frames))])


def _count(file: BinaryIO, format_: Format) -> int:
    if format_.name == "CBZ":
        with zipfile.ZipFile(file) as archive:
            count = len(comic_pages(archive))
    elif format_.name == "PDF":
        with _open_pdf(file) as document:
            count = len(document)
    elif format_.name == "TIFF":
        frames = len(_tiff_frames(Image.open(file, formats=["TIFF"])))
        count = frames if frames > 1 else 0
    else:
        count = 0
    return count if count <= MAX_PAGES else 0


def _position(page: int, count: int) -> int:
    """Pages count from 1. Page 0 asks for the file as one picture, which is its first page."""
    if count > MAX_PAGES:
        raise PictureError(f"The file has over {MAX_PAGES} pages, which is the limit. Split it.")
    if max(page, 1) > count:
        raise PictureError(f"The file has no page {max(page, 1)}.")
    return max(page, 1) - 1


def _reading_order(name: str) -> list[tuple[int, str]]:
    """Page 2 comes before page 10."""
    runs = re.findall(r"[0-9]+|[^0-9]", name.casefold())
    return [(len(run.lstrip("0")), run.lstrip("0")) if run.isdigit() else (99, run) for run in runs]


def _tiff_frames(tiff: Any) -> list[int]:
    frames = []
    for number in range(4 * MAX_PAGES):
        try:
            tiff.seek(number)
        except EOFError:
            break
        if not tiff.tag_v2.get(254, 0) & REDUCED_OR_MASK:
            frames.append(number)
    return frames or [0]


@contextmanager
def _open_pdf(file: BinaryIO) -> Iterator[Any]:
    import pypdfium2

    with _pdfium:
        try:
            document = pypdfium2.PdfDocument(file)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error).lower():
                raise PictureError("The PDF is protected by a password.") from None
            raise
        try:
            yield document
        finally:
            document.close()
