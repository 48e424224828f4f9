"""The layout of MP3, which has no signature: only frames, perhaps after ID3 tags."""

import re
from dataclasses import dataclass
from typing import BinaryIO

MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
# The second byte of a layer III frame, less its checksum bit: how far it divides MPEG-1's rates.
DIVISORS = {0xFA: 1, 0xF2: 2, 0xE2: 4}
SYNC = rb"\xff[\xfa\xfb\xf2\xf3\xe2\xe3][\x10-\xef]"  # how any frame starts
LONGEST_FRAME = 1441  # bytes
MAX_TAGS = 8
MAX_PADDING = 2**16  # bytes


@dataclass(frozen=True)
class Frame:
    length: int  # bytes
    kind: tuple[int, bool]  # its rate and whether it is mono, which a decoder takes to be constant


def skip_tags(file: BinaryIO) -> int:
    """Go to where the sound starts, and say where that is."""
    start = file.seek(0)
    for _ in range(MAX_TAGS):
        if not re.fullmatch(rb"ID3[\2-\4]..[\0-\x7f]{4}", tag := file.read(10), re.DOTALL):
            break
        size = sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
        file.seek(start + size + (20 if tag[5] & 0x10 else 10))  # with a footer, or without
        padded = file.read(MAX_PADDING)
        start = file.seek(file.tell() - len(padded.lstrip(b"\0")))
    return file.seek(start)


def frame_of(header: bytes) -> Frame | None:
    if len(header) < 4 or header[0] != 0xFF or not (divisor := DIVISORS.get(header[1] & 0xFE)):
        return None
    kbps = (MPEG1_KBPS if divisor == 1 else MPEG2_KBPS)[header[2] >> 4]
    rate = (44_100, 48_000, 32_000, 0)[header[2] >> 2 & 3] // divisor
    if not (kbps and rate):
        return None
    length = (144_000 if divisor == 1 else 72_000) * kbps // rate + (header[2] >> 1 & 1)
    return Frame(length, (rate, header[3] >> 6 == 3))


def starts_with_frames(head: bytes) -> bool:
    """Three of a kind in a row, since anything may start like one."""
    kinds = set()
    for _ in range(3):
        if not (frame := frame_of(head)):
            return False
        kinds.add(frame.kind)
        head = head[frame.length :]
    return len(kinds) == 1


def is_mp3(head: bytes) -> bool:
    """One that was cut from a stream starts in the middle of a frame."""
    head = head.lstrip(b"\0")
    syncs = re.finditer(SYNC, head[: LONGEST_FRAME + 3])
    return any(starts_with_frames(head[each.start() :]) for each in syncs)


def length_frame(first: bytes, count: int) -> bytes:
    """The Xing frame that announces `count` frames of the kind that has this header."""
    header = bytes([0xFF, first[1] | 1, 0x90 | first[2] & 0x0C, first[3]])
    frame = frame_of(header)
    assert frame
    rate, is_mono = frame.kind
    side_information = bytes(((17, 9), (32, 17))[rate >= 32_000][is_mono])
    content = header + side_information + b"Xing" + (1).to_bytes(4) + count.to_bytes(4)
    return content.ljust(frame.length, b"\0")
