"""Bytes to an upright, opaque sRGB picture at working size. A recording's is of its chroma."""

import base64
import errno
import io
import math
import threading
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from models.errors import PictureError, SetupError
from models.pictures.colour import flatten, to_eight_bits
from models.pictures.formats import Format, Medium, identify
from models.pictures.limits import MAX_PIXELS
from models.pictures.pages import comic_page, render_pdf
from models.pictures.readers import open_raster
from models.pictures.svg import render_svg

if TYPE_CHECKING:
    from models.audio.chroma import Recording

Box = tuple[float, float, float, float]  # left, top, right, bottom
Eyes = tuple[float, float, float, float]  # x and y of the one further left, then of the other

WORKING_SIDE = 448  # px; a picture keeps at least the area of a square of this side
BLANK_RANGE = 10  # levels; compression noise on a blank sheet stays within it
SMALL_SUBJECT = 0.35  # share of the canvas's side below which a subject gets a close-up
OPENING_FRAMES = 50  # how far into an animation a blank opening is skipped
LARGE_PIXELS = 30_000_000  # pictures past this are decoded one at a time, to bound memory
MAX_DRAWN_SIDE = 3000  # px; of a vector picture that is drawn larger for a close-up
ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # other formats' frames are pages or previews
BAD_OFFSET = (errno.EINVAL, errno.EOVERFLOW, errno.EFBIG)  # from seeking as a damaged header says
WHOLE: Box = (0, 0, 1, 1)

# By the medium that is wanted.
UNKNOWN = {
    "picture": "The file is not a picture in a format that Inkseek reads.",
    "audio": "The file is not audio in a format that Inkseek reads: "
    "WAV, FLAC, OGG (Vorbis or Opus) or MP3.",
}
MISPLACED = {
    "picture": "The file is audio ({}), but this backbone takes pictures. "
    "Recordings need a collection with the backbone song.",
    "audio": "The file is a picture ({}), but this backbone takes audio: WAV, FLAC, OGG or MP3.",
}

# EXIF orientation: what makes the stored pixels upright.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

_large = threading.Lock()
warnings.filterwarnings("ignore", module=r"PIL\.")  # about damaged tags, which change nothing shown


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    subject: Image.Image  # the same, or a close-up where a small subject lies on a plain ground
    width: int  # of the upright original
    height: int
    part: Box = WHOLE  # of the original that `image` shows, in shares of its sides
    eyes: Eyes | None = None  # in the original's pixels, if the user gave them
    recording: "Recording | None" = None  # what `image` shows, if the file is audio

    @property
    def medium(self) -> Medium:
        return "audio" if self.recording else "picture"

    @property
    def is_blank(self) -> bool:
        return _is_blank(self.subject)


def decode(
    file: BinaryIO,
    max_pixels: int = MAX_PIXELS,
    box: Box | None = None,
    side: int = WORKING_SIDE,
    page: int = 0,
    medium: Medium | None = None,
) -> Picture:
    """Read a picture, or the `box` of it that is given in the upright original's pixels.

    A file of another `medium` is refused, if one is given.
    """
    file.seek(0)
    format_ = identify(file)
    if format_ is None:
        if not file.read(1):
            raise PictureError("The file is empty.")
        raise PictureError(UNKNOWN[medium or "picture"])
    if medium and format_.medium != medium:
        raise PictureError(MISPLACED[medium].format(format_.name))
    try:
        if format_.medium == "audio":
            return _decode_audio(file, format_, box)
        if format_.name == "CBZ":
            file, page = comic_page(file, page), 0
            if (inner := identify(file)) is None or inner.name == "CBZ" or inner.medium == "audio":
                raise PictureError("The page is not a picture in a format that Inkseek reads.")
            format_ = inner
        return _decode(_Source(file, format_, max_pixels, side, page), box)
    except (PictureError, KeyboardInterrupt, SystemExit):
        raise
    except MemoryError:
        raise SetupError(f"The {format_.name} file needs more memory than there is.") from None
    except BaseException as error:  # codecs raise anything, and Rust panics are not Exceptions
        if isinstance(error, OSError) and error.errno not in (None, *BAD_OFFSET):
            raise  # the drive failed, not the picture
        reason = "its header is unreadable" if "cannot identify" in str(error) else error
        raise PictureError(f"The {format_.name} file is damaged: {reason}.") from error


def to_jpeg(image: Image.Image, side: int) -> bytes:
    """A rendition that any browser shows, no longer than `side`."""
    scale = min(side / max(image.size), 1)
    width, height = (max(round(length * scale), 1) for length in image.size)
    image = image.resize((width, height), Image.Resampling.HAMMING, reducing_gap=2)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def data_url(image: Image.Image, side: int = WORKING_SIDE) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(to_jpeg(image, side)).decode()


