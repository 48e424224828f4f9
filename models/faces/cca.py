"""HOG and Gabor features of a face, fused by canonical correlation analysis."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.backbones.saved import Arrays
from models.faces.detector import Pixels
from models.faces.orientations import (
    Floats,
    as_bytes,
    blurred,
    edges,
    histograms,
    levelled,
    normalised,
)
from models.ranking.rematch import unit

HOG_CELL, HOG_BINS = 10, 9  # px
HOG = (17, 14, HOG_BINS)
WAVELENGTHS = 3 * 2 ** (np.arange(5) / 2)  # px at half size
ORIENTATIONS = 8
GABOR = (12, 10, len(WAVELENGTHS), ORIENTATIONS)
SPECTRUM = (96, 80)  # the face at half size, with a border
FLOOR = 0.1
HOG_WIDTH = int(np.prod(HOG))
NEUTRAL_WIDTH = HOG_WIDTH + int(np.prod(GABOR)) // len(WAVELENGTHS)

COMPONENTS = 512  # of each feature, at most
RIDGE = 2  # times the mean variance; without it CCA makes as much of noise as of faces


def features(grey: Pixels) -> NDArray[np.uint8]:
    """HOG, then Gabor magnitudes."""
    hog = blurred(histograms(edges(blurred(grey, 0.8)), HOG_CELL, HOG_BINS), 0.5)
    return as_bytes(np.append(normalised(hog, FLOOR), _gabor(grey)))


def neutral(vectors: NDArray[Any]) -> Floats:
    """Before there is a fit: the two features side by side, with Gabor's scales summed."""
    hog, gabor = _apart(vectors)
    scales = gabor.reshape(len(vectors), *GABOR).sum(axis=3)
    return unit(np.hstack([hog, unit(scales.reshape(len(vectors), -1))]))


def fit(vectors: NDArray[Any]) -> Arrays:
    """For each feature its mean, and one matrix that holds its PCA and then its half of CCA."""
    # Mirror images are faces too. They widen what the fit spans, for photos that come after it.
    vectors = np.vstack([vectors, _mirrored(vectors)])
    count = min(COMPONENTS, len(vectors) - 1) // 2 * 2
    means, axes, scores = zip(*(_whitened(each, count) for each in _apart(vectors)), strict=True)
    left, _, right = np.linalg.svd(scores[0].T @ scores[1])
    return {
        "mean": np.concatenate(means),
        "projection": np.vstack([axes[0] @ left, axes[1] @ right.T]).astype(np.float32),
    }


def fused(vectors: NDArray[Any], arrays: Arrays) -> Floats:
    """The sum of the two features' canonical variates."""
    return unit((np.hstack(_apart(vectors)) - arrays["mean"]) @ arrays["projection"])


def _whitened(vectors: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """The mean, the principal axes each divided by its ridged deviation, and the data on them."""
    mean = vectors.mean(axis=0)
    centred = vectors - mean
    energies, mixtures = np.linalg.eigh(centred @ centred.T)  # there are fewer faces than numbers
    energies, mixtures = np.maximum(energies[-count:], 1e-4), mixtures[:, -count:]
    axes = centred.T @ (mixtures / np.sqrt(energies * (energies + RIDGE * energies.mean())))
    return mean, axes, centred @ axes


def _mirrored(vectors: NDArray[Any]) -> NDArray[Any]:
    parts = [
        np.roll(np.flip(part.reshape(-1, *shape), axis=(2, -1)), 1, axis=-1)
        for part, shape in zip(np.hsplit(vectors, [HOG_WIDTH]), (HOG, GABOR), strict=True)
    ]
    return np.hstack([part.reshape(len(vectors), -1) for part in parts])


def _apart(vectors: NDArray[Any]) -> tuple[Floats, Floats]:
    hog, gabor = np.hsplit(vectors, [HOG_WIDTH])
    return levelled(hog, HOG_BINS), levelled(gabor, ORIENTATIONS)


def _gabor(grey: Pixels) -> Floats:
    half = cv2.pyrDown(grey)
    top, left = np.subtract(SPECTRUM, half.shape) // 2
    spectrum = np.fft.fft2(np.pad(half, ((top, top), (left, left)), "edge").astype(np.float32))
    magnitudes = np.abs(np.fft.ifft2(spectrum * _filters()))[:, top:-top, left:-left]
    cells = np.dstack(
        [cv2.resize(each, GABOR[1::-1], interpolation=cv2.INTER_AREA) for each in magnitudes]
    ).reshape(GABOR)
    return np.stack([normalised(cells[:, :, scale], FLOOR) for scale in range(GABOR[2])], axis=2)


@cache
def _filters() -> Floats:
    """[40, *SPECTRUM]. In frequency a Gabor filter is a Gaussian about its wave."""
    grid = np.outer(1 / WAVELENGTHS, np.exp(1j * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS))
    waves = grid.reshape(-1, 1, 1)
    frequencies = np.add.outer(1j * np.fft.fftfreq(SPECTRUM[0]), np.fft.fftfreq(SPECTRUM[1]))
    filters = np.exp(-0.5 * np.abs((frequencies - waves) / (0.3 * waves)) ** 2)
    filters[:, 0, 0] = 0
    return np.asarray(filters, np.float32)
