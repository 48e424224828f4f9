"""Lays a query over the place where it may be from, closely enough to compare pixels."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Vectors
from models.regions.features import Grey
from models.regions.geometry import Matrix

SIDE = 208  # px; an overlay has at most the area of this square
MIN_BREADTH = 96  # px; except that a long one is not shrunk below this
MIN_SIDE = 20  # px; a narrower one shows too little to judge
GRAIN = 0.9  # px; finer detail is compression noise, or lost in one of the two
SHADING = 2.5  # px; coarser detail is lighting
WINDOW = 3.0  # px; the deviation of the Gaussian over which detail is compared
FLAT = 1.0  # grey levels of detail that are not worth enlarging for tracking
FOCUS = 0.22  # share of the query; what is asked for is near its middle, and frames are not

ROUNDS = 4  # of tracking; each one reaches further from the features that matched
ROUGH_FIT = 0.35  # local correlation from which a place is worth tracking, unlike a frame
MIN_FITTING = 0.01  # share of the overlay; with less, the placement is wrong
REACH = 16  # px around such places that are tracked too
TRACKS = 100  # corners followed in a round
TRIALS = 150  # of RANSAC; most tracks are right, or else the placement is wrong
TRACK_WINDOW = (13, 13)  # px
TRACK_ERROR = 1.2  # px
MIN_TRACKS = 8  # twice what fixes a perspective
PERSPECTIVE_GAIN = 1.05  # times as many tracks that a perspective must explain
SETTLED = 1.0  # px; a round that moves no corner further is the last
MAX_SHIFT = 0.3  # share of the overlay's length by which one round may move a corner


@dataclass(frozen=True)
class Overlay:
    """The detail of both pictures on one grid, which has the stored picture's axes."""

    query: Vectors
    page: Vectors
    focus: Vectors  # how much each place matters: 0 outside the query, 1 in sum over all of it
    query_size: tuple[float, float]  # px across and down, with what hangs over the picture's edge
    to_page: Matrix  # from this grid to the stored proof
    from_query: Matrix  # from the query's proof to this grid


def lay_over(query: Grey, page: Grey, matrix: Matrix) -> Overlay | None:
    """Starts from a rough placement and corrects it, perspective included."""
    overlay = _render(query, page, matrix)
    for _ in range(ROUNDS):
        if overlay is None or (correction := _correction(overlay)) is None:
            break
        corners = _corners(overlay.page)
        shift = np.abs(project(correction, corners) - corners).max()
        if not shift < MAX_SHIFT * corners.max():
            break
        overlay = _render(query, page, overlay.to_page @ correction @ overlay.from_query)
        if shift < SETTLED:
            break
    return overlay