class _Source:
    """A file whose parts can be rendered. Parts are boxes in shares of the upright picture."""

    def __init__(
        self, file: BinaryIO, format_: Format, max_pixels: int, side: int, page: int
    ) -> None:
        self.file, self.format, self.max_pixels, self.side = file, format_, max_pixels, side
        self.page, self.is_vector = page, format_.name in ("SVG", "PDF")
        if self.is_vector:
            self.image, size = self._draw(side)
        else:
            self.image = open_raster(file, format_, max_pixels, page)
            size = self.image.size
        # A baseline JPEG is decoded straight to a fraction of its size.
        streams = format_.name == "JPEG" and not self.image.info.get("progressive")
        self.is_large = self.image.width * self.image.height > LARGE_PIXELS and not streams
        self.size = size

    def settle(self) -> None:
        """Choose the frame and find which way is up. For some formats this decodes the pixels."""
        if self.format.name in ANIMATED and getattr(self.image, "is_animated", False):
            self._skip_blank_opening()
        # Pillow turns a TIFF upright by itself, and reports its size accordingly.
        self.orientation = 1 if self.format.name == "TIFF" else _orientation(self.image)
        if self.orientation > 4:
            self.size = self.size[::-1]

    def render(self, part: Box) -> Image.Image:
        stored = _stored_part(part, self.orientation)
        share = math.sqrt((stored[2] - stored[0]) * (stored[3] - stored[1]))
        image = self._at_resolution(self.side / share)
        if stored != WHOLE:
            left, top, right, bottom = np.multiply(stored, 2 * image.size)
            image = image.crop((int(left), int(top), math.ceil(right), math.ceil(bottom)))
        small = flatten(
            _reduce(to_eight_bits(image), self.side), self.image.info.get("icc_profile")
        )
        return small.transpose(UPRIGHT[self.orientation]) if self.orientation > 1 else small

    def _at_resolution(self, side: float) -> Image.Image:
        """The whole picture, with about the area of a square of this side if that is cheaper."""
        if self.is_vector and side > 1.5 * self.side:
            return self._draw(min(round(side), MAX_DRAWN_SIDE))[0]
        if self.format.name != "JPEG":
            return self.image
        self.file.seek(0)
        image = open_raster(self.file, self.format, self.max_pixels)
        scale = 0.8 * side / math.sqrt(image.width * image.height)
        image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        return image

    def _draw(self, side: int) -> tuple[Image.Image, tuple[int, int]]:
        self.file.seek(0)
        if self.format.name == "PDF":
            return render_pdf(self.file, self.page, side, self.max_pixels)
        return render_svg(self.file, side, self.max_pixels)

    def _skip_blank_opening(self) -> None:
        self.orientation = 1
        budget = min(OPENING_FRAMES, self.max_pixels // (self.size[0] * self.size[1]))
        for _ in zip(range(budget), ImageSequence.Iterator(self.image), strict=False):
            if not _is_blank(self.render(WHOLE)):
                return


def _decode(source: _Source, box: Box | None) -> Picture:
    with _large if source.is_large else nullcontext():
        source.settle()
        part = _part_of(box, *source.size) if box else WHOLE
        image = source.render(part)
        subject = _small_subject(image)
        closeup = source.render(_within(part, subject)) if subject else image
    return Picture(image, closeup, *source.size, part)


def _decode_audio(file: BinaryIO, format_: Format, box: Box | None) -> Picture:
    from models.audio.chroma import listen
    from models.audio.drawing import draw_chroma
    from models.audio.sound import stream

    if box:
        raise PictureError("A recording takes no box. Search with a clip of it instead.")
    recording = listen(stream(file, format_.name))
    image = draw_chroma(recording.chroma)
    return Picture(image, image, *image.size, recording=recording)


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # viewers show a picture whose EXIF block is damaged
        return 1
    return int(orientation) if orientation in UPRIGHT else 1


def _part_of(box: Box, width: int, height: int) -> Box:
    left, top, right, bottom = (
        max(box[0], 0),
        max(box[1], 0),
        min(box[2], width),
        min(box[3], height),
    )
    if not (right - left >= 1 and bottom - top >= 1):
        raise PictureError(
            f"The box holds no part of the {width}×{height} picture. "
            "Give it as left,top,right,bottom in pixels."
        )
    return left / width, top / height, right / width, bottom / height


def _within(outer: Box, inner: Box) -> Box:
    left, top, right, bottom = outer
    xs = [left + share * (right - left) for share in inner[::2]]
    ys = [top + share * (bottom - top) for share in inner[1::2]]
    return xs[0], ys[0], xs[1], ys[1]


def _stored_part(part: Box, orientation: int) -> Box:
    """Where a part of the upright picture lies among the stored pixels."""
    left, top, right, bottom = part
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return (top, left, bottom, right) if orientation > 4 else (left, top, right, bottom)


def _reduce(image: Image.Image, side: int) -> Image.Image:
    """Shrink by a whole factor, which is several times quicker than resampling."""
    factor = int(math.sqrt(image.width * image.height) / side + 0.2)
    return image.reduce(factor) if factor > 1 else image


def _is_blank(image: Image.Image) -> bool:
    extremes = np.array(image.getextrema())
    return bool((extremes[:, 1] - extremes[:, 0]).max() <= BLANK_RANGE)


def _small_subject(image: Image.Image) -> Box | None:
    """A square around the marks on a plain ground, if they fill little of it."""
    tone = image.convert("L")
    ground = int(np.argmax(tone.histogram()))
    marks = tone.point(
        [255 * (abs(value - ground) > BLANK_RANGE) for value in range(256)]
    ).getbbox()
    if marks is None:
        return None
    extent = max(marks[2] - marks[0], marks[3] - marks[1])
    if extent > SMALL_SUBJECT * max(image.size):
        return None
    x, y, reach = (marks[0] + marks[2]) / 2, (marks[1] + marks[3]) / 2, 0.65 * extent + 2
    width, height = image.size
    return (
        max(0, (x - reach) / width),
        max(0, (y - reach) / height),
        min(1, (x + reach) / width),
        min(1, (y + reach) / height),
    )
