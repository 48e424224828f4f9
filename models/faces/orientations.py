"""Which way the edges and lines of an aligned face run, cell by cell."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.ranking.rematch import unit

Floats = NDArray[np.float32]
Field = tuple[Floats, Floats]  # a strength and an angle in radians, for each pixel


def blurred(values: NDArray[Any], sigma: float) -> Floats:
    floats = values.astype(np.float32, copy=False)
    return np.asarray(cv2.GaussianBlur(floats, (0, 0), sigma, borderType=cv2.BORDER_REFLECT))


def edges(pixels: Floats) -> Field:
    """The gradient. In colour it is the direction of greatest change, whichever channel has it."""
    dx, dy = _derivative(pixels, 1, 0), _derivative(pixels, 0, 1)
    across, skew = dx * dx - dy * dy, 2 * dx * dy
    if pixels.ndim == 3:
        across, skew = across @ np.ones(3, np.float32), skew @ np.ones(3, np.float32)
    energy, doubled = cv2.cartToPolar(across, skew)
    return np.sqrt(energy, dtype=np.float32), np.asarray(doubled / 2, np.float32)


def valleys(grey: Floats) -> Field:
    """Lines that are darker than both their sides, from the Hessian: a stroke, or a crease."""
    xx, yy, xy = _derivative(grey, 2, 0), _derivative(grey, 0, 2), _derivative(grey, 1, 1) / 4
    spread, doubled = cv2.cartToPolar(xx - yy, 2 * xy)
    steepest = (xx + yy + spread) / 2
    return np.asarray(steepest.clip(0, spread), np.float32), np.asarray(doubled / 2, np.float32)


def histograms(field: Field, cell: int, bins: int = 8) -> Floats:
    """[rows, columns, bins] over half a turn, because a drawn line has no brighter side."""
    rows, columns = (side // cell for side in field[0].shape)
    strength, angle = (each[: rows * cell, : columns * cell] for each in field)
    place = angle * (bins / np.pi)
    lower = place.astype(np.intp)
    upper_share = strength * (place - lower)
    first = bins * np.add.outer(
        np.arange(rows * cell) // cell * columns, np.arange(columns * cell) // cell
    )
    size = rows * columns * bins
    counts = np.bincount((first + lower % bins).ravel(), (strength - upper_share).ravel(), size)
    counts += np.bincount((first + (lower + 1) % bins).ravel(), upper_share.ravel(), size)
    return counts.reshape(rows, columns, bins).astype(np.float32)


def normalised(counts: Floats, floor: float) -> Floats:
    """Each histogram at about unit length, whatever the contrast.

    One that is weaker than `floor` times the mean fades, so that paper grain is not taken for
    lines. The root keeps one strong edge from drowning the rest.
    """
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray(np.sqrt(np.maximum(counts, 0) / (totals + floor * totals.mean() + 1e-6)))


def levelled(vectors: NDArray[Any], bins: int) -> Floats:
    """Unit rows of histograms, each without its mean, which tells only how busy a place is."""
    cells = vectors.astype(np.float32).reshape(-1, bins)
    return unit((cells @ (np.eye(bins, dtype=np.float32) - 1 / bins)).reshape(vectors.shape))


def move_costs(reach: int, stiffness: float) -> Floats:
    """For each move of up to `reach` cells down and across, row by row."""
    steps = np.arange(-reach, reach + 1, dtype=np.float32) ** 2
    return np.asarray(stiffness * np.add.outer(steps, steps).ravel(), np.float32)


def as_bytes(shares: Floats) -> NDArray[np.uint8]:
    return np.asarray(np.rint(255 * shares), np.uint8)


def _derivative(pixels: Floats, dx: int, dy: int) -> Floats:
    return np.asarray(cv2.Sobel(pixels, cv2.CV_32F, dx, dy, ksize=1), np.float32)
