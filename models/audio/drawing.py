"""A recording's chroma as a picture: lines of beats, like a score, with a colour for each note."""

import math

import numpy as np
from PIL import Image

from models.audio.sound import Floats

SIZE = (960, 720)  # px
MARGIN = 24  # px
GROUND, STAVE = (16, 18, 32), (27, 31, 52)
GAP = 2  # between lines, in the height of a note

# Hues follow the circle of fifths, so that the notes of one key look akin.
_HUES = 2 * np.pi * (7 * np.arange(12) % 12 / 12)
_COLOURS = 175 + 80 * np.cos(_HUES[:, None] - 2 * np.pi * np.arange(3) / 3)


def draw_chroma(chroma: Floats) -> Image.Image:
    """Time runs along each line, and pitch rises from C."""
    lines = max(1, round(math.sqrt(len(chroma)) / 6))
    beats = math.ceil(len(chroma) / lines)
    glow = (chroma / (chroma.max(axis=1, keepdims=True) + 1e-9))[..., None] ** 2.5
    cells = STAVE + glow * (_COLOURS - STAVE)
    sheet = np.full((lines * beats, 12 + GAP, 3), GROUND, np.uint8)
    sheet[: len(cells), :12] = cells[:, ::-1]
    rows = sheet.reshape(lines, beats, -1, 3).swapaxes(1, 2).reshape(-1, beats, 3)[:-GAP]
    inside = SIZE[0] - 2 * MARGIN, SIZE[1] - 2 * MARGIN
    image = Image.new("RGB", SIZE, GROUND)
    image.paste(Image.fromarray(rows).resize(inside, Image.Resampling.NEAREST), (MARGIN, MARGIN))
    return image
