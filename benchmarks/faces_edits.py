"""Seeded ways to spoil a sketch of a face, and to make strangers out of real faces."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from models.faces.alignment import Face, Frame

TILT = 15  # degrees
SHADOW = 0.35  # of the light is left on the sheet's darkest side
GROWTH, DRIFT = 0.35, 0.12  # of a part, at most: a share of its size, and of the eyes' distance
PASSPORT = Frame(200, 250, (77, 112, 123, 112))  # what strangers are pieced together in


def displaced(image: Image.Image, shifts: np.ndarray) -> Image.Image:
    """Each pixel is fetched from [height, width, 2] further on."""
    places = (_places(image) + shifts).astype(np.float32)
    return Image.fromarray(
        cv2.remap(
            np.asarray(image), places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
    )


def warped(image: Image.Image, seed: int, reach: float, cells: int = 6) -> Image.Image:
    """Each part moved smoothly, by about `reach` pixels."""
    shifts = np.random.default_rng(seed).normal(0, reach, (cells, cells, 2)).astype(np.float32)
    return displaced(image, cv2.resize(shifts, image.size, interpolation=cv2.INTER_CUBIC))


def exaggerated(image: Image.Image, face: Face, random: Generator) -> Image.Image:
    """The eyes, nose, mouth, chin, cheeks and hair each grow or shrink, and leave their places."""
    left, right, nose, *corners = face.landmarks
    span, brow, mouth = np.linalg.norm(right - left), (left + right) / 2, np.mean(corners, axis=0)
    down, across = mouth - brow, right - left
    features = [(each, 0.3) for each in (left, right, nose, mouth)]
    outline = [mouth + 0.7 * down, nose - 1.1 * across, nose + 1.1 * across, brow - 1.2 * down]
    shifts = np.zeros((image.height, image.width, 2))
    for centre, radius in (*features, *((each, 0.6) for each in outline)):
        offsets = _places(image) - centre
        within = np.exp(-0.5 * (offsets**2).sum(axis=2, keepdims=True) / (radius * span) ** 2)
        growth, drift = random.uniform(-1, 1, (2, 2)) * [[GROWTH], [DRIFT * span]]
        shifts -= within * (growth * offsets + drift)
    return displaced(image, shifts)


def tilted(image: Image.Image, _: Face, random: Generator) -> Image.Image:
    angle = random.choice([-TILT, TILT])
    return image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")


def lit(image: Image.Image, _: Face, random: Generator) -> Image.Image:
    """Light falls off across the sheet, and a shadow's soft edge crosses the middle."""
    places = _places(image) / image.size - 0.5
    slope, edge = (
        places @ (np.cos(each), np.sin(each)) for each in random.uniform(0, 2 * np.pi, 2)
    )
    light = np.interp(slope, (-0.5, 0.5), (SHADOW, 1)) * np.interp(edge, (-0.04, 0.04), (0.6, 1))
    return Image.fromarray((np.asarray(image) * light[..., None]).astype(np.uint8))


EDITS: dict[str, Callable[[Image.Image, Face, Generator], Image.Image]] = {
    "warped": exaggerated,
    "tilted": tilted,
    "lit": lit,
}


def patchwork(shape: Sequence[int], count: int, random: Generator) -> np.ndarray:
    """[*shape, count]: smooth shares that add up to 1, with mostly one source at each place."""
    coarse = random.normal(0, 4, (4, 3, count)).astype(np.float32)
    shares = np.exp(cv2.resize(coarse, tuple(shape[::-1]), interpolation=cv2.INTER_CUBIC))
    return shares / shares.sum(axis=2, keepdims=True)


def stranger(faces: Sequence[np.ndarray], random: Generator) -> Image.Image:
    """Pieced together from these aligned faces, each perhaps mirrored, and then reshaped."""
    shares = patchwork(faces[0].shape[:2], len(faces), random)
    pieced = sum(
        face[:, :: random.choice([-1, 1])] * shares[..., number, None]
        for number, face in enumerate(faces)
    )
    return warped(Image.fromarray(pieced.astype(np.uint8)), random.integers(2**32), 2.5)


def _places(image: Image.Image) -> np.ndarray:
    return np.mgrid[: image.height, : image.width][::-1].transpose(1, 2, 0).astype(np.float32)
