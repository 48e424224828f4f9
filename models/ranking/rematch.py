"""Re-orders a shortlist.

Vectors are float32, of unit length and not centred; scores are at most 1.
"""

from collections.abc import Callable

import numpy as np

from models.ranking.shape import likeness, overlap

DEPTH = 192  # candidates re-matched; the rest follow in shortlist order

CENTRING = 0.8  # share of the collection's mean removed: what all pictures have tells none apart
CENTRING_PRIOR = 10  # pictures; the mean of fewer is mostly their subjects, and is trusted less
NEIGHBOURS = 12  # averaged into each candidate; more reach into other subjects
NEIGHBOUR_FLOOR = (
    0.7  # share of the farthest neighbour's cosine taken off each weight, so that weights fade out
)
ROUNDS = 2  # of smoothing; a third starts to merge subjects
EXPANSION = 0.5  # weight of the best candidates in the query, whose own weight is 1
EXPANSION_WIDTH = 0.05  # cosine below the best at which a candidate counts 1/e as much
SMOOTHED_SHARE = 0.8  # the rest is the plain cosine, which orders the pictures of one subject

CLOSE_FRIENDS = 5  # neighbours looked at to tell whether a shortlist falls into subjects
GROUPING = (0.17, 0.24)  # `_grouping` at which smoothing starts, and at which it has its full share
COPY = 0.85  # cosine from which a match may be the query itself, so that nothing may overtake it

SHAPE_SHARE = 0.65  # of a shape score; the rest is the cosine

COPY_DEPTH = 16  # best matches whose outlines `lift_copies` needs
COPY_COSINE = 0.5  # a blurred copy's vector drifts far, while its outline hardly moves
COPY_OVERLAP = 0.92  # of outlines; different items in one pose stay below
DUPLICATE_COSINE = 0.8  # stricter than for a query, because a false duplicate is hidden

TEXT_WEIGHT = (
    1.0  # beside the examples' 1; less favours the very item drawn, more favours the words
)
UNLIKE_WEIGHT = 0.25  # from 0.5 up, a negative example that resembles the query cancels it


def combine(
    like: list[np.ndarray], text: np.ndarray | None, unlike: list[np.ndarray]
) -> np.ndarray:
    """One query vector from examples, words and "less like this" examples.

    Needs `like` or `text`.
    """
    terms = [unit(np.sum(like, axis=0))] if like else []
    if text is not None:
        terms.append(TEXT_WEIGHT * text)
    query = unit(np.sum(terms, axis=0))
    return unit(query - UNLIKE_WEIGHT * unit(np.sum(unlike, axis=0))) if unlike else query


def probe(query: np.ndarray, mean: np.ndarray, size: int) -> np.ndarray:
    """The vector to shortlist with, by inner product, in a collection of that mean and size."""
    return np.asarray(query - _centre(mean, size))


def by_subject(
    query: np.ndarray, candidates: np.ndarray, mean: np.ndarray, size: int
) -> np.ndarray:
    """Score each candidate by how well its group of look-alikes matches the query.

    Where the candidates form no groups (few, all different, or all of one subject) this is the
    plain cosine.
    No score is below the lowest plain cosine, so the rest of the shortlist can follow.
    """
    cosines = np.minimum(candidates @ query, 1)
    if len(candidates) <= NEIGHBOURS:
        return np.asarray(cosines)
    centre = _centre(mean, size)
    centred = unit(candidates - centre)
    similarity = centred @ centred.T
    ranked = np.sort(similarity, axis=1)[:, ::-1]
    share = SMOOTHED_SHARE * float(np.interp(_grouping(similarity, ranked), GROUPING, (0, 1)))
    if not share:
        return np.asarray(cosines)
    smoothed = _smooth(centred, similarity, ranked[:, NEIGHBOURS, None])
    agreement = smoothed @ _expand(unit(query - centre), smoothed)
    lowest = cosines.min()
    rescaled = lowest + (COPY - lowest) * np.clip(agreement, 0, 1)
    return np.asarray(np.where(cosines >= COPY, cosines, (1 - share) * cosines + share * rescaled))


def by_shape(
    query: np.ndarray, candidates: np.ndarray, query_outline: np.ndarray, outlines: np.ndarray
) -> np.ndarray:
    """Score each candidate by outline and pose as well as subject."""
    if not len(candidates):
        return np.zeros(0, np.float32)
    cosines = np.minimum(candidates @ query, 1)
    return np.asarray((1 - SHAPE_SHARE) * cosines + SHAPE_SHARE * likeness(query_outline, outlines))


def lift_copies(
    scores: np.ndarray,
    cosines: np.ndarray,
    query_outline: np.ndarray,
    outlines_of: Callable[[list[int]], np.ndarray],
) -> np.ndarray:
    """Copies of the query rise above the other matches, the closest first."""
    best = np.argsort(-scores, kind="stable")[:COPY_DEPTH]
    suspects = best[cosines[best] >= COPY_COSINE]
    if not len(suspects):
        return scores
    overlaps = overlap(query_outline, outlines_of(suspects.tolist()))
    copies, overlaps = suspects[overlaps >= COPY_OVERLAP], overlaps[overlaps >= COPY_OVERLAP]
    rival = np.delete(scores, copies).max(initial=scores.min())
    lifted = scores.copy()
    lifted[copies] = rival + (1 - rival) * (cosines[copies] * overlaps).clip(max=1)
    return lifted


def _centre(mean: np.ndarray, size: int) -> np.ndarray:
    return np.asarray(CENTRING * size / (size + CENTRING_PRIOR) * mean)


def _grouping(similarity: np.ndarray, ranked: np.ndarray) -> float:
    """How close the friends of a picture are, times how often a friend's friend is a friend too."""
    friends = (similarity >= ranked[:, CLOSE_FRIENDS, None]).astype(np.float32)
    np.fill_diagonal(friends, 0)
    paths = friends @ friends
    return float(ranked[:, 1:CLOSE_FRIENDS].mean() * np.vdot(paths, friends) / max(paths.sum(), 1))


def _smooth(vectors: np.ndarray, similarity: np.ndarray, farthest: np.ndarray) -> np.ndarray:
    """Move each vector to the weighted mean of its neighbours, itself among them."""
    weights = np.maximum(similarity - NEIGHBOUR_FLOOR * np.maximum(farthest, 0), 0) * (
        similarity >= farthest
    )
    weights *= np.sqrt(weights)
    for _ in range(ROUNDS):
        vectors = unit(weights @ vectors)
    return vectors


def _expand(query: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    cosines = candidates @ query
    best = np.exp((cosines - cosines.max()) / EXPANSION_WIDTH) @ candidates
    return unit(query + EXPANSION * unit(best))


def unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-9)[..., None])
