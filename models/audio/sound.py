"""A sound file as a stream of mono samples at one rate."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from models.audio.mpeg import skip_tags
from models.errors import PictureError, SetupError

Floats = NDArray[np.float32]

RATE = 11_025  # Hz
MIN_RATE = 2000  # Hz; a lower one cannot hold a tune
MAX_MINUTES = 30
MAX_SAMPLES = 2**30  # of all channels; 30 minutes of stereo at 192 kHz is within it
BLOCK = 2**17  # samples read at a time


def stream(file: BinaryIO) -> Iterator[Floats]:
    try:
        import soundfile
        import soxr
    except ImportError:
        raise SetupError("Reading audio needs the audio extra: pip install '.[audio]'.") from None

    untagged = _Untagged(file)
    try:
        _check_length(soundfile, untagged)
        untagged.seek(0)
        with soundfile.SoundFile(untagged) as sound:
            # It would seek after every read, which garbles MP3 and fails on FLAC of unknown length.
            sound.seekable = lambda: False
            resampler = soxr.ResampleStream(sound.samplerate, RATE, 1)
            frames, step = 0, BLOCK // sound.channels
            # Asking for more than there is would run into any tag at the end of a FLAC file.
            while len(block := sound.read(min(step, sound.frames - frames), "float32", True)):
                if (frames := frames + len(block)) > _most_frames(sound):
                    raise _too_long(sound)
                yield resampler.resample_chunk(_mono(block))
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    except soundfile.LibsndfileError as error:
        raise ValueError(error.error_string.removeprefix("Error : ").rstrip(".")) from error
    finally:
        if untagged.failure:
            raise untagged.failure


def _check_length(soundfile: Any, file: "_Untagged") -> None:
    """A header may overstate the length or omit it, so look for sound beyond the limit."""
    with soundfile.SoundFile(file) as sound:
        if sound.samplerate < MIN_RATE:
            raise PictureError(f"The recording's rate of {sound.samplerate} Hz is too low.")
        if sound.frames > (most := _most_frames(sound)):
            with suppress(soundfile.LibsndfileError):
                if sound.seek(most) == most and len(sound.read(1)):
                    raise _too_long(sound)


def _most_frames(sound: Any) -> int:
    return int(min(60 * MAX_MINUTES * sound.samplerate, MAX_SAMPLES // sound.channels))


def _too_long(sound: Any) -> PictureError:
    minutes = _most_frames(sound) / sound.samplerate / 60
    why = "" if minutes == MAX_MINUTES else " at its rate and number of channels"
    return PictureError(
        f"The recording is too long: the limit is {minutes:.3g} minutes{why}. Split it."
    )


def _mono(block: Floats) -> Floats:
    if not np.abs(block).max() < 2**32:  # some float files keep the scale of integer samples
        raise ValueError("some samples are not finite numbers")
    channels = block.shape[1]
    mix: Floats = block @ np.full(channels, 1 / channels, np.float32)
    # Channels in opposite phase cancel out.
    cancels = mix @ mix < 0.01 * np.vdot(block, block) / channels**2
    return np.ascontiguousarray(block[:, block.std(axis=0).argmax()]) if cancels else mix


class _Untagged:
    """The file from after its ID3 tags, whose padding can hide the format from libsndfile."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._start = file, skip_tags(file)
        self.failure: OSError | None = None  # an exception cannot pass through the C library

    def read(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except OSError as error:
            self.failure = error
            return b""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> None:
        with suppress(OSError, ValueError, OverflowError):  # the library checks where it landed
            self._file.seek(offset + self._start * (whence == io.SEEK_SET), whence)

    def tell(self) -> int:
        return self._file.tell() - self._start
