"""Which candidates hold a copy of the query, and where."""

import math
from collections import Counter

import numpy as np

from models.backbones.base import Candidates, Channel, Description, Fragment
from models.regions import marks
from models.regions.agreement import Agreement, compare
from models.regions.features import Grey
from models.regions.geometry import Locator, Placement
from models.regions.overlay import lay_over, project

PATIENCE = 6  # placements that may fail before the less promising ones are given up
WHOLE_BONUS = 0.1  # of the strength; it ranks a picture above a page that holds it


def verify(query: Description, candidates: Candidates) -> list[Fragment | None]:
    placements = _place(query, candidates)
    proof = marks.read_proof(query[marks.PROOF])
    fragments: list[Fragment | None] = [None] * len(candidates.vectors)
    failures = 0
    for row in _by_promise(placements):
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


def _by_promise(placements: dict[int, Placement]) -> list[int]:
    """Each place in the query has one vote, so a caption that many pictures share gives little."""
    claims = Counter(place for each in placements.values() for place in each.support)
    votes = {row: sum(1 / claims[p] for p in each.support) for row, each in placements.items()}
    return sorted(votes, key=lambda row: -votes[row])


def _confirm(query: Grey, stored: Channel, placement: Placement) -> Fragment | None:
    page = marks.read_proof(stored)
    overlay = lay_over(query, page, placement.matrix)
    if overlay is None or (agreement := compare(overlay)) is None:
        return None
    if not agreement.is_copy(len(placement.support)):
        return None
    corners = project(overlay.to_page, np.array(agreement.box, np.float64).reshape(2, 2))
    shares = (corners / page.shape[::-1]).clip(0, 1)
    assert stored.boxes is not None
    left, top, right, bottom = (shares * stored.boxes[0, 2:]).ravel().tolist()
    of_page = float(np.prod(shares[1] - shares[0]))
    return Fragment((left, top, right, bottom), _strength(agreement, of_page))


def _strength(agreement: Agreement, of_page: float) -> float:
    """How closely the query is matched, and how much of it."""
    wholeness = 1 - WHOLE_BONUS * (1 - of_page)
    return min(1, agreement.correlation * math.sqrt(agreement.share) * wholeness)
