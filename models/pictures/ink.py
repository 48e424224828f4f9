"""Makes drawings look alike however they arrived: centred, dark on white, in a pen that the model
can see.
"""

import cv2
import numpy as np
from PIL import Image

SIDE = 224  # px; the model's input, so that a tidied picture is resampled only once
FILL = 0.9  # the subject's share of that side
MIN_PEN = 2.2  # px at SIDE. Hairlines are thickened to this
MAX_PEN = 4.5  # px at SIDE. A drawing in a broader pen is shown smaller, down to MIN_FILL
MIN_FILL = 0.45  # smaller drawings span too few of the model's patches
BROAD_PEN = (
    3.7,
    4.3,
)  # px per 256 of canvas, over which paring sets in; paring a finer pen would break its strokes
EDGES_KEPT = (
    0.8,
    0.9,
)  # share of the edges that must survive paring; fewer means fine strokes beside fills
MIN_SIDE = 16  # px; anything narrower has no margin or paper to speak of

GLANCE = 64  # px; enough to tell paper from a scene, and most photos cost no more than this look
PAPER_WINDOW = 9  # px at GLANCE; wider than any stroke, narrower than a shadow
WHITE = 244  # grey level; leaves room for JPEG ringing on a white ground
PALEST = 249  # grey level below which a tone on a white ground is part of the subject
MIN_CONTRAST = 24  # grey levels; fainter marks are grain or show-through

MAX_ROUGHNESS = 2.5  # mean grey levels by which paper departs from its own blur; more is a scene
MAX_COLOUR = 14.0  # chroma levels between marks and paper; more is colour artwork
MAX_TINT = 40  # chroma levels from grey; a yellow pad under a lamp stays below, a sunset does not
MAX_STROKE = 0.05  # of the picture's longer side; wider marks are fills, not strokes
MAX_WASH = 0.12  # share of the marks that is flat tone; more is a photo or a shaded drawing
MAX_PALE = 0.03  # the same share on a white ground, where a white product looks much like a drawing


def tidy(picture: Image.Image) -> Image.Image:
    """Redraw a line drawing, centre anything else that lies on white, and leave the rest alone.

    Takes RGB.
    """
    if min(picture.size) < MIN_SIDE:
        return picture
    pixels = np.asarray(picture)
    glance = _glance(pixels)
    on_white = _is_on_white(glance)
    # On white, a coloured line is artwork as it is. On any other paper it may be a ballpoint's.
    ink = _find_ink(pixels, glance, any_pen=not on_white)
    if ink is not None and _wash(ink) <= MAX_WASH and not (on_white and _has_pale_areas(pixels)):
        return Image.fromarray(255 - _redraw(ink)).convert("RGB")
    if on_white:
        return Image.fromarray(255 - _centre(trim(255 - pixels), FILL))
    return picture


def trim(marks: np.ndarray) -> np.ndarray:
    """Cut the empty margins off a negative (0 is paper), grey or RGB. Lone specks do not count."""
    grey = marks if marks.ndim == 2 else cv2.cvtColor(marks, cv2.COLOR_RGB2GRAY)
    left, top, width, height = cv2.boundingRect(
        cv2.inRange(cv2.blur(grey, (3, 3)), 256 - WHITE, 255)
    )
    return marks[top : top + height, left : left + width] if width else marks


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resample without aliasing. OpenCV's area filter is slow except by halves, hence the steps."""
    if width >= 0.75 * pixels.shape[1] and height >= 0.75 * pixels.shape[0]:
        return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC)
    if 3 * width >= pixels.shape[1] and 3 * height >= pixels.shape[0]:
        double = cv2.resize(pixels, (2 * width, 2 * height))
    else:
        double = resize(pixels, 2 * width, 2 * height)
    return cv2.resize(double, (width, height), interpolation=cv2.INTER_AREA)


def _glance(pixels: np.ndarray) -> np.ndarray:
    """(GLANCE, GLANCE, 3): tone, then two chroma channels."""
    return cv2.cvtColor(resize(pixels, GLANCE, GLANCE), cv2.COLOR_RGB2YCrCb)


def _is_on_white(glance: np.ndarray) -> bool:
    """Whether most of the rim is white; the subject may touch it."""
    rim = np.concatenate([glance[0, :, 0], glance[-1, :, 0], glance[:, 0, 0], glance[:, -1, 0]])
    return bool((rim >= WHITE).mean() > 0.75)


def _find_ink(pixels: np.ndarray, glance: np.ndarray, any_pen: bool) -> np.ndarray | None:
    """How much ink covers each pixel, from 0 to 255, or None unless these are strokes on a plain
    ground.
    """
    tint = np.abs(cv2.blur(glance, (PAPER_WINDOW, PAPER_WINDOW))[..., 1:] - np.float32(128)).max()
    if tint > MAX_TINT or _colour(glance, any_pen) > MAX_COLOUR:
        return None
    tone = np.ascontiguousarray(glance[..., 0])
    is_chalk = _is_light_on_dark(tone)
    paper = _paper(255 - tone if is_chalk else tone)
    if _roughness(paper) > MAX_ROUGHNESS:
        return None
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    ink = _lift(255 - grey if is_chalk else grey, paper)
    return None if ink is None or _pen(ink) > MAX_STROKE * max(ink.shape) else ink


