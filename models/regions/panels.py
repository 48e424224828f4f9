"""Cuts a page along its gutters, and a collage along its seams."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Part = tuple[int, int, int, int]  # left, top, right, bottom
Pixels = NDArray[np.uint8]
Runs = list[tuple[int, int]]

SIDE = 900  # px; a picture is reduced to about the area of this square
PLAIN = 28  # levels from the ground's colour within which a gutter stays, ringing included
PLAIN_RIM = 0.7  # share of the rim that has one colour, if that is the page's ground
STRAYS = 0.004  # share of a gutter that may be dust; a panel's two borders are more
STEP = 6  # levels by which a seam's step exceeds those beside it
SEAM = 0.6  # share of a line along which there is such a step; a horizon is never so straight
SEAM_SAMPLES = 192  # places at which a line is looked at
MAX_DEPTH = 6  # of cuts within cuts


def find_panels(image: Image.Image, smallest: float) -> list[Part]:
    """Those at least `smallest` px each way. A picture that has none is one panel, trimmed."""
    side = min(math.sqrt(image.width * image.height), 2 * min(image.size))
    small = image.reduce(max(1, round(side / SIDE)))
    pixels, scale = np.asarray(small), np.divide(image.size, small.size)
    page = _Page(pixels, _off_ground(pixels), smallest / scale[0])
    boxes = np.rint(np.multiply(page.cut((0, 0, *small.size), MAX_DEPTH), np.tile(scale, 2)))
    return [(left, top, right, bottom) for left, top, right, bottom in boxes.astype(int).tolist()]


@dataclass(frozen=True)
class _Page:
    pixels: Pixels
    is_marked: NDArray[np.bool_]
    smallest: float

    def cut(self, part: Part, depth: int) -> list[Part]:
        for pieces in self._divisions(part) if depth else ():
            if pieces and pieces != [part]:
                return [panel for piece in pieces for panel in self.cut(piece, depth - 1)]
        return [part]

    def _divisions(self, part: Part) -> Iterator[list[Part]]:
        """Ways to cut or trim a part, the surest first."""
        left, top, right, bottom = part
        for find, layer in ((_between_gutters, self.is_marked), (_between_seams, self.pixels)):
            area = layer[top:bottom, left:right]
            rows, columns = find(area, self.smallest), find(area.swapaxes(0, 1), self.smallest)
            across = [(left, top + start, right, top + stop) for start, stop in rows]
            down = [(left + start, top, left + stop, bottom) for start, stop in columns]
            yield from sorted((across, down), key=len, reverse=True)


def _off_ground(pixels: Pixels) -> NDArray[np.bool_]:
    """The ground is the rim's colour, or white where pictures run to the edge."""
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    ground = np.median(rim, axis=0)
    if np.mean(np.abs(rim - ground).max(axis=1) <= PLAIN) < PLAIN_RIM:
        ground = np.full(3, 255.0)
    return np.asarray(cv2.inRange(pixels, ground - PLAIN, ground + PLAIN) == 0)


def _between_gutters(is_marked: NDArray[np.generic], smallest: float) -> Runs:
    """The runs of rows that are not bare ground."""
    is_bare = np.count_nonzero(is_marked, axis=1) <= STRAYS * is_marked.shape[1]
    edges = np.flatnonzero(np.diff(is_bare, prepend=True, append=True)).reshape(-1, 2)
    runs = [(start, stop) for start, stop in edges.tolist() if stop - start >= smallest]
    # Lines of text leave runs too, but the large ones would hold too little of the part.
    held = sum(stop - start for start, stop in runs)
    return runs if 2 * held >= np.count_nonzero(~is_bare) else []


def _between_seams(area: NDArray[np.generic], smallest: float) -> Runs:
    """The runs of rows between straight, sudden changes that cross the whole width."""
    if len(area) < max(2 * smallest, 8):
        return []
    sample = area[:, :: max(1, area.shape[1] // SEAM_SAMPLES)].astype(np.int16)
    changes = np.abs(sample[2:] - sample[:-2])  # over two rows, as resampling smears a seam
    steps = np.maximum(np.maximum(changes[..., 0], changes[..., 1]), changes[..., 2])
    is_seam = steps[2:-2] > np.maximum(steps[:-4], steps[4:]) + STEP
    shares = np.pad(is_seam.mean(axis=1), 3)
    cuts = [0, len(area)]
    for row in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= SEAM)].tolist():
        if all(abs(row - cut) >= smallest for cut in cuts):
            cuts.append(row)
    return list(pairwise(sorted(cuts)))
