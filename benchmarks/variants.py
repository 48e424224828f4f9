"""The ways in which one sketch may arrive. Each function is deterministic for a given seed."""

import io
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageFilter, ImageOps

Variant = Callable[[Image.Image, int], Image.Image]


def corner(sketch: Image.Image, seed: int = 0) -> Image.Image:
    """At 30 to 40% of the width of a 512 px canvas, in one of its corners."""
    random = np.random.default_rng(seed)
    side = round(512 * random.uniform(0.3, 0.4))
    small = ImageOps.contain(sketch.convert("RGB"), (side, side), Image.Resampling.LANCZOS)
    right, bottom = random.integers(0, 2, 2).tolist()
    canvas = Image.new("RGB", (512, 512), "white")
    canvas.paste(small, (right * (512 - small.width), bottom * (512 - small.height)))
    return canvas


def thin(sketch: Image.Image, seed: int = 0) -> Image.Image:
    """Every stroke a pixel narrower on each side, at twice the size so that none vanishes."""
    doubled = sketch.convert("L").resize(
        (2 * sketch.width, 2 * sketch.height), Image.Resampling.BICUBIC
    )
    return doubled.filter(ImageFilter.MaxFilter(3)).convert("RGB")


def thick(sketch: Image.Image, seed: int = 0) -> Image.Image:
    """Every stroke two pixels wider, which about doubles a Sketchy pen."""
    return sketch.convert("L").filter(ImageFilter.MinFilter(3)).convert("RGB")


def marker(sketch: Image.Image, seed: int = 0) -> Image.Image:
    """Every stroke four pixels wider. Close strokes merge into blots."""
    nib = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    return Image.fromarray(cv2.erode(np.asarray(sketch.convert("L")), nib)).convert("RGB")


def chalk(sketch: Image.Image, seed: int = 0) -> Image.Image:
    """Grainy light strokes on a nearly black board."""
    random = np.random.default_rng(seed)
    ink = 1 - np.asarray(sketch.convert("L")) / 255
    board = random.uniform(10, 40) + random.uniform(0, 10, 3)
    strokes = ink * random.uniform(0.65, 1, ink.shape) * 215 + random.normal(0, 3, ink.shape)
    return _picture(board + strokes[..., None])


def phone(sketch: Image.Image, seed: int = 0) -> Image.Image:
    """Pencil on tinted paper: tilted, unevenly lit, blurred, noisy and saved as JPEG."""
    random = np.random.default_rng(seed)
    sheet = ImageOps.pad(sketch.convert("L"), (384, 512), Image.Resampling.BICUBIC, color=255)
    sheet = sheet.rotate(random.uniform(-5, 5), Image.Resampling.BICUBIC, fillcolor=255)
    ink = 1 - np.asarray(sheet.filter(ImageFilter.GaussianBlur(0.8))) / 255
    pencil = 1 - ink * random.uniform(0.4, 0.65) * random.uniform(0.75, 1, ink.shape)
    y, x = np.mgrid[-1:1:512j, -1:1:384j]
    angle = random.uniform(0, 2 * np.pi)
    light = 0.84 + 0.14 * (x * np.cos(angle) + y * np.sin(angle)) - 0.06 * (x * x + y * y)
    paper = np.array([240, random.uniform(222, 238), random.uniform(190, 230)])
    shot = _picture((pencil * light)[..., None] * paper + random.normal(0, 4, (*ink.shape, 3)))
    file = io.BytesIO()
    shot.save(file, "JPEG", quality=75)
    return Image.open(file).convert("RGB")


def colourless(picture: Image.Image, seed: int = 0) -> Image.Image:
    """The same artwork in greys."""
    return picture.convert("L").convert("RGB")


def _picture(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


SKETCH_VARIANTS: dict[str, Variant] = {
    variant.__name__: variant for variant in (corner, thin, thick, marker, chalk, phone)
}
