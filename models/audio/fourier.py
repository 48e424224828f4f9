"""The 2D Fourier magnitude of chroma (Bertin-Mahieux and Ellis, 2012), which ignores key."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from models.audio.chroma import Recording, resampled
from models.audio.sound import Floats
from models.ranking.rematch import unit

BEATS = 75  # in a window
POWER = 1.96  # favours the strongest notes of a beat
MAX_WINDOWS = 256  # spread evenly; neighbours are so alike that more change nothing
# One version's beats for each of another's: a tracker may count halves, doubles or triplets.
LEVELS = (1, 3 / 4, 4 / 3, 2 / 3, 3 / 2, 1 / 2, 2, 3 / 8, 8 / 3)
WHITENED = 6 * (BEATS - 1)  # numbers
SIDE = 224  # px


def magnitude(chroma: Floats) -> Floats:
    """[12, BEATS] of unit length. A clip shorter than a window is repeated to fill it."""
    sharpened = np.resize(unit(chroma**POWER), (max(len(chroma), BEATS), 12))
    windows = sliding_window_view(sharpened, BEATS, axis=0)
    spectra = np.abs(np.fft.fft2(windows[:: -(-len(windows) // MAX_WINDOWS)]))
    return unit(np.median(spectra, axis=0).ravel()).reshape(12, BEATS)


def whitened(magnitudes: Floats) -> Floats:
    """[n, 12 * BEATS] to [n, WHITENED], without what says little of the tune.

    The first row and column hold the texture and the scale, the rows past 6 mirror the others,
    and the mean of a column is how quickly the music moves.
    """
    kept = magnitudes.reshape(-1, 12, BEATS)[:, 1:7, 1:]
    return unit((kept - kept.mean(axis=1, keepdims=True)).reshape(-1, WHITENED))


def recounted(chroma: Floats, level: float) -> Floats:
    """As if `level` beats had been counted for each one that was."""
    return unit(resampled(chroma, max(1, round(level * len(chroma)))))


def fourier_picture(chroma: Floats) -> Image.Image:
    """Log magnitude in grey, with the zero frequencies in the middle."""
    levels = np.interp(np.log10(np.fft.fftshift(magnitude(chroma)) + 1e-9), (-2.6, -0.8), (0, 255))
    image = Image.fromarray(levels.round().astype(np.uint8))
    return image.resize((SIDE, SIDE), Image.Resampling.NEAREST).convert("RGB")


def training_view(recording: Recording, rng: np.random.Generator) -> Image.Image:
    """The Fourier picture of a random excerpt, with its beats counted at a random level."""
    chroma = recounted(recording.chroma, 2 ** rng.uniform(-1, 1))
    length = min(len(chroma), max(BEATS, round(len(chroma) * rng.uniform(0.4, 1))))
    start = rng.integers(len(chroma) - length + 1)
    return fourier_picture(chroma[start : start + length])
