"""Samples to the strength of each of the 12 pitch classes, beat by beat."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.audio.beats import track_beats
from models.audio.sound import RATE, Floats
from models.errors import PictureError
from models.ranking.rematch import unit

WINDOW, HOP = 2048, 256  # samples
FRAME_RATE = RATE / HOP
LOWEST, OCTAVES = 55, 6  # Hz, which is an A
STEPS = 5  # a semitone; they let the tuning be chosen once the whole recording has been heard
SILENCE = 10 ** (-70 / 20)  # amplitude, of full scale
QUIET = 10 ** (-45 / 20)  # amplitude, of the recording's loud passages
MIN_SECONDS = 5  # of sound
SPECTRUM_SLICES = 32

_TAPER = np.hanning(WINDOW).astype(np.float32) * np.float32(4 / WINDOW)
_EDGES = np.round(LOWEST * 2 ** (np.arange(12 * OCTAVES + 1) / 12) * WINDOW / RATE).astype(int)
_BANDS = np.unique(_EDGES)  # semitones, or single bins where those are wider


@dataclass(frozen=True)
class Recording:
    chroma: Floats  # [beats, 12] from C up, each of unit length
    spectrum: Floats  # [SPECTRUM_SLICES, bands]: how it sounds, which a cover does not share
    seconds: float  # of sound


def listen(blocks: Iterable[Floats]) -> Recording:
    heard = [(_pitch_classes(each), _bands(each)) for each in _spectra(blocks)]
    if not heard:
        raise _too_short(0)
    classes, bands = map(np.concatenate, zip(*heard, strict=True))
    loudness = np.linalg.norm(bands, axis=1)
    if not (audible := loudness[loudness > SILENCE]).size:
        raise PictureError("The recording is silent.")
    sounding = loudness > QUIET * np.percentile(audible, 95)
    if (seconds := sounding.sum() / FRAME_RATE) < MIN_SECONDS:
        raise _too_short(seconds)
    classes, bands = classes[sounding], np.sqrt(bands[sounding])
    onsets = np.maximum(np.diff(bands, axis=0, prepend=bands[:1]), 0).sum(axis=1)
    chroma = np.add.reduceat(_in_tune(classes), track_beats(onsets, FRAME_RATE))
    return Recording(unit(chroma), resampled(bands, SPECTRUM_SLICES), float(seconds))


def resampled(rows: NDArray[np.floating], count: int) -> Floats:
    """The means of `count` equal spans of the rows."""
    edges = np.linspace(0, len(rows), count + 1)
    whole = np.minimum(edges.astype(int), len(rows) - 1)
    sums = rows.cumsum(axis=0, dtype=float)[whole] - (whole + 1 - edges)[:, None] * rows[whole]
    return np.asarray(np.diff(sums, axis=0) * count / len(rows), np.float32)


def _spectra(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Amplitudes, as [frames, bins]."""
    held = np.zeros(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        if len(held) >= WINDOW:
            frames = sliding_window_view(held, WINDOW)[::HOP]
            yield np.abs(np.fft.rfft(frames * _TAPER)[:, : _BANDS[-1]])
            held = held[len(frames) * HOP :]


def _bands(spectra: Floats) -> Floats:
    return np.asarray(np.sqrt(np.add.reduceat(spectra**2, _BANDS[:-1], axis=1)))


def _pitch_classes(spectra: Floats) -> Floats:
    """[frames, 12 * STEPS] from A up. Only peaks count, each at its interpolated frequency."""
    inner = spectra[:, 1:-1]
    is_peak = (inner > spectra[:, :-2]) & (inner >= spectra[:, 2:])
    is_peak &= inner > 0.02 * inner[:, _BANDS[0] :].max(axis=1, keepdims=True)
    is_peak[:, : _BANDS[0] - 1] = False
    frames, bins = np.nonzero(is_peak)
    below, peak, above = (np.log(spectra[frames, bins + step] + 1e-12) for step in range(3))
    offset = 0.5 * (above - below) / np.maximum(2 * peak - below - above, 1e-6)
    octaves = np.log2((bins + 1 + offset) * RATE / WINDOW / LOWEST)
    weights = np.exp(0.5 * peak - 0.5 * ((octaves - 2.7) / 1.3) ** 2)  # most near 360 Hz
    cells = frames * 12 * STEPS + np.round(octaves * 12 * STEPS).astype(int) % (12 * STEPS)
    totals = np.bincount(cells, weights, len(spectra) * 12 * STEPS)
    return totals.astype(np.float32).reshape(len(spectra), -1)


def _in_tune(classes: Floats) -> Floats:
    """[frames, 12] from C up, with the semitones laid where this recording has them."""
    semitones = np.arange(12 * STEPS) / STEPS
    tuning = np.angle(classes.sum(axis=0) @ np.exp(2j * np.pi * semitones)) / (2 * np.pi)
    away = (semitones[:, None] - tuning - np.arange(3, 15) + 6) % 12 - 6
    return np.asarray(classes @ np.maximum(1 - np.abs(away) / 0.6, 0).astype(np.float32))


def _too_short(seconds: float) -> PictureError:
    return PictureError(
        f"The recording is too short to judge: it has {int(10 * seconds) / 10:g} seconds of "
        f"sound, and needs {MIN_SECONDS}."
    )
