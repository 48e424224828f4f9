"""Cutting a face into patches that overlap by half, finding their like, and joining them again.

A patch is two cells by two. Pictures here are [height, width, channels], with a margin all round.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.faces.orientations import Floats

Places = NDArray[np.intp]  # [3, rows, columns, K]: which face, and the patch's top and left in it


@dataclass(frozen=True)
class Grid:
    height: int  # of the picture, without its margin
    width: int
    cell: int
    margin: int

    @property
    def rows(self) -> int:
        """Of cells. There is one row of patches fewer, and the last may reach into the margin."""
        return math.ceil(self.height / self.cell)

    @property
    def columns(self) -> int:
        return math.ceil(self.width / self.cell)

    def doubled(self) -> "Grid":
        return Grid(2 * self.height, 2 * self.width, 2 * self.cell, 2 * self.margin)

    def cut(self, picture: NDArray[Any]) -> Floats:
        """[rows, columns, side, side × channels]."""
        corners = self.margin + self.cell * np.mgrid[: self.rows - 1, : self.columns - 1]
        return self.gather(picture[None], np.stack([0 * corners[0], *corners]))

    def gather(self, pictures: NDArray[Any], places: Places) -> Floats:
        count, height, _, channels = pictures.shape
        side, (face, top, left) = 2 * self.cell, places
        lines = pictures.reshape(count, height, -1)  # whole lines copy quicker than pixels do
        windows = sliding_window_view(lines, (side, side * channels), axis=(1, 2))
        return np.asarray(windows[face, top, left * channels], np.float32)

    def join(self, patches: Floats) -> Floats:
        """What `cut` was given, without its margin. Each patch fades out towards its edges."""
        side = 2 * self.cell
        fade = np.sin(np.pi * (np.arange(side, dtype=np.float32) + 0.5) / side) ** 2
        window = np.outer(fade, fade)[..., None]
        patches = patches.reshape(*patches.shape[:2], side, side, -1)
        cover = np.broadcast_to(window, (*patches.shape[:-1], 1))
        return self._sum(patches * window) / self._sum(cover)

    def _sum(self, patches: Floats) -> Floats:
        rows, columns, cell = self.rows, self.columns, self.cell
        quarters = patches.reshape(rows - 1, columns - 1, 2, cell, 2, cell, -1)
        total = np.zeros((rows, cell, columns, cell, patches.shape[-1]), np.float32)
        for down, across in np.ndindex(2, 2):
            quarter = quarters[:, :, down, :, across].swapaxes(1, 2)
            total[down : rows - 1 + down, :, across : columns - 1 + across] += quarter
        return total.reshape(rows * cell, columns * cell, -1)[: self.height, : self.width]


class PatchFinder:
    """An exact search for each patch's nearest, within `reach` of its own place in other faces.

    |t − p|² = |t|² + |p|² − 2t·p, and t·p is a sum over cells, each of which four patches share.
    So nearly all the work is matrix products, done a column of cells at a time to stay in cache.
    """

    def __init__(self, faces: NDArray[Any], grid: Grid, reach: int) -> None:
        self.faces, self.grid, self.reach = faces, grid, reach
        self._half_energy = np.empty((*faces.shape[1:3], len(faces)), np.float32)  # by corner
        for number, face in enumerate(faces):
            squares = np.einsum("yxc,yxc->yx", face, face, dtype=np.float32) / 2
            self._half_energy[..., number] = cv2.boxFilter(
                squares, -1, (2 * grid.cell,) * 2, anchor=(0, 0), normalize=False
            )

    def nearest(self, picture: Floats, count: int, without: list[int] | None = None) -> Places:
        """At most one from each face, since a face's next best is its best moved by a pixel."""
        grid, span = self.grid, 2 * self.reach + 1
        count = min(count, len(self.faces) - len(without or ()))
        rows = np.arange(grid.rows - 1)[:, None]
        first = grid.margin - self.reach
        energy = sliding_window_view(self._half_energy[first:], span, axis=0)[:: grid.cell]
        found, products = [], self._products(picture, 0)
        for column in range(grid.columns - 1):
            left = first + column * grid.cell
            distances = np.moveaxis(energy[: len(rows), left : left + span], 3, 1) - products
            products = self._products(picture, column + 1)
            distances -= products
            distances = distances.reshape(len(rows), span * span, -1)
            best = distances.min(axis=1)
            best[:, without or []] = np.inf
            faces = np.argpartition(best, count - 1)[:, :count]
            down, across = np.divmod(distances[rows, :, faces].argmin(axis=-1), span)
            found.append((faces, first + rows * grid.cell + down, left + across))
        return np.stack(found, axis=2)

    def _products(self, picture: Floats, column: int) -> Floats:
        """[patch row, move down, move across, face]: t·p over one column of cells."""
        rows, cell, reach = self.grid.rows, self.grid.cell, self.reach
        top, left, span = self.grid.margin, self.grid.margin + column * cell, 2 * reach + 1
        cells = picture[top : top + rows * cell, left : left + cell].reshape(rows, cell, cell, -1)
        padded = 4 * math.ceil(span / 4)  # BLAS takes 12 rows in half the time that it takes 11
        moved = np.zeros((rows, padded, cell, cell + 2 * reach, picture.shape[-1]), np.float32)
        for across in range(span):
            moved[:, across, :, across : across + cell] = cells
        strip = self.faces[
            :, top - reach : top + rows * cell + reach, left - reach : left + cell + reach
        ].astype(np.float32)
        line = strip[0, 0].size
        bands = sliding_window_view(strip.reshape(len(strip), -1), cell * line, axis=1)[:, ::line]
        near = sliding_window_view(bands, span, axis=1)[:, ::cell].transpose(1, 3, 2, 0)
        by_cell = (moved.reshape(rows, 1, padded, -1) @ near)[:, :, :span]
        return np.asarray(by_cell[:-1] + by_cell[1:])
