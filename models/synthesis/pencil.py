"""Putting back into a synthesised sketch what blending patches takes out of it."""

import numpy as np

from models.faces.detector import Pixels
from models.faces.orientations import Floats, blurred
from models.synthesis.frame import exposed

SOFTENING = 0.6  # px; a blend's finest detail is noise, with no direction
GRAIN = 12  # greys; the deviation of the strokes in full shade
SHADING = (110, 200, 240), (1, 0.55, 0)  # greys, and the share of that grain which each has
FAINT_STROKES = 2  # greys; strokes fainter than this are not raised

LINE_FLOOR = 0.02  # of log brightness; below it lie pores and noise
LIGHT, FIRM = 0.35, 2.6  # a traced line's depth, as a multiple of its depth in the photo
STRANGE = (4.5, 6.5)  # misfit at which tracing starts to be firmer, and at which it is `FIRM`
HEAD = (100, 140, 75, 105)  # the centre and the radii of an oval, beyond which it stays light


def hatched(blend: Floats, boldest: Floats) -> Floats:
    """Averaged hatching is a flat grey, so the strokes are taken from single patches."""
    strokes = boldest - blurred(boldest, 1.5)
    strokes /= np.sqrt(blurred(strokes**2, 4) + FAINT_STROKES**2)
    grain = GRAIN * np.interp(blurred(blend, 1), *SHADING) * strokes
    return np.asarray(blurred(blend, SOFTENING) + grain, np.float32)


def traced(sketch: Floats, photo: Pixels, misfit: Floats) -> Floats:
    """With the photo's dark lines, firmest where it is like no training face: at a stray lock,
    a wrinkle or a pair of glasses.
    """
    brightness = np.log(exposed(photo).mean(axis=-1) + 30)
    lines = np.maximum(blurred(brightness, 2.5) - blurred(brightness, 0.6) - LINE_FLOOR, 0)
    (rows, columns), (x, y, across, down) = np.indices(sketch.shape), HEAD
    head = np.interp(np.hypot((columns - x) / across, (rows - y) / down), (0.85, 1.2), (1, 0))
    depth = LIGHT + head * np.interp(misfit, STRANGE, (0, FIRM - LIGHT))
    return np.asarray(sketch * np.exp(-depth * lines), np.float32)
