"""A sound file as the well-formed parts that libsndfile reads whole.

Left to itself, it stops without a word at the end of the first of several joined files, and at
whatever length a header gives, or that it guesses from an MP3's first frame.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import BinaryIO

from models.audio import mpeg
from models.pictures.formats import OGG_START

CHUNK, OVERLAP = 2**16, 64  # bytes searched at a time, and the most that a pattern spans
MAX_PARTS = 1000
MAX_SYNCS = 50_000  # that start no frames; random bytes have about 80 a megabyte
MAX_FRAMES = 2**17  # in a part; at least 52 minutes, so a longer file is refused without more


class Part:
    """A file made of a header, and then a span of another file."""

    def __init__(self, file: BinaryIO, start: int, end: int, header: bytes = b"") -> None:
        self._file, self._header, self._shift = file, header, start - len(header)
        self._size, self._position = end - self._shift, 0
        self.failure: OSError | None = None  # an exception cannot pass through the C library

    def read(self, size: int) -> bytes:
        start, end = self._position, min(self._position + size, self._size)
        content = self._header[start:end]
        if (rest := end - start - len(content)) > 0:
            try:
                self._file.seek(self._shift + end - rest)
                content += self._file.read(rest)
            except OSError as error:
                self.failure = error
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> None:
        if 0 <= (position := offset + (0, self._position, self._size)[whence]) < 2**63:
            self._position = position

    def tell(self) -> int:
        return self._position


def parts_of(file: BinaryIO, format_name: str) -> Iterator[Part]:
    start, end = mpeg.skip_tags(file), file.seek(0, io.SEEK_END)
    split = {"MP3": _runs_of_frames, "OGG": _chained, "WAV": _closed}.get(format_name)
    for number, part in enumerate(split(file, start, end) if split else [Part(file, start, end)]):
        if number == MAX_PARTS:
            raise ValueError(f"it is in over {MAX_PARTS} pieces")
        yield part


def _runs_of_frames(file: BinaryIO, start: int, end: int) -> Iterator[Part]:
    """What lies between them is tags, or damage."""
    syncs, misses = _places(file, mpeg.SYNC, start), 0
    while (start := next(syncs, end)) < end:
        head = _read(file, start, 3 * mpeg.LONGEST_FRAME)
        if not (mpeg.starts_with_frames(head) and (first := mpeg.frame_of(head))):
            if (misses := misses + 1) > MAX_SYNCS:
                raise ValueError("much of it is not sound")
            continue
        stop, count = start, 0
        while count < MAX_FRAMES:
            if not (frame := mpeg.frame_of(_read(file, stop, 4))) or frame.kind != first.kind:
                break
            stop, count = stop + frame.length, count + 1
        yield Part(file, start, min(stop, end), mpeg.length_frame(head, count))
        syncs = _places(file, mpeg.SYNC, stop)


def _chained(file: BinaryIO, start: int, end: int) -> Iterator[Part]:
    for first, last in pairwise(chain(_places(file, OGG_START, start), [end])):
        yield Part(file, first, last)


def _closed(file: BinaryIO, start: int, end: int) -> Iterator[Part]:
    """A recorder that was interrupted, or that wrote to a pipe, leaves a length of 0."""
    chunks, _, rest = _read(file, start, CHUNK).partition(b"data")
    header = chunks + b"data\xff\xff\xff\xff" if rest.startswith(bytes(4)) else b""
    yield Part(file, start + len(header), end, header)


def _places(file: BinaryIO, pattern: bytes, start: int) -> Iterator[int]:
    while chunk := _read(file, start, CHUNK + OVERLAP):
        found = (each.start() for each in re.finditer(pattern, chunk, re.DOTALL))
        yield from (start + each for each in found if each < CHUNK)
        start += CHUNK


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)