def _colour(glance: np.ndarray, any_pen: bool) -> float:
    """How far the most colourful spot departs from the tint around it, which may drift with the
    light.
    """
    departure = (glance.astype(np.float32) - cv2.blur(glance, (31, 31))).reshape(-1, 3)
    tone, chroma = departure[:, :1], departure[:, 1:]
    if any_pen and np.abs(chroma).max() > MAX_COLOUR:
        # One ink shifts the colour in step with the tone, so that part is not counted.
        chroma = chroma - tone @ (tone.T @ chroma) / (tone.T @ tone + 1)
    return float(np.abs(chroma).max())


def _is_light_on_dark(tone: np.ndarray) -> bool:
    if tone.mean() > 128:
        return False
    marks = tone.astype(np.float32) - cv2.blur(tone, (PAPER_WINDOW, PAPER_WINDOW))
    return bool((marks * marks * marks).sum() > 0)


def _paper(tone: np.ndarray) -> np.ndarray:
    """The sheet without its strokes. Padding keeps a dark corner from being taken for one."""
    reach = PAPER_WINDOW
    padded = cv2.copyMakeBorder(tone, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    return closed[reach:-reach, reach:-reach]


def _roughness(paper: np.ndarray) -> float:
    return float(
        cv2.absdiff(paper, cv2.blur(paper, (15, 15), borderType=cv2.BORDER_REPLICATE)).mean()
    )


def _lift(grey: np.ndarray, paper: np.ndarray) -> np.ndarray | None:
    """Divide the lighting out, and stretch what is left so that paper is 0 and a typical stroke is
    255.
    """
    lit = cv2.resize(np.maximum(cv2.blur(paper, (5, 5)), 1), grey.shape[::-1])
    dark = 255 - cv2.divide(grey, lit, scale=255)
    counts = cv2.calcHist([dark], [0], None, [256], [0, 256]).ravel()
    grain = 3 * _quantile(counts, 0.7)
    floor = max(MIN_CONTRAST, grain)
    if counts[floor:].sum() < MIN_SIDE:
        return None
    full = floor + _quantile(counts[floor:] * np.arange(floor, 256), 0.7)
    blank = np.clip(grain, 0.12 * full, 0.5 * full)
    return cv2.LUT(dark, np.interp(np.arange(256), (blank, full), (0, 255)).astype(np.uint8))


def _quantile(counts: np.ndarray, share: float) -> int:
    running = counts.cumsum()
    return int(np.searchsorted(running, share * running[-1]))


def _pen(ink: np.ndarray) -> float:
    """Mean stroke width in px: twice the ink's area over the length of its edges."""
    return float(2 * cv2.sumElems(ink)[0] / _edge_length(ink))


def _edge_length(ink: np.ndarray) -> float:
    """In px times ink level. Steps along the two axes overstate a curve's length by 4 / pi."""
    steps = cv2.norm(ink[1:], ink[:-1], cv2.NORM_L1) + cv2.norm(
        ink[:, 1:], ink[:, :-1], cv2.NORM_L1
    )
    return max(steps * np.pi / 4, 1)


def _has_pale_areas(pixels: np.ndarray) -> bool:
    """Looks for tones so near white that `_lift` takes them for paper."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return _wash(PALEST - np.minimum(grey, PALEST)) > MAX_PALE


def _wash(ink: np.ndarray) -> float:
    """The share of marked pixels that lie inside an area of middle tone."""
    inside = cv2.erode(cv2.inRange(ink, 1, 190), np.ones((4, 4), np.uint8))
    return cv2.countNonZero(inside) / max(cv2.countNonZero(ink), 1)


def _redraw(ink: np.ndarray) -> np.ndarray:
    ink = _pare(ink)
    strokes = trim(ink)
    fill = MAX_PEN / SIDE * max(strokes.shape) / _pen(ink)
    return _thicken(_centre(strokes, min(max(fill, MIN_FILL), FILL)))


def _pare(ink: np.ndarray) -> np.ndarray:
    """Take a little off each side of broad strokes, which reopens the gaps between them.

    More only leaves blots.
    """
    reach = max(1, round(max(ink.shape) / 256))
    share = float(np.interp(_pen(ink) / reach, BROAD_PEN, (0, 1)))
    if not share:
        return ink
    pared = cv2.erode(ink, np.ones((2 * reach + 1, 2 * reach + 1), np.uint8))
    share *= float(np.interp(_edge_length(pared) / _edge_length(ink), EDGES_KEPT, (0, 1)))
    return cv2.addWeighted(ink, 1 - share, pared, share, 0)


def _centre(marks: np.ndarray, fill: float) -> np.ndarray:
    """Fit a negative into a square, keeping its proportions."""
    scale = fill * SIDE / max(marks.shape[:2])
    height, width = (max(1, round(length * scale)) for length in marks.shape[:2])
    top, left = (SIDE - height) // 2, (SIDE - width) // 2
    square = np.zeros((SIDE, SIDE, *marks.shape[2:]), np.uint8)
    square[top : top + height, left : left + width] = resize(marks, width, height)
    return square


def _thicken(ink: np.ndarray) -> np.ndarray:
    """Widen hairlines.

    Blending makes this gradual, so that a resized copy comes out nearly the same.
    """
    share = min((MIN_PEN - _pen(ink)) / 1.5, 1)
    if share <= 0:
        return ink
    wider = cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return cv2.addWeighted(ink, 1, wider, share, 0)
