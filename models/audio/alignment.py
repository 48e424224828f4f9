"""How much of two recordings can be aligned (Serrà, Serra and Andrzejak, 2009)."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.audio.fourier import LEVELS, recounted
from models.audio.sound import Floats
from models.ranking.rematch import unit

PAIRS = 8  # of beats, in a passage
CENTRING = 0.8  # share of a recording's mean chroma removed, which says its key but not its tune
PROBES = 12  # passages of the query that choose the key and the level
NEAR = 0.1  # share of the other recording's passages that count as near
GAP = 0.7  # the cost of a step that is no match, where a match gains its cosine
# The longer recording's weight in a score's divisor. More hides a clip's song behind shorter ones,
# and less lets clips match by luck.
LONGER = 0.15
MAX_PASSAGES = 512  # of the query, from its middle; about 6 minutes


class Aligner:
    """A query, made ready to be aligned with many recordings."""

    def __init__(self, chroma: Floats) -> None:
        # Beats are paired, and the other recording's pairs may start on either of ours.
        counts = [chroma, chroma[1:], *(recounted(chroma, level) for level in LEVELS[1:])]
        self._levels = [_middle(_passages(each)) for each in counts]
        probes = np.array(
            [each[np.linspace(0, len(each) - 1, PROBES).astype(int)] for each in self._levels]
        )
        in_keys = np.array([np.roll(probes, key, axis=2) for key in range(12)])
        self._probes = in_keys.reshape(-1, 12 * PAIRS)  # by key, level and probe

    def score(self, chroma: Floats) -> float:
        """From 0 to 1: the best local alignment, as a share of the most there could be."""
        theirs = _passages(chroma).reshape(-1, 12 * PAIRS)
        fits = (theirs @ self._probes.T).max(axis=0).reshape(12, -1, PROBES).mean(axis=2)
        # Some levels fit anything well, so a key counts by how far it stands out at its level.
        misfits = (1 - fits) / (1 + 1e-6 - fits.mean(axis=0))
        key, level = divmod(int(misfits.argmin()), len(self._levels))
        ours = np.roll(self._levels[level], key, axis=1).reshape(-1, 12 * PAIRS)
        cosines = ours @ theirs.T
        gained = _best_path(np.where(_mutually_near(cosines), cosines, np.float32(-GAP)))
        shorter, longer = sorted((len(ours), min(len(theirs), MAX_PASSAGES)))
        return min(1, gained / (shorter ** (1 - LONGER) * longer**LONGER))


def _passages(chroma: Floats) -> Floats:
    """[n, 12, PAIRS], each of unit length: one starts at every other beat."""
    centred = chroma - chroma.mean(axis=1, keepdims=True)
    centred = centred - CENTRING * centred.mean(axis=0)
    padded = np.pad(centred, ((0, max(len(centred) % 2, 2 * PAIRS - len(centred))), (0, 0)))
    windows = sliding_window_view(unit(padded[::2] + padded[1::2]), PAIRS, axis=0)
    return unit(windows.reshape(len(windows), -1)).reshape(windows.shape)


def _middle(passages: Floats) -> Floats:
    return passages[max(0, len(passages) - MAX_PASSAGES) // 2 :][:MAX_PASSAGES]


def _mutually_near(cosines: Floats) -> NDArray[np.bool_]:
    def floor(rows: Floats) -> Floats:
        place = -math.ceil(NEAR * rows.shape[1])
        return np.partition(rows, place)[:, place] - 1e-5  # repeats tie, but for rounding

    return np.asarray((cosines >= floor(cosines)[:, None]) & (cosines >= floor(cosines.T.copy())))


def _best_path(gains: Floats) -> float:
    """Qmax with one cost for gaps. A path may run at half to twice the speed."""
    totals = np.zeros((min(gains.shape) + 2, max(gains.shape) + 2), np.float32)
    totals[2:, 2:] = gains if len(gains) == min(gains.shape) else gains.T
    for before, last, row in zip(totals[:, 1:-1], totals[1:], totals[2:, 2:], strict=False):
        row += np.maximum(np.maximum(last[1:-1], last[:-2]), before)
        np.maximum(row, 0, out=row)
    return float(totals.max())
