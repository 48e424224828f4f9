"""Lays a query over the place where it may be from, closely enough to compare pixels."""

import math
from dataclasses import dataclass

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

ROUNDS = 3  # of tracking; each one reaches further from the features that matched
TRACKS = 120
TRACK_WINDOW = (13, 13)  # px
TRACK_ERROR = 1.2  # px
MIN_TRACKS = 8  # twice what fixes a perspective
SETTLED = 1.0  # px; a round that moves no corner further is the last
MAX_SHIFT = 0.3  # share of the overlay's length by which one round may move a corner


@dataclass(frozen=True)
class Overlay:
    """The detail of both pictures on one grid, which has the stored picture's axes."""

    query: Vectors
    page: Vectors
    is_covered: NDArray[np.bool_]  # by the query
    to_page: Matrix  # from this grid to the stored proof
    from_query: Matrix  # from the query's proof to this grid


def lay_over(query: Grey, page: Grey, matrix: Matrix) -> Overlay | None:
    """Starts from a rough placement and corrects it, perspective included."""
    overlay = _render(query, page, matrix)
    for _ in range(ROUNDS):
        if overlay is None or (correction := _correction(overlay)) is None:
            return None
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


def query_area(overlay: Overlay, query: Grey) -> float:
    """In pixels of the overlay, with whatever hangs over the stored picture's edge."""
    return cv2.contourArea(project(overlay.from_query, _corners(query)).astype(np.float32))


def local_mean(values: Vectors) -> Vectors:
    return _blur(values, WINDOW)


def _render(query: Grey, page: Grey, matrix: Matrix) -> Overlay | None:
    outline = project(matrix, _corners(query))
    left, top = np.floor(outline.min(axis=0)).clip(0, page.shape[::-1]).astype(int)
    right, bottom = np.ceil(outline.max(axis=0)).clip(0, page.shape[::-1]).astype(int)
    part = page[top:bottom, left:right]
    if min(part.shape) < MIN_SIDE or not cv2.isContourConvex(outline.astype(np.float32)):
        return None
    magnification = math.sqrt(cv2.contourArea(outline.astype(np.float32)) / query.size)
    affordable = max(SIDE / math.sqrt(part.size), MIN_BREADTH / min(part.shape))
    scale = min(1, 1 / magnification, affordable)
    part, to_part = _shrunk(part, scale)
    small, to_small = _shrunk(query, min(1, scale * magnification))
    to_page = _shift(left, top) @ to_part
    from_query = np.linalg.inv(to_page) @ matrix
    # OpenCV counts from the centre of a pixel, and these matrices from its corner.
    warp = _shift(-0.5, -0.5) @ from_query @ to_small @ _shift(0.5, 0.5)
    size = part.shape[::-1]
    warped = cv2.warpPerspective(small, warp, size, borderMode=cv2.BORDER_REPLICATE)
    is_covered = cv2.warpPerspective(np.ones_like(small), warp, size, flags=cv2.INTER_NEAREST) > 0
    if min(size) < MIN_SIDE:
        return None
    return Overlay(
        _detail(warped) * is_covered, _detail(part) * is_covered, is_covered, to_page, from_query
    )


def _correction(overlay: Overlay) -> Matrix | None:
    """The perspective that most corners of the query call for."""
    query, page = _evened(overlay.query), _evened(overlay.page)
    spacing = math.sqrt(query.size / TRACKS) / 2
    starts = cv2.goodFeaturesToTrack(query, TRACKS, 0.02, spacing)
    if starts is None:
        return None
    ends, status, _ = cv2.calcOpticalFlowPyrLK(
        query, page, starts, starts.copy(), winSize=TRACK_WINDOW, maxLevel=1
    )
    found = status.ravel() > 0
    if found.sum() < MIN_TRACKS:
        return None
    matrix, inliers = cv2.findHomography(
        starts[found] + 0.5, ends[found] + 0.5, cv2.RANSAC, TRACK_ERROR, maxIters=200
    )
    return None if matrix is None or inliers.sum() < MIN_TRACKS else np.asarray(matrix, np.float64)


def _detail(grey: NDArray[np.generic]) -> Vectors:
    tone = grey.astype(np.float32)
    return _blur(tone, GRAIN) - _blur(tone, SHADING)


def _evened(detail: Vectors) -> Grey:
    """At one contrast throughout, since tracking assumes that brightness is kept."""
    scaled = detail / np.sqrt(local_mean(detail * detail) + FLAT**2)
    return np.asarray(np.clip(128 + 48 * scaled, 0, 255), np.uint8)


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
