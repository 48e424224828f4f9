"""Telling a drawing in the frame from a photo, and taking the light off its paper."""

import cv2
import numpy as np

from models.faces.detector import Pixels
from models.faces.orientations import Floats, blurred
from models.synthesis.frame import SKIN

WHITE = 253  # the grey that every sketch's paper is given
WIDEST_SHADE, WIDEST_LINE = 61, 7  # px

SAME_COLOUR = 0.1  # share of the cheeks' brightness within which a pixel has their colour
BARE = 0.3  # share of the frame's upper corners that is bare in a drawing
ONE_TINT = 0.04  # deviation of a channel's share of the brightness; a colour photo has more
LINEAR = 4.6  # depth of lines for each unit of the slope of tones; a photo has less


def on_white(face: Pixels) -> Pixels:
    """In grey, without the paper's tint or the shadows that fall on it."""
    grey = cv2.cvtColor(face, cv2.COLOR_RGB2GRAY)
    paper = np.maximum(blurred(_closed(blurred(grey, 1), WIDEST_SHADE), 3), 16)
    return np.asarray(np.rint(np.minimum(grey * (WHITE / paper), 255)), np.uint8)


def is_drawn(face: Pixels) -> bool:
    """Its cheeks and its ground are the same bare paper, and nothing is lighter. Or, if shadows
    hide that, it is of one tint and made of lines.
    """
    cheeks = np.percentile(face[SKIN], 75, axis=(0, 1))
    corners = np.hstack([face[:100, :40], face[:100, -40:]])
    tolerance = SAME_COLOUR * cheeks.max()
    bare = (np.abs(corners - cheeks) <= tolerance).all(axis=-1).mean()
    if bare >= BARE and np.percentile(face, 99) <= cheeks.max() + tolerance:
        return True
    colours = blurred(face, 2) + 20
    if (colours / colours.mean(axis=-1, keepdims=True)).std(axis=(0, 1)).max() > ONE_TINT:
        return False
    grey = on_white(face).astype(np.float32)
    tones = _closed(grey, WIDEST_LINE)
    return bool((tones - grey).mean() > LINEAR * np.abs(np.gradient(blurred(tones, 1.5))).mean())


def _closed(grey: Floats, width: int) -> Floats:
    """Without whatever is dark and narrower than this."""
    square = np.ones((width, width), np.uint8)
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, square), np.float32)
