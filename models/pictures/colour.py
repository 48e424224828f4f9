"""From any pixel format to what a viewer shows: 8-bit sRGB on a ground that leaves it visible."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

PALE = 200  # luminance above which a stroke is lost on white
WHITE = 235  # a channel value above which even a filled shape is
STROKE_COVERAGE = 0.3  # share of the canvas; more is a filled shape


def to_eight_bits(image: Image.Image) -> Image.Image:
    """In a mode that resamples properly: L, LA, RGB, RGBA or CMYK."""
    if image.mode.startswith(("I", "F")):
        return _narrow(image)
    if image.mode == "LAB":
        lab, srgb = ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(lab, srgb, "LAB", "RGB").apply(image)
    if image.has_transparency_data:
        mode = "LA" if image.mode in ("1", "L", "LA") else "RGBA"
    else:
        mode = {"1": "L", "L": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    return image if image.mode == mode else image.convert(mode)


def _narrow(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey at 255, which leaves it white."""
    values = np.asarray(image)
    if image.mode.startswith("I;16"):
        grey = Image.fromarray((values >> 8).astype(np.uint8))
    else:
        peak = float(np.nanmax(values))
        white = next((scale for scale in (1, 255, 65535) if peak <= scale * 1.1), peak)
        grey = Image.fromarray(np.nan_to_num(values * (255 / white)).clip(0, 255).astype(np.uint8))
    if (clear := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(values != clear))
    return grey


def flatten(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An image from `to_eight_bits` as opaque sRGB."""
    alpha = image.getchannel("A") if image.mode.endswith("A") else None
    colours = image.convert(image.mode[:-1]) if alpha else image
    transform = _to_srgb(profile, colours.mode) if profile else None
    colours = transform.apply(colours) if transform else colours.convert("RGB")
    if alpha is None or alpha.getextrema()[0] == 255:
        return colours
    ground = Image.new("RGB", image.size, "black" if _is_light_ink(colours, alpha) else "white")
    ground.paste(colours, mask=alpha)
    return ground


def _is_light_ink(colours: Image.Image, alpha: Image.Image) -> bool:
    visible = alpha.point(lambda value: 255 * (value > 32))
    tones = colours.convert("L").histogram(visible)
    count = sum(tones)
    if count == 0:
        return False
    is_strokes = count < STROKE_COVERAGE * alpha.width * alpha.height
    return sum(tones[PALE if is_strokes else WHITE :]) > 0.99 * count


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the profile changes nothing, or is one that viewers ignore too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
    sample = Image.frombytes(mode, (16, 16), np.random.default_rng(0).bytes(256 * len(mode)))
    change = np.asarray(transform.apply(sample), int) - np.asarray(sample.convert("RGB"))
    return transform if np.abs(change).max() > 2 else None
