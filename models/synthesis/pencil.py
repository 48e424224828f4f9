"""Putting back into a synthesised sketch what blending patches takes out of it."""

import numpy as np

from models.faces.detector import Pixels
from models.faces.orientations import Floats, blurred

SOFTENING = 0.6  # px; a blend's finest detail is noise, with no direction
GRAIN = 12  # greys; the deviation of the strokes in full shade
SHADING = (110, 200, 240), (1, 0.55, 0)  # greys, and the share of that grain which each has
FAINT_STROKES = 2  # greys; strokes fainter than this are not raised
HATCHING = (120, 190)  # greys from which a line starts to show, and at which it shows in full
LINE_DEPTH = 90  # greys for each unit of the photo's log brightness
LINE_FLOOR = 0.02  # of log brightness; below it lie pores and noise


def pencilled(blend: Floats, boldest: Floats, photo: Pixels) -> Floats:
    """Averaged hatching is a flat grey, so the strokes are taken from single patches, `boldest`.

    What no training face has, such as a stray lock or a wrinkle, is traced from the photo.
    """
    strokes = boldest - blurred(boldest, 1.5)
    strokes /= np.sqrt(blurred(strokes**2, 4) + FAINT_STROKES**2)
    grain = GRAIN * np.interp(blurred(blend, 1), *SHADING) * strokes
    brightness = np.log(photo.mean(axis=-1, dtype=np.float32) + 30)
    valleys = np.maximum(blurred(brightness, 2) - blurred(brightness, 0.6) - LINE_FLOOR, 0)
    lines = LINE_DEPTH * np.interp(blurred(blend, 4), HATCHING, (0, 1)) * valleys
    return np.asarray(blurred(blend, SOFTENING) + grain - lines, np.float32)
