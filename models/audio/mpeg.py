"""Recognising MP3, which has no signature: only frames, perhaps after ID3 tags."""

import re
from typing import BinaryIO

MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
# The second byte of a layer III frame, less its checksum bit: how far it divides MPEG-1's rates.
DIVISORS = {0xFA: 1, 0xF2: 2, 0xE2: 4}
MAX_TAGS = 8
MAX_PADDING = 2**16  # bytes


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


def starts_with_frames(head: bytes) -> bool:
    """Three in a row, since anything may start like one."""
    for _ in range(3):
        if len(head) < 4 or head[0] != 0xFF or not (divisor := DIVISORS.get(head[1] & 0xFE)):
            return False
        kbps = (MPEG1_KBPS if divisor == 1 else MPEG2_KBPS)[head[2] >> 4]
        rate = (44_100, 48_000, 32_000, 0)[head[2] >> 2 & 3] // divisor
        if not (kbps and rate):
            return False
        head = head[(144_000 if divisor == 1 else 72_000) * kbps // rate + (head[2] >> 1 & 1) :]
    return True
