"""Setumin and Suandi's DoGOGH: histograms of gradient orientations in a difference of Gaussians.

A distance is the mean over patches of the L1 distance, scaled to lie between 0 and 1.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.faces.alignment import Frame
from models.faces.detector import Pixels
from models.faces.orientations import Floats, as_bytes, blurred, edges, histograms, move_costs

FRAME = Frame(140, 175, (49.5, 78, 89.5, 78))
CELL, BINS = 4, 8  # px; a patch starts at every cell
TAPER = np.array([1, 2, 2, 1], np.float32)  # a patch is 4×4 cells, of which the middle count more
DENSE = (40, 32, BINS)  # a patch at every cell
STATIC = (20, 16, BINS)  # every other one, so that they overlap by half
FLOOR = 0.03  # of the mean bin is added to each, so that blank paper has no direction
FARTHEST = 2 * 255 + BINS  # between two patches, whose rounded bins each add up to about 255

RADIUS = 2  # cells by which a patch may move
AGREEMENT = 2.5  # patches; neighbours within about this many choose their move together
STIFFNESS = 0.003  # distance that a move costs, for each squared cell
INTEREST_SPACING = 6  # px

Patches = NDArray[np.uint8]


def dense_patches(grey: Pixels) -> Patches:
    cells = histograms(edges(blurred(grey, 1) - blurred(grey, 2)), CELL, BINS)
    sums = np.asarray(cv2.sepFilter2D(cells, -1, TAPER, TAPER, anchor=(0, 0)), np.float32)
    patches = sums[: DENSE[0], : DENSE[1]] + FLOOR * sums.mean() + 1e-6
    return as_bytes(patches / patches.sum(axis=-1, keepdims=True))


def static_patches(dense: Patches) -> Patches:
    return dense[..., ::2, ::2, :]


def static_distances(sketch: Patches, photos: Patches) -> Floats:
    """Between static patches in the same places."""
    gaps = _gaps(photos.reshape(len(photos), -1), sketch.ravel())
    return np.asarray(gaps.sum(axis=1, dtype=np.float32) / (FARTHEST * STATIC[0] * STATIC[1]))


def dynamic_distances(sketch: Patches, photos: Patches, radius: int = RADIUS) -> Floats:
    """From each static patch of the sketch to the nearest of a photo's dense ones around it.

    Eight bins alone find a look-alike nearby in anyone's face, so costs are averaged over
    neighbours first. That keeps their sum: with radius 0 this is the static distance.
    """
    rows, columns = np.mgrid[: DENSE[0] : 2, : DENSE[1] : 2]
    costs = _costs(sketch.reshape(STATIC), photos, rows, columns, radius)
    shared = [blurred(each.reshape(*STATIC[:2], -1), AGREEMENT) for each in costs]
    return np.array([each.reshape(rows.size, -1).min(axis=1).mean() for each in shared], np.float32)


def distances_of_interest(grey: Pixels, photos: Patches) -> Floats:
    """The dynamic distance, over the sketch's patches of interest alone."""
    points = points_of_interest(grey)
    # The patch that starts at cell c is centred on pixel CELL * (c + 2).
    rows, columns = (np.rint(points / CELL).astype(int) - 2).clip(0, np.subtract(DENSE[:2], 1)).T
    costs = _costs(dense_patches(grey)[rows, columns], photos, rows, columns, RADIUS)
    apart = np.linalg.norm(points[:, None] - points, axis=2) / (2 * CELL * AGREEMENT)
    neighbours = np.exp(-0.5 * apart**2, dtype=np.float32)
    neighbours /= neighbours.sum(axis=1, keepdims=True)
    return np.asarray((neighbours @ costs).min(axis=2).mean(axis=1), np.float32)


def points_of_interest(grey: Pixels) -> NDArray[np.int64]:
    """[n, 2] rows and columns of Canny edges, the strongest first, thinned to a least spacing."""
    smooth = blurred(grey, 1.5)
    smooth *= 128 / (blurred(grey, 12) + 16)  # so that a shadow on the sheet hides no strokes
    outline = cv2.Canny(smooth.clip(0, 255).astype(np.uint8), 20, 50, L2gradient=True) > 0
    strength = edges(smooth)[0]
    found = np.argwhere(outline if outline.any() else strength == strength.max())
    taken, points = np.zeros(grey.shape, np.uint8), []
    for row, column in found[np.argsort(-strength[tuple(found.T)], kind="stable")].tolist():
        if not taken[row, column]:
            points.append((row, column))
            cv2.circle(taken, (column, row), INTEREST_SPACING, 1, cv2.FILLED)
    return np.array(points)


def _costs(
    patches: Patches,
    photos: Patches,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    radius: int,
) -> Floats:
    """[photo, *rows.shape, move]: each patch against a photo's around that row and column."""
    margins = ((0, 0), (radius, radius), (radius, radius), (0, 0))
    padded = np.pad(photos.reshape(-1, *DENSE), margins, mode="edge")
    # A patch's eight bytes are fetched as one number, which is several times quicker.
    around = sliding_window_view(padded.view(np.uint64)[..., 0], (2 * radius + 1,) * 2, (1, 2))
    near = np.ascontiguousarray(around[:, rows, columns]).reshape(len(photos), *rows.shape, -1)
    wanted = np.repeat(np.ascontiguousarray(patches).view(np.uint64), near.shape[-1], axis=-1)
    gaps = _gaps(near.view(np.uint8), wanted.view(np.uint8)).reshape(*near.shape, BINS)
    distances = gaps.astype(np.float32) @ np.full(BINS, 1 / FARTHEST, np.float32)
    return np.asarray(distances + move_costs(radius, STIFFNESS))


def _gaps(these: Patches, those: Patches) -> Patches:
    return np.asarray(np.maximum(these, those) - np.minimum(these, those))
