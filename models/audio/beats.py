"""Beat tracking by dynamic programming (Ellis, 2007)."""

import numpy as np
from numpy.typing import NDArray

from models.audio.sound import Floats

USUAL_PERIOD = 0.33  # s; quicker than a listener taps, so that a beat seldom spans two chords
SPREAD = 0.5  # octaves around it
TIGHTNESS = 50  # the cost of straying from the period


def track_beats(onsets: Floats, frame_rate: float) -> NDArray[np.int64]:
    """The frames at which beats start, from the strength of onset in each frame."""
    onsets = (onsets - onsets.mean()) / (onsets.std() + 1e-12)
    period = _period(onsets, USUAL_PERIOD * frame_rate)
    gaps = np.arange(round(period / 2), 2 * period + 1)
    costs = TIGHTNESS * np.log(gaps / period) ** 2
    totals, previous = np.zeros(len(onsets)), np.zeros(len(onsets), np.int64)
    # No frame within the shortest gap depends on another, so they are settled together.
    for start in range(0, len(onsets), gaps[0]):
        frames = np.arange(start, min(start + gaps[0], len(onsets)))
        before = frames[:, None] - gaps
        options = np.where(before >= 0, totals[before.clip(0)], 0) - costs
        totals[frames] = onsets[frames] + options.max(axis=1)
        previous[frames] = frames - gaps[options.argmax(axis=1)]
    beats = [len(onsets) - period + totals[-period:].argmax()]
    while previous[beats[-1]] >= 0:
        beats.append(previous[beats[-1]])
    return np.array(beats[::-1])


def _period(onsets: Floats, usual: float) -> int:
    lags = np.arange(round(usual / 2), round(2 * usual))
    repetition = np.array([onsets[lag:] @ onsets[:-lag] for lag in lags])
    prior = np.exp(-0.5 * (np.log2(lags / usual) / SPREAD) ** 2)
    return int(lags[np.argmax((repetition - repetition.min() + 1) * prior)])
