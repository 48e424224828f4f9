"""Comparing two sketches in the frame, by their structure and by their features.

Structure is how the parts lie: the strokes of the whole head, and how far the parts must move
against each other to fit. A feature is how one part looks, wherever near its place it lies.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.faces.detector import Pixels
from models.faces.orientations import Floats, blurred, edges, histograms, normalised, valleys
from models.ranking.rematch import CENTRING, unit

PARTS = {  # left, top, right, bottom in the frame
    "hair": (52, 44, 148, 104),
    "brows": (52, 92, 148, 116),
    "left eye": (52, 112, 100, 140),
    "right eye": (100, 112, 148, 140),
    "left side": (24, 108, 64, 196),
    "right side": (136, 108, 176, 196),
    "nose": (76, 132, 124, 172),
    "mouth": (68, 164, 132, 200),
    "chin": (56, 196, 144, 232),
}
CELL, BINS = 2, 8  # px; a query is described at every cell
STRIDE = 3  # cells between the places at which a stored part is
REACH = 4  # cells by which a part may move
POOLING = 4  # px
FLOOR = 0.1


@dataclass(frozen=True)
class Fusion:
    """The weights of three scores, each of which is 1 for the same face."""

    whole: float = 0.65
    geometry: float = 0.02
    features: float = 0.33

    def fuse(self, whole: Floats, geometry: Floats, features: Floats) -> Floats:
        total = self.whole * whole + self.geometry * geometry + self.features * features
        return np.asarray(total / (self.whole + self.geometry + self.features), np.float32).clip(
            max=1
        )


def feature_map(sketch: Pixels, usual: Floats | float = 0) -> Floats:
    """[rows, columns, bins], less most of the `usual` map, which tells nobody apart."""
    votes = sum(
        normalised(blurred(histograms(field, CELL, BINS), POOLING / CELL), FLOOR)
        for field in (edges(blurred(sketch, 1)), valleys(blurred(sketch, 1.5)))
    )
    return np.asarray(votes @ (np.eye(BINS) - 1 / BINS) - CENTRING * usual, np.float32)


def parts_in_place(features: Floats) -> NDArray[np.int8]:
    """What is stored of a face. Its scale does not matter, since parts meet by their cosine."""
    parts = np.concatenate([features[place].ravel() for place in _places()])
    return np.asarray(np.rint(127 * parts / max(np.abs(parts).max(), 1e-9)), np.int8)


def compare_parts(features: Floats, faces: NDArray[np.int8]) -> tuple[Floats, Floats]:
    """The geometry and the feature scores of faces, each a row of `parts_in_place`."""
    span, start = 2 * REACH + 1, 0
    padded = np.pad(features, ((REACH, REACH), (REACH, REACH), (0, 0)))
    windows, cosines = sliding_window_view(padded, (span, span), (0, 1)), []
    for place in _places():
        moves = windows[place].reshape(-1, span * span)
        parts = faces[:, start : start + len(moves)].astype(np.float32)
        cosines.append(unit(parts) @ unit(moves.T).T)
        start += len(moves)
    shifts = np.stack(np.divmod(np.argmax(cosines, axis=-1), span), axis=-1)  # [part, face, 2]
    # What all parts do alike is an error of alignment, and says nothing about the face.
    strain = np.linalg.norm(shifts - shifts.mean(axis=0), axis=-1).mean(axis=0)
    return np.asarray(1 - strain / REACH, np.float32), np.max(cosines, axis=-1).mean(axis=0)


def _places() -> Iterator[tuple[slice, slice]]:
    for left, top, right, bottom in PARTS.values():
        yield np.s_[top // CELL : bottom // CELL : STRIDE, left // CELL : right // CELL : STRIDE]
