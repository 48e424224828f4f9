"""Seeded tunes, and a small synthesiser to play them."""

import io

import numpy as np
import soundfile

RATE = 11_025
MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])
MELLOW, REEDY = (1, 0.4, 0.15), (0.7, 0.1, 0.6, 0.05, 0.3)  # the strengths of the partials


def tune(seed, beats=96):
    """[beats, voices] of MIDI notes: a melody over triads that change every other beat."""
    rng = np.random.default_rng(seed)
    roots = rng.integers(0, 7, (beats + 1) // 2).repeat(2)[:beats]
    degrees = np.column_stack([roots, roots + 2, roots + 4, rng.integers(9, 18, beats)])
    return 48 + 12 * (degrees // 7) + MAJOR[degrees % 7]


def play(notes, key=0, bpm=180, timbre=MELLOW, rate=RATE, rubato=0):
    """Mono samples. `key` is in semitones, and a fraction of one detunes."""
    beats = []
    for number, chord in enumerate(notes):
        time = np.arange(round(rate * 60 / bpm * (1 + rubato * np.sin(number / 5)))) / rate
        partials = np.outer(440 * 2 ** ((chord + key - 69) / 12), 1 + np.arange(len(timbre)))
        waves = np.sin((2 * np.pi * partials[..., None] * time).astype(np.float32))
        envelope = np.minimum(200 * np.minimum(time, time[::-1]), 1) * np.exp(-3 * time)
        beats.append(np.einsum("vp,vpt->t", timbre * (partials < rate / 2), waves) * envelope)
    return 0.1 * np.concatenate(beats)


def encoded(samples, format="WAV", subtype=None, rate=RATE, **options):
    file = io.BytesIO()
    channels = samples.shape[1] if samples.ndim > 1 else 1
    with soundfile.SoundFile(file, "w", rate, channels, subtype, format=format, **options) as sound:
        for start in range(0, len(samples), 2**15):  # Vorbis overflows the stack on long writes
            sound.write(samples[start : start + 2**15])
    return file.getvalue()
