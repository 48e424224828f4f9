"""A picture's colours, place by place. They tell a copy from a recoloured variant."""

import numpy as np
from PIL import Image

CELLS = 4  # per side; coarse, so that trimming a pixel differently changes little
TOLERANCE = 20  # levels; recompression moves a cell's mean colour by less


def colours(picture: Image.Image) -> np.ndarray:
    """(CELLS * CELLS * 3,) uint8."""
    return np.asarray(picture.resize((CELLS, CELLS), Image.Resampling.BOX)).ravel()


def same_colours(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Row by row."""
    return np.asarray(np.abs(these.astype(int) - those).max(axis=-1) <= TOLERANCE)
