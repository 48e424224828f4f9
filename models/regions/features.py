"""Local features, spread over a picture so that any part of it has some."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Vectors

Grey = NDArray[np.uint8]

CONTRAST = 0.008  # a fifth of SIFT's usual threshold, or dim and misty panels would have none
PER_CELL = 12  # features of one cell; they compete with each other and not with busier places
BAND = 1536  # px of a long picture taken at once; SIFT needs about 250 bytes a pixel
BAND_MARGIN = 96  # px by which bands overlap, so that features at a join are seen whole


@dataclass(frozen=True)
class Features:
    points: Vectors  # [n, 2] px from the picture's corner
    sizes: Vectors  # px
    angles: Vectors  # degrees, clockwise
    descriptors: Vectors  # [n, 128] RootSIFT

    def mirrored(self) -> "Features":
        """What the mirror image would give, though `points` stay where they are."""
        cells = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)]
        return Features(self.points, self.sizes, 180 - self.angles, cells.reshape(-1, 128))


def find_features(grey: Grey, count: int) -> Features:
    """About `count` of them at most."""
    sift = cv2.SIFT.create(0, 3, CONTRAST, 10, 1.6, True)
    rows = [np.empty((0, 4 + 128), np.float32)]
    for band, corner, owned in _bands(grey):
        axis = int(grey.shape[0] > grey.shape[1])
        found = [each for each in sift.detect(band) if corner[axis] + each.pt[axis] in owned]
        share = (owned.stop - owned.start) / max(grey.shape)
        if chosen := _spread(found, math.ceil(count * share), band.size):
            described, descriptors = sift.compute(band, chosen)
            poses = np.array([(*each.pt, each.size, each.angle) for each in described], np.float32)
            poses[:, :2] += np.add(corner, 0.5)
            rows.append(np.hstack([poses, descriptors]))
    table = np.vstack(rows)
    roots = np.sqrt(table[:, 4:] / np.maximum(table[:, 4:].sum(axis=1, keepdims=True), 1))
    return Features(table[:, :2], table[:, 2], table[:, 3], roots)


@dataclass(frozen=True)
class _Span:
    start: int
    stop: int

    def __contains__(self, place: float) -> bool:
        return self.start <= place < self.stop


def _bands(grey: Grey) -> Iterator[tuple[Grey, tuple[int, int], _Span]]:
    """Each band's pixels, its corner, and the stretch of the long side that it answers for."""
    length = max(grey.shape)
    step = math.ceil(length / math.ceil(length / BAND))
    for start in range(0, length, step):
        owned = _Span(start, min(start + step, length))
        low, high = max(0, start - BAND_MARGIN), owned.stop + BAND_MARGIN
        if grey.shape[0] > grey.shape[1]:
            yield grey[low:high], (0, low), owned
        else:
            yield np.ascontiguousarray(grey[:, low:high]), (low, 0), owned


def _spread(found: list[cv2.KeyPoint], count: int, area: int) -> list[cv2.KeyPoint]:
    """The best of every cell first. Large features are better, since they survive shrinking."""
    if len(found) <= count:
        return found
    table = np.array([(*each.pt, each.response * each.size) for each in found])
    columns, rows = (table[:, :2] // math.sqrt(area * PER_CELL / count)).astype(np.int64).T
    cells, merits = rows * (columns.max() + 1) + columns, table[:, 2]
    order = np.lexsort((-merits, cells))
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return [found[index] for index in order[np.lexsort((-merits[order], ranks))[:count]]]
