"""Where a query may lie in a picture, going by the features that they share."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Channel, Description
from models.regions import marks

Matrix = NDArray[np.float64]  # [3, 3], from one picture's pixels to another's
Points = NDArray[np.complex64]
Rows = NDArray[np.intp]

MAX_DISTANCE = 20  # bits by which the signatures of a pair may differ
MAX_PAIRS = 160  # the closest are kept, because each is compared with every other
MAX_TURN = 0.45  # radians by which two pairs of one copy may disagree
MAX_GROWTH = 0.35  # the same for scale, as a natural logarithm
MAX_DRIFT = 0.3  # share of the way between two pairs by which one may misplace the other
SLACK = 3.0  # px of the coarser proof by which a feature may be out of place
TRIALS = 100  # of RANSAC, on a group that mostly agrees already
STRETCH_GAIN = 4  # further places that a stretch must explain, since it fits any three
MIN_SUPPORT = 3  # distinct places; two fit any similarity
SLIGHT_TURN = math.radians(30)
MIN_SUPPORT_TURNED = 20  # past that turn; a simple shape on its side is another symbol


@dataclass(frozen=True)
class Placement:
    matrix: Matrix  # from the query's proof to the picture's
    support: frozenset[complex]  # the places in the query that agree with it, roughly


class Locator:
    """One query, ready to be looked for in many pictures."""

    def __init__(self, query: Description) -> None:
        sides = [marks.read_codes(query[n]) for n in (marks.WORDS, marks.MIRRORED) if n in query]
        points = marks.read_points(query[marks.POINTS])
        codes = np.concatenate(sides)
        order = np.argsort(codes["word"], kind="stable")
        self._codes = codes[order]
        self._is_mirrored = order >= len(points)
        self._points = np.concatenate([points, -points.conj()])[order]
        self._counts = np.bincount(codes["word"], minlength=2**16)
        self._starts = self._counts.cumsum() - self._counts

    def place(self, words: Channel, points: Channel) -> Placement | None:
        codes, places = marks.read_codes(words), marks.read_points(points)
        ours, theirs = self._pairs(codes)
        found = []
        for is_mirrored in (False, True):
            side = np.flatnonzero(self._is_mirrored[ours] == is_mirrored)[:MAX_PAIRS]
            if len(side) >= MIN_SUPPORT:
                sources, targets = self._points[ours[side]], places[theirs[side]]
                changes = _changes(self._codes[ours[side]], codes[theirs[side]])
                group = _largest_group(sources, targets, *changes)
                found.append(_fit(sources[group], targets[group], is_mirrored))
        return max(filter(None, found), key=lambda each: len(each.support), default=None)

    def _pairs(self, codes: NDArray[np.void]) -> tuple[Rows, Rows]:
        """Rows of the query and of the picture that look alike, the most telling first."""
        counts = self._counts[codes["word"]]
        theirs = np.repeat(np.arange(len(codes)), counts)
        offsets = self._starts[codes["word"]] - (counts.cumsum() - counts)
        ours = np.arange(len(theirs)) + offsets[theirs]
        distances = np.bitwise_count(self._codes["signature"][ours] ^ codes["signature"][theirs])
        close = distances <= MAX_DISTANCE
        ours, theirs, distances = ours[close], theirs[close], distances[close]
        # Letters and screentone pair up in every way, and would crowd out the rest.
        rivals = np.bincount(ours)[ours] * np.bincount(theirs)[theirs]
        order = np.lexsort((distances, distances + 3 * np.log2(rivals)))
        return ours[order], theirs[order]


def _changes(
    ours: NDArray[np.void], theirs: NDArray[np.void]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The logarithm of the scale, and the turn in radians, that each pair implies."""
    octaves = (theirs["size"].astype(np.float32) - ours["size"]) / marks.SIZE_STEPS
    turns = (theirs["angle"].astype(np.float32) - ours["angle"]) / marks.ANGLE_STEPS
    return octaves * np.float32(np.log(2)), turns * np.float32(2 * np.pi)


def _largest_group(
    sources: Points, targets: Points, growths: NDArray[np.float32], turns: NDArray[np.float32]
) -> Rows:
    """Each pair implies a whole similarity. These are the pairs that the best one explains."""
    alike = np.abs(growths[:, None] - growths) < MAX_GROWTH
    alike &= np.cos(turns[:, None] - turns) > np.cos(MAX_TURN)
    leader, follower = np.nonzero(alike)
    expected = np.exp(growths + 1j * turns)[leader] * (sources[follower] - sources[leader])
    errors = np.abs(targets[follower] - targets[leader] - expected)
    agrees = errors < MAX_DRIFT * np.abs(expected) + SLACK
    # One corner gives several features, which must not vouch for each other.
    votes = np.bincount(leader, agrees & (np.abs(expected) > SLACK))
    return np.asarray(follower[agrees & (leader == votes.argmax())])


def _fit(sources: Points, targets: Points, is_mirrored: bool) -> Placement | None:
    """A similarity, or a stretch where that explains more, as in a photo taken at an angle."""
    if _distinct(sources, targets) < MIN_SUPPORT:
        return None
    pairs = [each.view(np.float32).reshape(-1, 2) for each in (sources, targets)]
    slack = SLACK * max(1, float(targets.std() / sources.std()))
    best, needed = None, MIN_SUPPORT
    for estimate in (cv2.estimateAffinePartial2D, cv2.estimateAffine2D):
        affine, inliers = estimate(pairs[0], pairs[1], ransacReprojThreshold=slack, maxIters=TRIALS)
        kept = inliers.ravel() > 0
        if affine is None or (count := _distinct(sources[kept], targets[kept])) < needed:
            break
        if count < MIN_SUPPORT_TURNED and affine[0, 0] < abs(affine[1, 0]) / math.tan(SLIGHT_TURN):
            break
        matrix = np.vstack([affine, [0, 0, 1]]) @ np.diag([-1 if is_mirrored else 1, 1, 1])
        best, needed = Placement(matrix, _places(sources[kept])), count + STRETCH_GAIN
    return best


def _distinct(sources: Points, targets: Points) -> int:
    return min(len(_places(sources)), len(_places(targets)))


def _places(points: Points) -> frozenset[complex]:
    return frozenset(np.rint(points / SLACK).tolist())