def project(matrix: Matrix, points: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(cv2.perspectiveTransform(points[None], matrix)[0], np.float64)


def local_mean(values: Vectors) -> Vectors:
    return _blur(values, WINDOW)


def _render(query: Grey, page: Grey, matrix: Matrix) -> Overlay | None:
    outline = project(matrix, _corners(query)).astype(np.float32)
    if not (np.isfinite(outline).all() and cv2.isContourConvex(outline)):
        return None
    left, top = np.floor(outline.min(axis=0)).clip(0, page.shape[::-1]).astype(int)
    right, bottom = np.ceil(outline.max(axis=0)).clip(0, page.shape[::-1]).astype(int)
    part = page[top:bottom, left:right]
    if min(part.shape) < MIN_SIDE:
        return None
    magnification = math.sqrt(max(cv2.contourArea(outline), 1) / query.size)
    affordable = max(SIDE / math.sqrt(part.size), MIN_BREADTH / min(part.shape))
    scale = min(1, 1 / magnification, affordable)
    part, to_part = _shrunk(part, scale)
    if min(part.shape) < MIN_SIDE:
        return None
    small, _ = _shrunk(query, min(1, scale * magnification))
    to_page = _shift(left, top) @ to_part
    from_query = np.linalg.inv(to_page) @ matrix
    warped = _warped(small, query, from_query, part, cv2.BORDER_REPLICATE)
    size = _size(project(from_query, _corners(query)))
    focus = _warped(_FOCUS, query, from_query, part, cv2.BORDER_CONSTANT) / np.float32(
        math.prod(size)
    )
    ours, theirs = (_detail(each) * (focus > 0) for each in (warped, part))
    return Overlay(ours, theirs, focus, size, to_page, from_query)


def _warped(
    layer: NDArray[Any], query: Grey, from_query: Matrix, grid: Grey, border: int
) -> Vectors:
    """Something that spans the query, at any resolution, on the overlay's grid."""
    to_query = np.diag([query.shape[1] / layer.shape[1], query.shape[0] / layer.shape[0], 1])
    # OpenCV counts from the centre of a pixel, and these matrices from its corner.
    warp = _shift(-0.5, -0.5) @ from_query @ to_query @ _shift(0.5, 0.5)
    warped = cv2.warpPerspective(layer, warp, grid.shape[::-1], borderMode=border)
    return np.asarray(warped, np.float32)


def _size(corners: NDArray[np.float64]) -> tuple[float, float]:
    """The mean sides of a quadrilateral, first the one that runs more across than down."""
    sides = (corners[[1, 3]] - corners[0] + corners[2] - corners[[3, 1]]) / 2
    first, second = np.maximum(np.linalg.norm(sides, axis=1), 1).tolist()
    return (second, first) if abs(sides[0, 1]) > abs(sides[0, 0]) else (first, second)


def _correction(overlay: Overlay) -> Matrix | None:
    """What the query's corners call for, in and around the places that already fit."""
    query, page = _evened(overlay.query), _evened(overlay.page)
    fits = local_mean(local_mean(query * page)) > ROUGH_FIT
    if np.count_nonzero(fits) < MIN_FITTING * fits.size:
        return None
    near = cv2.dilate(fits.astype(np.uint8), np.ones((2 * REACH + 1, 2 * REACH + 1), np.uint8))
    spacing = max(3, math.sqrt(np.count_nonzero(near) / TRACKS) / 1.5)
    ours, theirs = (np.clip(128 + 48 * each, 0, 255).astype(np.uint8) for each in (query, page))
    starts = cv2.goodFeaturesToTrack(ours, TRACKS, 0.02, spacing, mask=near)
    if starts is None:
        return None
    ends, status, _ = cv2.calcOpticalFlowPyrLK(
        ours, theirs, starts, starts.copy(), winSize=TRACK_WINDOW, maxLevel=1
    )
    found = status.ravel() > 0
    return _fit(starts[found] + 0.5, ends[found] + 0.5) if found.sum() >= MIN_TRACKS else None


def _fit(starts: NDArray[Any], ends: NDArray[Any]) -> Matrix | None:
    """A similarity unless perspective explains more, since that runs wild beyond the tracks."""
    rigid, held = cv2.estimateAffinePartial2D(
        starts, ends, ransacReprojThreshold=TRACK_ERROR, maxIters=TRIALS
    )
    if rigid is None or held.sum() < MIN_TRACKS / 2:
        return None
    if (needed := PERSPECTIVE_GAIN * held.sum() + MIN_TRACKS / 2) <= len(starts):
        free, gained = cv2.findHomography(starts, ends, cv2.RANSAC, TRACK_ERROR, maxIters=TRIALS)
        if free is not None and gained.sum() >= needed:
            return np.asarray(free, np.float64)
    return np.asarray(np.vstack([rigid, [0, 0, 1]]), np.float64)


def _detail(grey: NDArray[np.generic]) -> Vectors:
    tone = grey.astype(np.float32)
    return _blur(tone, GRAIN) - _blur(tone, SHADING)


def _evened(detail: Vectors) -> Vectors:
    """At one contrast throughout, since tracking assumes that brightness is kept."""
    return np.asarray(detail / np.sqrt(local_mean(detail * detail) + FLAT**2))


def _blur(values: Vectors, deviation: float) -> Vectors:
    size = 2 * math.ceil(2.5 * deviation) + 1
    return np.asarray(cv2.GaussianBlur(values, (size, size), deviation), np.float32)


def _shrunk(grey: Grey, scale: float) -> tuple[Grey, Matrix]:
    """The smaller picture, and the way back to the larger."""
    height, width = (max(1, round(length * scale)) for length in grey.shape)
    small = np.asarray(cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
    return small, np.diag([grey.shape[1] / width, grey.shape[0] / height, 1])


def _shift(x: float, y: float) -> Matrix:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def _corners(pixels: NDArray[np.generic]) -> NDArray[np.float64]:
    height, width = pixels.shape
    return np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float64)


def _focus(side: int) -> Vectors:
    """A bell with a mean of 1."""
    bell = cv2.getGaussianKernel(side, FOCUS * side) * side
    return np.asarray(bell @ bell.T, np.float32)


_FOCUS = _focus(256)
