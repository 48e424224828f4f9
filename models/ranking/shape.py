"""A picture's outline: which way its edges run, place by place.

It is alike in a sketch and a photo.
"""

import cv2
import numpy as np
from PIL import Image

from models.pictures.ink import resize, trim

CELLS = 16  # per side
DIRECTIONS = 8
OUTLINE_SIZE = CELLS * CELLS * DIRECTIONS  # bytes

SIDE = 128  # px at which edges are found
MARGIN = 6  # px; room for the silhouette's own edge
# 1 keeps the subject's proportions and 0 squashes it square; people draw them only roughly right.
PROPORTION = 0.7
BLUR = 0.9  # px; hides texture and JPEG blocks
EDGE_LEVELS = (30, 80)  # Canny's thresholds; low enough for a white chair on white
STRENGTH = 0.5  # exponent of an edge's contrast: a pen draws faint and strong edges nearly alike
CELL_REACH = 0.6  # cells; the deviation of a cell's Gaussian window

PART = 6  # cells per side of a part, such as a heel or an armrest
PART_STEP = 2  # cells between parts
SLACK = 2  # cells by which a part may be drawn out of place
SLACK_COST = 0.05  # cosine lost per cell
# Share of the candidates' mean outline that is ignored: what all shoes have tells none apart.
COMMON = 0.75
BATCH = 48  # candidates compared at once, so that the work stays in the CPU cache
EMPTY_PART = 0.2  # of a mean part's energy; keeps nearly empty parts from counting in full


def outline(picture: Image.Image) -> np.ndarray:
    """(OUTLINE_SIZE,) uint8, all zero for a blank picture. Takes what `tidy` returns."""
    rows, columns, votes = _edges(_frame(np.asarray(picture)))
    by_pixel = np.zeros((SIDE, SIDE, DIRECTIONS), np.float32)
    by_pixel[rows, columns] = votes
    by_cell = _WINDOWS @ (_WINDOWS @ by_pixel.reshape(SIDE, -1)).reshape(CELLS, SIDE, DIRECTIONS)
    energy = cv2.GaussianBlur(np.square(by_cell).sum(axis=2), (0, 0), 1)
    levels = np.sqrt(by_cell / np.sqrt(energy + energy.mean() / 4 + 1e-9)[..., None])
    return np.asarray(np.rint(255 * levels / max(levels.max(), 1e-9)).astype(np.uint8).ravel())


