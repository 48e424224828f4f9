"""What an artist would draw of a head, and an elastic comparison of two such maps.

An outline is an edge in a photo and a dark line in a sketch, and a crease is a dark line in both.
So edges and valleys of two widths vote together on the direction of the stroke at each place.
"""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.faces.alignment import Frame
from models.faces.detector import Pixels
from models.faces.orientations import (
    Floats,
    blurred,
    edges,
    histograms,
    move_costs,
    normalised,
    valleys,
)

FRAME = Frame(160, 192, (59.5, 84, 99.5, 84), lower_weight=0.7)
CELL, BINS = 2, 8  # px; a query is described at every cell
STRIDE = 4  # cells between the places at which a stored face is
EDGE_SIGMA, VALLEY_SIGMAS = 0.7, (0.9, 1.7)  # px
POOLING = 3.5  # px
FLOOR = 0.1
# A histogram is kept as its first harmonics. Its mean says only how busy a place is, and the
# finer harmonics, being weaker, are raised.
HARMONICS = (1, 1.4, 1.4)
SHAPE = (24, 20, 2 * len(HARMONICS))
SURROUND, SURROUND_SHARE = 10, 0.75  # px; a long stroke would otherwise count many times over
FOCUS = (0.5, 0.45)  # shares of the height and width over which places fade from the centre

REACH = 4  # cells by which a part may move
PART, PART_STEP = 3, 4  # places: a part's Gaussian radius, and the distance between parts
STIFFNESS = 0.002  # cosine that a move costs, for each squared cell


def dense_map(rgb: Pixels) -> Floats:
    """[rows, columns, harmonics], at every cell."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    fields = [edges(blurred(rgb, EDGE_SIGMA)), *(valleys(blurred(grey, s)) for s in VALLEY_SIGMAS)]
    votes = sum(
        normalised(blurred(histograms(field, CELL, BINS), POOLING / CELL), FLOOR)
        for field in fields
    )
    strokes = votes @ _harmonics()
    return np.asarray((strokes - SURROUND_SHARE * blurred(strokes, SURROUND / CELL)) * _focus())


def static_map(dense: Floats) -> Floats:
    return dense[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]


def enlarged(static: Floats) -> Floats:
    """A dense map whose static one this is."""
    places = (np.mgrid[: STRIDE * SHAPE[0], : STRIDE * SHAPE[1]] - STRIDE // 2) / STRIDE
    rows, columns = places.astype(np.float32)
    planes = [
        cv2.remap(plane.copy(), columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        for plane in static.reshape(SHAPE).transpose(2, 0, 1)
    ]
    return np.dstack(planes).astype(np.float32)


def elastic_scores(sketch: Floats, photos: Floats, reach: int = REACH) -> Floats:
    """The mean cosine over a dense map's parts, each moved to where it best fits a static map."""
    padded = np.pad(sketch, ((reach, reach), (reach, reach), (0, 0)), mode="edge")
    windows = static_map(sliding_window_view(padded, (2 * reach + 1,) * 2, (0, 1)))
    moves = windows.reshape(*SHAPE, -1)  # [row, column, harmonic, move]
    photos = photos.reshape(-1, *SHAPE)
    drawn = _part_lengths(np.einsum("rchm,rchm->rcm", moves, moves))
    shown = _part_lengths(np.einsum("nrch,nrch->rcn", photos, photos))
    cosines = _part_products(photos, moves) / drawn[:, None] / shown[..., None]
    best = (cosines - move_costs(reach, STIFFNESS)).max(axis=2)
    # Where the artist drew more, there is more to go by.
    weights = drawn[:, drawn.shape[1] // 2] ** 2
    return np.asarray(np.minimum(np.average(best, axis=0, weights=weights), 1), np.float32)


def _part_lengths(squares: Floats) -> Floats:
    """[row, column, n] to [part, n]."""
    weights = np.kron(_parts(SHAPE[0]), _parts(SHAPE[1]))
    return np.asarray(np.sqrt(weights @ squares.reshape(weights.shape[1], -1) + 1e-12))


def _part_products(photos: Floats, moves: Floats) -> Floats:
    """[part, photo, move]. Summing down each column within the product keeps the arrays small."""
    count, columns, options = len(photos), SHAPE[1], moves.shape[-1]
    strips = photos.transpose(2, 0, 1, 3).reshape(columns, count, -1)
    weighted = np.einsum("pr,rchm->pcrhm", _parts(SHAPE[0]), moves, order="C")
    bands = strips @ weighted.reshape(len(weighted), columns, -1, options)
    parts = _parts(columns) @ bands.reshape(len(bands), columns, -1)
    return np.asarray(parts.reshape(-1, count, options))


def _parts(side: int) -> Floats:
    """[part, place] along one side: overlapping weights that add up to 1 at each place."""
    centres = np.arange((PART_STEP - 1) / 2, side, PART_STEP)
    weights = np.exp(-0.5 * (np.subtract.outer(centres, np.arange(side)) / PART) ** 2)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


@cache
def _harmonics() -> Floats:
    phases = np.outer(np.arange(BINS), np.arange(1, len(HARMONICS) + 1)) * 2 * np.pi / BINS
    return np.hstack([np.cos(phases) * HARMONICS, np.sin(phases) * HARMONICS]).astype(np.float32)


@cache
def _focus() -> Floats:
    down, across = (
        np.exp(-0.5 * (np.linspace(-0.5, 0.5, side * STRIDE) / spread) ** 2)
        for side, spread in zip(SHAPE[:2], FOCUS, strict=True)
    )
    return np.outer(down, across).astype(np.float32)[..., None]
