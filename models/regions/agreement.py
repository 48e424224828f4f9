"""Where an overlay's two pictures show the same thing, and whether that makes a copy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Vectors
from models.regions.overlay import Overlay, local_mean

Mask = NDArray[np.bool_]

SAME = 0.75  # local correlation from which two pictures agree
DIFFERENT = 0.55  # and below which they clash, if either has something to show
FAINTEST = 0.5  # grey levels of detail below which correlation is chance
NOISE = 1.5  # grey levels of detail that compression or a camera may add
NOISE_SHARE = 0.2  # the same, as a share of the detail that agrees
RIM = 14  # px over which the windows smear an edge

# What a pixel adds to a box. A box takes in blank areas, but not a frame or what lies beyond it.
AGREEING, BLANK, CLASHING, UNCOVERED = 1.0, 0.1, -1.0, -0.1

MIN_AGREEING = 800  # px of an overlay; less agrees by chance
MIN_SHARE = 0.15  # a frame, a bezel or a browser's window may be the rest
# Simple shapes recur in different drawings, and must agree throughout. An intricate one that
# agrees is a copy even if a caption or a translation covers part of it.
SUPPORTS = (15, 40)  # matched places
MIN_PURITY = (0.88, 0.6)  # at those supports
MIN_EXPLAINED = (0.72, 0.5)
# A shared caption is intricate but narrow, and so it must be nearly all that the query shows.
BREADTHS = (0.3, 0.5)
MIN_EXPLAINED_IF_NARROW = 0.85


@dataclass(frozen=True)
class Agreement:
    box: tuple[int, int, int, int]  # the part of the overlay that is shared
    agreeing: int  # px within the box
    purity: float  # share of the box's detail that agrees, the query's middle counting most
    correlation: float  # mean over that detail
    share: float  # of the query's area that the box takes up
    breadth: float  # share of the query's rows, or columns if fewer, in which something agrees
    explained: float  # share of the query's detail that agrees, weighted likewise

    def is_copy(self, support: int) -> bool:
        if_broad = float(np.interp(support, SUPPORTS, MIN_EXPLAINED))
        needed = np.interp(self.breadth, BREADTHS, (MIN_EXPLAINED_IF_NARROW, if_broad))
        return bool(
            self.agreeing >= MIN_AGREEING
            and self.share >= MIN_SHARE
            and self.purity >= np.interp(support, SUPPORTS, MIN_PURITY)
            and self.explained >= needed
        )


def compare(overlay: Overlay) -> Agreement | None:
    """None if nothing agrees."""
    ours, theirs = (np.sqrt(local_mean(each * each)) for each in (overlay.query, overlay.page))
    correlation = local_mean(overlay.query * overlay.page) / (ours * theirs + 1e-3)
    is_covered = overlay.focus > 0
    agrees = (correlation >= SAME) & (np.minimum(ours, theirs) >= FAINTEST) & is_covered
    if not agrees.any():
        return None
    differs = (correlation < DIFFERENT) & is_covered
    foreign, missing = (differs & _is_marked(each, agrees) for each in (ours, theirs))
    clashes = foreign | missing
    box = _best_box(
        np.select([agrees, clashes, is_covered], [AGREEING, CLASHING, BLANK], UNCOVERED)
    )
    shared, judged = agrees[box], (agrees | clashes)[box]
    if not shared.any():
        return None
    (width, height), held = overlay.query_size, overlay.focus[box][shared].sum()
    foreign &= ~_rim(box, foreign.shape)
    return Agreement(
        box=(box[1].start, box[0].start, box[1].stop, box[0].stop),
        agreeing=int(shared.sum()),
        purity=float(held / overlay.focus[box][judged].sum()),
        correlation=float(correlation[box][judged].mean()),
        share=min(1, shared.size / (width * height)),
        breadth=float(min(shared.any(axis=0).sum() / width, shared.any(axis=1).sum() / height)),
        explained=float(held / (held + overlay.focus[foreign].sum()) * overlay.focus.sum()),
    )


def _is_marked(strength: Vectors, agrees: Mask) -> Mask:
    return strength > max(NOISE, NOISE_SHARE * float(np.median(strength[agrees])))


def _rim(box: tuple[slice, slice], shape: tuple[int, ...]) -> Mask:
    """Just outside the box, where a frame draws its edge."""
    rim = np.zeros(shape, bool)
    rim[tuple(slice(max(0, each.start - RIM), each.stop + RIM) for each in box)] = True
    rim[box] = False
    return rim


def _best_box(worth: NDArray[np.float64]) -> tuple[slice, slice]:
    """The rows and columns with the greatest sum, found by turns from where the gains are."""
    gains = np.maximum(worth, 0).sum(axis=0)
    columns = _best_run(gains - gains.mean() / 2)
    for _ in range(3):
        rows = _best_run(worth[:, columns].sum(axis=1))
        columns = _best_run(worth[rows].sum(axis=0))
    return rows, columns


def _best_run(values: NDArray[np.float64]) -> slice:
    sums = np.append(0, values.cumsum())
    stop = 1 + int(np.argmax(sums[1:] - np.minimum.accumulate(sums[:-1])))
    return slice(int(np.argmin(sums[:stop])), stop)
