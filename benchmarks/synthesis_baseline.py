"""The usual way to find candidates, one patch at a time. It finds the same ones."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.synthesis.network import MarkovNetwork
from models.synthesis.patches import PatchFinder, Places


class DirectFinder(PatchFinder):
    def nearest(self, picture: np.ndarray, count: int, without: list[int] | None = None) -> Places:
        grid, side, span = self.grid, 2 * self.grid.cell, 2 * self.reach + 1
        windows = sliding_window_view(self.faces, (side, side, picture.shape[-1]), (1, 2, 3))
        found = np.empty((3, grid.rows - 1, grid.columns - 1, count), np.intp)
        patches = grid.cut(picture)
        for row, column in np.ndindex(patches.shape[:2]):
            top, left = (grid.margin + grid.cell * each - self.reach for each in (row, column))
            near = windows[:, top : top + span, left : left + span]
            gaps = near.reshape(len(near), span * span, -1) - patches[row, column].ravel()
            distances = np.einsum("fmd,fmd->fm", gaps, gaps)
            distances[without or []] = np.inf
            faces = np.argsort(distances.min(axis=1))[:count]
            down, across = np.divmod(distances[faces].argmin(axis=1), span)
            found[:, row, column] = faces, top + down, left + across
        return found


class DirectNetwork(MarkovNetwork):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._finders = [DirectFinder(each.faces, each.grid, each.reach) for each in self._finders]
