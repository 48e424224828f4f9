"""Where an overlay's two pictures show the same thing, and whether that makes a copy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.regions.overlay import Overlay, local_mean

Mask = NDArray[np.bool_]

SAME = 0.75  # local correlation from which two pictures agree
DIFFERENT = 0.55  # and below which they clash, if either has something to show
FAINTEST = 0.5  # grey levels of detail below which correlation is chance
NOISE = 1.5  # grey levels of detail that compression or a camera may add
NOISE_SHARE = 0.2  # the same, as a share of the detail that agrees

# What a pixel adds to a box. A box takes in blank areas, but not a frame or what lies beyond it.
AGREEING, BLANK, CLASHING, UNCOVERED = 1.0, 0.1, -1.0, -0.1


@dataclass(frozen=True)
class Agreement:
    """Areas are in pixels of the overlay."""

    box: tuple[int, int, int, int]  # the part that is shared
    agreeing: int  # within the box
    clashing: int  # within the box
    foreign: int  # what the query shows outside the box, and the picture does not
    correlation: float  # mean, over what agrees or clashes within the box

    @property
    def area(self) -> int:
        return (self.box[2] - self.box[0]) * (self.box[3] - self.box[1])


def compare(overlay: Overlay) -> Agreement | None:
    ours, theirs = (np.sqrt(local_mean(each * each)) for each in (overlay.query, overlay.page))
    correlation = local_mean(overlay.query * overlay.page) / (ours * theirs + 1e-3)
    agrees = (correlation >= SAME) & (np.minimum(ours, theirs) >= FAINTEST) & overlay.is_covered
    if not agrees.any():
        return None
    is_ours, is_theirs = (_is_marked(each, agrees) for each in (ours, theirs))
    clashes = (correlation < DIFFERENT) & (is_ours | is_theirs) & overlay.is_covered
    worth = np.select([agrees, clashes, overlay.is_covered], [AGREEING, CLASHING, BLANK], UNCOVERED)
    rows, columns = _best_box(worth)
    judged = (agrees | clashes)[rows, columns]
    foreign = clashes & is_ours
    return Agreement(
        (columns.start, rows.start, columns.stop, rows.stop),
        int(agrees[rows, columns].sum()),
        int(clashes[rows, columns].sum()),
        int(foreign.sum() - foreign[rows, columns].sum()),
        float(correlation[rows, columns][judged].sum() / max(judged.sum(), 1)),
    )


def _is_marked(strength: NDArray[np.float32], agrees: Mask) -> Mask:
    return strength > max(NOISE, NOISE_SHARE * float(np.median(strength[agrees])))


def _best_box(worth: NDArray[np.float64]) -> tuple[slice, slice]:
    """The rows and columns with the greatest sum, found by turns from where the gains are."""
    columns = _best_run(
        np.maximum(worth, 0).sum(axis=0) - np.maximum(worth, 0).sum(axis=0).mean() / 2
    )
    for _ in range(3):
        rows = _best_run(worth[:, columns].sum(axis=1))
        columns = _best_run(worth[rows].sum(axis=0))
    return rows, columns


def _best_run(values: NDArray[np.float64]) -> slice:
    sums = np.append(0, values.cumsum())
    stop = 1 + int(np.argmax(sums[1:] - np.minimum.accumulate(sums[:-1])))
    return slice(int(np.argmin(sums[:stop])), stop)
