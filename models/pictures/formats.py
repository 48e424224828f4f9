"""Telling a file's format from its content."""

import re
import zipfile
from dataclasses import dataclass
from typing import BinaryIO, Literal

from models.audio.mpeg import is_mp3, skip_tags

Medium = Literal["picture", "audio"]

HEAD_BYTES = 16384  # an SVG's licence comment and entities come before its first element


@dataclass(frozen=True)
class Format:
    name: str
    media_type: str
    extensions: tuple[str, ...]
    signature: bytes
    browser_shows: bool = False
    medium: Medium = "picture"


SVG_START = (
    rb"(?:\xef\xbb\xbf)?"
    rb"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE svg[^\[>]*(?:\[.*?\])?\s*>)*+"
    rb"<(?:\w+:)?svg[\s>]"
)
OGG_START = rb"OggS.{24}(?:\x01vorbis|OpusHead)"  # other streams may be video
MP3 = Format("MP3", "audio/mpeg", (".mp3",), rb"(?!)", medium="audio")  # known by its frames
FORMATS = (
    Format("JPEG", "image/jpeg", (".jpg", ".jpeg", ".jfif"), rb"\xff\xd8\xff", True),
    Format("PNG", "image/png", (".png",), rb"\x89PNG", True),
    Format("WEBP", "image/webp", (".webp",), rb"RIFF....WEBP", True),
    Format("GIF", "image/gif", (".gif",), rb"GIF8[79]a", True),
    Format("AVIF", "image/avif", (".avif",), rb"....ftyp(?:....){0,8}avi[fs]", True),
    Format("BMP", "image/bmp", (".bmp",), rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", True),
    Format("HEIF", "image/heic", (".heic", ".heif"), rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)"),
    Format("TIFF", "image/tiff", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]"),
    Format("PSD", "image/vnd.adobe.photoshop", (".psd", ".psb"), rb"8BPS"),
    Format("SVG", "image/svg+xml", (".svg",), SVG_START),
    Format("Krita", "application/x-krita", (".kra", ".krz"), rb"application/x-kr"),
    Format("OpenRaster", "image/openraster", (".ora",), rb"image/openraster"),
    Format("CBZ", "application/vnd.comicbook+zip", (".cbz",), rb"application/vnd\.comicbook"),
    Format("PDF", "application/pdf", (".pdf",), rb"%PDF-"),
    Format("WAV", "audio/wav", (".wav",), rb"(?:RIF[FX]|RF64)....WAVE", medium="audio"),
    Format("FLAC", "audio/flac", (".flac",), rb"fLaC", medium="audio"),
    Format("OGG", "audio/ogg", (".ogg", ".oga", ".opus"), OGG_START, medium="audio"),
    MP3,
)
MEDIUM_OF = {extension: each.medium for each in FORMATS for extension in each.extensions}
PAGE_EXTENSIONS = tuple(
    {extension for extension, medium in MEDIUM_OF.items() if medium == "picture"} - {".cbz", ".pdf"}
)
OFFICE_MARK = "[Content_Types].xml"


def identify(file: BinaryIO) -> Format | None:
    """The format of an open file, which is left at its start."""
    skip_tags(file)
    head = file.read(HEAD_BYTES)
    if head.startswith(b"PK\x03\x04"):
        head = _declared_type(file)
    elif head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.decode("utf-16", "ignore").encode()
    file.seek(0)
    signed = (each for each in FORMATS if re.match(each.signature, head, re.DOTALL))
    return next(signed, None) or (MP3 if is_mp3(head) else None)


def comic_pages(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [
        member for member in _visible(archive) if member.filename.lower().endswith(PAGE_EXTENSIONS)
    ]


def _visible(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    hidden = re.compile(r"(^|/)(\.[^./]|__MACOSX/|Thumbs\.db$)|/$")
    return [member for member in archive.infolist() if not hidden.search(member.filename)]


def _declared_type(file: BinaryIO) -> bytes:
    """Krita and OpenRaster files are zips that name their own type.

    A comic is a zip of pictures.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            names = archive.namelist()
            if "mimetype" in names:
                with archive.open("mimetype") as member:
                    return member.read(64)
            pages = len(comic_pages(archive))
            is_comic = pages and 2 * pages >= len(_visible(archive)) and OFFICE_MARK not in names
            return b"application/vnd.comicbook" if is_comic else b""
    except Exception:  # zipfile has a different exception for each way of being damaged
        return b""
