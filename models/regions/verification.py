"""Which candidates hold a copy of the query, and where."""

import math

import numpy as np

from models.backbones.base import Candidates, Channel, Description, Fragment
from models.regions import marks
from models.regions.agreement import Agreement, compare
from models.regions.features import Grey
from models.regions.geometry import Locator, Placement
from models.regions.overlay import Overlay, lay_over, project, query_area

PATIENCE = 6  # placements that may fail before the less supported ones are given up
MIN_AGREEING = 800  # px of an overlay; less agrees by chance
MIN_PURITY = 0.75  # share of the detail in the box that agrees; a caption may cover the rest
MIN_SHARE = 0.25  # of the query's area that the box takes up; a frame or a bezel may be the rest
MIN_EXPLAINED = 0.3  # share of the query's detail that agrees


def verify(query: Description, candidates: Candidates) -> list[Fragment | None]:
    placements = _place(query, candidates)
    proof = marks.read_proof(query[marks.PROOF])
    fragments: list[Fragment | None] = [None] * len(candidates.vectors)
    failures = 0
    for row in sorted(placements, key=lambda row: -placements[row].support):
        (stored,) = candidates.detail(marks.PROOF, [row])
        fragments[row] = _confirm(proof, stored, placements[row])
        failures += fragments[row] is None
        if failures == PATIENCE:
            break
    return fragments


def _place(query: Description, candidates: Candidates) -> dict[int, Placement]:
    rows, locator = range(len(candidates.vectors)), Locator(query)
    words, points = (candidates.detail(name, rows) for name in (marks.WORDS, marks.POINTS))
    return {row: found for row in rows if (found := locator.place(words[row], points[row]))}


def _confirm(query: Grey, stored: Channel, placement: Placement) -> Fragment | None:
    page = marks.read_proof(stored)
    overlay = lay_over(query, page, placement.matrix)
    if overlay is None or (agreement := compare(overlay)) is None:
        return None
    share = min(1, agreement.area / query_area(overlay, query))
    if not _is_copy(agreement, share):
        return None
    left, top, right, bottom = _shares_of_page(agreement, overlay, page)
    assert stored.boxes is not None
    width, height = stored.boxes[0, 2:].tolist()
    box = left * width, top * height, right * width, bottom * height
    return Fragment(box, _strength(agreement, share, (right - left) * (bottom - top)))


def _is_copy(agreement: Agreement, share: float) -> bool:
    within = agreement.agreeing + agreement.clashing
    return (
        agreement.agreeing >= max(MIN_AGREEING, MIN_PURITY * within)
        and agreement.agreeing >= MIN_EXPLAINED * (within + agreement.foreign)
        and share >= MIN_SHARE
    )


def _strength(agreement: Agreement, of_query: float, of_page: float) -> float:
    """How closely and how much of the query is matched. Among equals, the whole picture wins."""
    return min(1, agreement.correlation * math.sqrt(of_query) * (0.9 + 0.1 * of_page))


def _shares_of_page(agreement: Agreement, overlay: Overlay, page: Grey) -> list[float]:
    corners = project(overlay.to_page, np.reshape(agreement.box, (2, 2)).astype(np.float64))
    return list((corners / page.shape[::-1]).clip(0, 1).ravel().tolist())
