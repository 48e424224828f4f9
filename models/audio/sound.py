"""A sound file as a stream of mono samples at one rate."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from models.audio.parts import Part, parts_of
from models.errors import PictureError, SetupError

Floats = NDArray[np.float32]

RATE = 11_025  # Hz
MIN_RATE = 2000  # Hz; a lower one cannot hold a tune
MAX_MINUTES = 30
MAX_SAMPLES = 2**30  # of all channels; 30 minutes of stereo at 192 kHz is within it
BLOCK = 2**17  # samples read at a time


def stream(file: BinaryIO, format_name: str) -> Iterator[Floats]:
    try:
        import soundfile
        import soxr
    except ImportError:
        raise SetupError("Reading audio needs the audio extra: pip install '.[audio]'.") from None

    parts, claimed, heard = [], _Allowance(), _Allowance()
    for part in parts_of(file, format_name):
        with _opened(soundfile, part) as sound:
            claimed.spend(sound, _length(soundfile, sound, claimed.frames_left(sound)))
        parts.append(part)
    for part in parts:
        with _opened(soundfile, part) as sound:
            resampler = soxr.ResampleStream(sound.samplerate, RATE, 1)
            for block in _blocks(sound):
                heard.spend(sound, len(block))
                yield resampler.resample_chunk(_mono(block))
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


class _Allowance:
    """What is left of the limits on a recording's length."""

    def __init__(self) -> None:
        self._seconds, self._samples = 60.0 * MAX_MINUTES, MAX_SAMPLES

    def frames_left(self, sound: Any) -> int:
        return int(min(round(self._seconds * sound.samplerate), self._samples // sound.channels))

    def spend(self, sound: Any, frames: int) -> None:
        if frames > self.frames_left(sound):
            minutes = min(MAX_MINUTES, MAX_SAMPLES / sound.channels / sound.samplerate / 60)
            why = "" if minutes == MAX_MINUTES else " at its rate and number of channels"
            raise PictureError(
                f"The recording is too long: the limit is {minutes:.3g} minutes{why}. Split it."
            )
        self._seconds -= frames / sound.samplerate
        self._samples -= frames * sound.channels


@contextmanager
def _opened(soundfile: Any, part: Part) -> Iterator[Any]:
    part.seek(0)
    try:
        with soundfile.SoundFile(part) as sound:
            if sound.samplerate < MIN_RATE:
                raise PictureError(f"The recording's rate of {sound.samplerate} Hz is too low.")
            yield sound
    except soundfile.LibsndfileError as error:
        raise ValueError(error.error_string.removeprefix("Error : ").rstrip(".")) from error
    finally:
        if part.failure:
            raise part.failure


def _length(soundfile: Any, sound: Any, most: int) -> int:
    """A header may overstate it or omit it, so one past `most` is believed only if sound is there.

    0 stands for unknown.
    """
    if sound.frames <= most:
        return int(sound.frames)
    with suppress(soundfile.LibsndfileError):
        if sound.seek(most) == most:
            return most + len(sound.read(1))
    return 0


def _blocks(sound: Any) -> Iterator[Floats]:
    """[frames, channels]"""
    # It would seek after every read, which garbles MP3 and fails on FLAC of unknown length.
    sound.seekable = lambda: False
    left = sound.frames  # asking for more would run into any tag at the end of a FLAC file
    while len(block := sound.read(min(BLOCK // sound.channels, left), "float32", True)):
        left -= len(block)
        yield block


def _mono(block: Floats) -> Floats:
    if not np.abs(block).max() < 2**32:  # some float files keep the scale of integer samples
        raise ValueError("some samples are not finite numbers")
    channels = block.shape[1]
    mix: Floats = block @ np.full(channels, 1 / channels, np.float32)
    # Channels in opposite phase cancel out.
    cancels = mix @ mix < 0.01 * np.vdot(block, block) / channels**2
    return np.ascontiguousarray(block[:, block.std(axis=0).argmax()]) if cancels else mix
