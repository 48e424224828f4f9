"""Cuts a page along its gutters, and a collage along its seams."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Part = tuple[int, int, int, int]  # left, top, right, bottom
Pixels = NDArray[np.uint8]

SIDE = 900  # px; a picture is reduced to about the area of this square
PLAIN = 14  # levels within which a gutter stays
STRAYS = 0.02  # share of a gutter that a balloon's tail or dust may cross
STEP = 6  # levels by which a seam's step exceeds those beside it
SEAM = 0.6  # share of a line along which there is such a step; a horizon is never so straight
MAX_DEPTH = 6  # of cuts within cuts


def find_panels(image: Image.Image, smallest: float) -> list[Part]:
    """Those at least `smallest` px each way. A picture that has none is one panel, trimmed."""
    factor = max(1, round(min(math.sqrt(image.width * image.height), 2 * min(image.size)) / SIDE))
    pixels = np.asarray(image.reduce(factor))
    whole = 0, 0, pixels.shape[1], pixels.shape[0]
    return [
        (
            left * factor,
            top * factor,
            min(right * factor, image.width),
            min(bottom * factor, image.height),
        )
        for left, top, right, bottom in _cut(pixels, whole, smallest / factor, MAX_DEPTH)
    ]


def _cut(pixels: Pixels, part: Part, smallest: float, depth: int) -> list[Part]:
    left, top, right, bottom = part
    area = pixels[top:bottom, left:right]
    if depth == 0:
        return [part]
    turned = np.asarray(cv2.transpose(area), np.uint8)
    for find in (_between_gutters, _between_seams):
        rows = [(left, top + a, right, top + b) for a, b in find(area, smallest)]
        columns = [(left + a, top, left + b, bottom) for a, b in find(turned, smallest)]
        for pieces in sorted((rows, columns), key=len, reverse=True):
            if pieces and pieces != [part]:
                return [
                    each for piece in pieces for each in _cut(pixels, piece, smallest, depth - 1)
                ]
    return [part]


def _between_gutters(area: Pixels, smallest: float) -> list[tuple[int, int]]:
    """The runs of rows that are not of one colour throughout."""
    sample = area[:, :: max(1, area.shape[1] // 128)].astype(np.int16)
    ground = np.sort(sample[:, :: max(1, sample.shape[1] // 8)], axis=1)
    ground = ground[:, ground.shape[1] // 2, None]
    is_plain = (_largest(np.abs(sample - ground)) > PLAIN).mean(axis=1) <= STRAYS
    edges = np.flatnonzero(np.diff(is_plain, prepend=True, append=True)).reshape(-1, 2)
    runs = [(start, stop) for start, stop in edges.tolist() if stop - start >= smallest]
    # Sky crossed by a few thin things also leaves runs, but they would hold too little of it.
    return runs if 2 * sum(b - a for a, b in runs) >= np.count_nonzero(~is_plain) else []


def _between_seams(area: Pixels, smallest: float) -> list[tuple[int, int]]:
    """The runs of rows between straight, sudden changes that cross the whole width."""
    sample = area[:, :: max(1, area.shape[1] // 192)].astype(np.int16)
    if len(sample) < max(2 * smallest, 8):
        return []
    steps = _largest(np.abs(sample[2:] - sample[:-2]))  # over two rows, as resampling smears a seam
    beside = np.maximum(steps[:-4], steps[4:])
    shares = (steps[2:-2] > beside + STEP).mean(axis=1)
    cuts = [0, len(sample)]
    for row in (
        np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= SEAM)] + 3
    ).tolist():
        if all(abs(row - cut) >= smallest for cut in cuts):
            cuts.append(row)
    cuts.sort()
    return list(zip(cuts[:-1], cuts[1:], strict=True))


def _largest(colours: NDArray[np.int16]) -> NDArray[np.int16]:
    return np.asarray(np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2]))