def likeness(query: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """(n,) cosines, at most 1, between an outline and n others, letting each part move a little to
    its best fit.
    """
    cells = _distinctive(np.vstack([query, outlines]))  # (place, direction, 1 + n)
    moved = _moves(cells[..., 0])  # (place, move, direction)
    norms = _part_norms(np.einsum("pmd,pmd->pm", moved, moved))
    starts = range(1, cells.shape[2], BATCH)
    return np.concatenate(
        [_best_fit(moved, norms, cells[..., start : start + BATCH]) for start in starts]
    )


def overlap(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Plain cosines between outlines, row by row: near 1 only for copies. Two blanks agree."""
    one, other = (
        rows - rows.mean(axis=-1, keepdims=True, dtype=np.float32) + 1e-3 for rows in (these, those)
    )
    return np.asarray(
        np.vecdot(one, other) / np.sqrt(np.vecdot(one, one) * np.vecdot(other, other))
    )


def _distinctive(outlines: np.ndarray) -> np.ndarray:
    columns = np.ascontiguousarray(outlines.T).astype(np.float32)
    columns /= np.sqrt(np.einsum("in,in->n", columns, columns)) + 1e-9
    columns -= COMMON * columns[:, 1:].sum(axis=1, keepdims=True) / len(outlines)
    return columns.reshape(CELLS * CELLS, DIRECTIONS, -1)


def _best_fit(moved: np.ndarray, moved_norms: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    agreement = _by_part(moved @ candidates)  # (part, move, candidate)
    agreement /= moved_norms[:, :, None]
    agreement /= _part_norms(np.einsum("pdn,pdn->pn", candidates, candidates))[:, None, :]
    agreement -= _MOVE_COSTS[:, None]
    return np.asarray(agreement.max(axis=1).mean(axis=0))


def _moves(cells: np.ndarray) -> np.ndarray:
    padded = np.pad(
        cells.reshape(CELLS, CELLS, DIRECTIONS), ((SLACK, SLACK), (SLACK, SLACK), (0, 0))
    )
    views = np.lib.stride_tricks.sliding_window_view(
        padded, (2 * SLACK + 1, 2 * SLACK + 1), axis=(0, 1)
    )
    return views.transpose(0, 1, 3, 4, 2).reshape(CELLS * CELLS, -1, DIRECTIONS)


def _by_part(by_place: np.ndarray) -> np.ndarray:
    """Sum the first axis, of places, over each part: down the rows and then across."""
    rows = _PARTS @ by_place.reshape(CELLS, -1)
    return np.asarray(_PARTS @ rows.reshape(len(_PARTS), CELLS, -1)).reshape(
        -1, *by_place.shape[1:]
    )


def _part_norms(energy_by_place: np.ndarray) -> np.ndarray:
    energy = _by_part(energy_by_place)
    return np.asarray(np.sqrt(energy + EMPTY_PART * energy.mean(axis=0) + 1e-12))


def _frame(pixels: np.ndarray) -> np.ndarray:
    """The subject without its margins, as a negative in a square."""
    marks = trim(255 - pixels)
    longest = max(marks.shape[:2])
    height, width = (
        max(1, round((SIDE - 2 * MARGIN) * (n / longest) ** PROPORTION)) for n in marks.shape[:2]
    )
    top, left = (SIDE - height) // 2, (SIDE - width) // 2
    square = np.zeros((SIDE, SIDE, 3), np.uint8)
    square[top : top + height, left : left + width] = resize(marks, width, height)
    return square


def _edges(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge pixel's row, column and (DIRECTIONS,) vote, shared between the two nearest
    directions.
    """
    smooth = cv2.GaussianBlur(pixels, (5, 5), BLUR)
    rows, columns = np.nonzero(cv2.Canny(smooth, *EDGE_LEVELS, L2gradient=True))
    across, down = cv2.spatialGradient(cv2.cvtColor(smooth, cv2.COLOR_RGB2GRAY))
    x, y = across[rows, columns].astype(np.float32), down[rows, columns].astype(np.float32)
    degrees = np.rint(np.degrees(np.arctan2(y, x))).astype(np.intp) % 180
    return rows, columns, _VOTES[degrees] * np.hypot(x, y)[:, None] ** STRENGTH


def _cell_windows() -> np.ndarray:
    """(CELLS, SIDE): how much each row of pixels counts towards each row of cells."""
    offsets = (np.arange(SIDE) + 0.5) * CELLS / SIDE - (np.arange(CELLS) + 0.5)[:, None]
    windows = np.exp(-0.5 * (offsets / CELL_REACH) ** 2)
    return np.where(windows > 1e-3, windows, 0).astype(np.float32)


def _direction_votes() -> np.ndarray:
    """(180, DIRECTIONS): how much an edge at each whole degree counts towards each direction."""
    turns = (np.arange(180)[:, None] * DIRECTIONS / 180 - np.arange(DIRECTIONS)) % DIRECTIONS
    return np.asarray(np.maximum(1 - np.minimum(turns, DIRECTIONS - turns), 0).astype(np.float32))


_WINDOWS = _cell_windows()
_VOTES = _direction_votes()
_PART_CENTRES = np.arange(0, CELLS, PART_STEP) + 0.5
_PARTS = (np.abs(np.arange(CELLS) - _PART_CENTRES[:, None]) < PART / 2).astype(
    np.float32
)  # (part row, cell row)
_MOVE_COSTS = (
    (SLACK_COST * np.hypot(*np.mgrid[-SLACK : SLACK + 1, -SLACK : SLACK + 1]))
    .astype(np.float32)
    .ravel()
)
