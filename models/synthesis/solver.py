"""The weights of a Markov weight field, by accelerated projected gradient.

    minimise  Σᵢ |tᵢ − Pᵢwᵢ|² + α Σᵢⱼ |Oᵢⱼwᵢ − Oⱼᵢwⱼ|² + λ Σᵢ |wᵢ|²    with wᵢ ≥ 0 and Σwᵢ = 1

Patches lie on a grid and overlap by half. The second sum takes each pair of neighbours once.
"""

from dataclasses import dataclass

import numpy as np

from models.faces.orientations import Floats

Part = tuple[slice, ...]

ALL, BUT_LAST, BUT_FIRST = slice(None), slice(None, -1), slice(1, None)


@dataclass(frozen=True)
class Link:
    """The overlaps of each patch with its neighbour to the right, or with the one below."""

    these: Part  # of the grid
    those: Part
    coupling: Floats  # [rows, columns, K, K]


@dataclass(frozen=True)
class Field:
    """Half the objective as ½uᵀHu + gᵀu, where u is the weights' departure from equal ones.

    Σu = 0, so each patch's mean candidate drops out of H. It would be by far H's largest
    eigenvalue, and without it the steps are long enough to converge in tens of iterations.
    """

    blocks: Floats  # [rows, columns, K, K], the diagonal of H
    links: tuple[Link, ...]  # the rest of H
    slope: Floats  # [rows, columns, K], g
    steps: Floats  # [rows, columns, 1]

    def gradient(self, weights: Floats) -> Floats:
        departure = weights - np.float32(1 / weights.shape[-1])
        gradient = self.slope + _times(self.blocks, departure)
        for link in self.links:
            gradient[link.these] -= _times(link.coupling, departure[link.those])
            gradient[link.those] -= _times(link.coupling.mT, departure[link.these])
        return gradient


def weight_field(
    targets: Floats, candidates: Floats, partners: Floats, smoothness: float, ridge: float
) -> Field:
    """From [rows, columns, D] targets, their [rows, columns, K, D] candidates, and those
    candidates' [rows, columns, K, height, width] partners.
    """
    mean, candidates = _centred(candidates)
    blocks = candidates @ candidates.mT + ridge * np.eye(candidates.shape[2], dtype=np.float32)
    slope = _times(candidates, mean - targets)
    bound, links = blocks.copy(), []
    down, across = partners.shape[-2] // 2, partners.shape[-1] // 2
    sides = (  # the patches, their neighbours, and the half of each that lies in the overlap
        ((ALL, BUT_LAST), (ALL, BUT_FIRST), (ALL, slice(across, None)), (ALL, slice(across))),
        ((BUT_LAST, ALL), (BUT_FIRST, ALL), (slice(down, None), ALL), (slice(down), ALL)),
    )
    mean, partners = _centred(partners)
    for these, those, this_half, that_half in sides if smoothness else ():
        gap = _flat(mean[*these, *this_half] - mean[*those, *that_half])
        mine = _flat(partners[*these, :, *this_half])
        theirs = _flat(partners[*those, :, *that_half])
        for patches, overlap, sign in ((these, mine, 1), (those, theirs, -1)):
            gram = smoothness * (overlap @ overlap.mT)
            blocks[patches] += gram
            bound[patches] += 2 * gram  # |a − b|² ≤ 2|a|² + 2|b|²
            slope[patches] += sign * smoothness * _times(overlap, gap)
        links.append(Link(these, those, smoothness * (mine @ theirs.mT)))
    # The norm of a matrix's square bounds the square of its largest eigenvalue, and closely.
    curvature = np.sqrt(np.linalg.norm(bound @ bound, axis=(-2, -1)))
    return Field(blocks, tuple(links), slope, 1 / (curvature[..., None] + np.float32(1e-6)))


def solve(field: Field, iterations: int) -> Floats:
    """[rows, columns, K] weights, by FISTA with a step length for each patch."""
    weights = ahead = np.full_like(field.slope, 1 / field.slope.shape[-1])
    for iteration in range(iterations):
        former, weights = weights, onto_simplex(ahead - field.steps * field.gradient(ahead))
        ahead = weights + np.float32(iteration / (iteration + 3)) * (weights - former)
    return weights


def onto_simplex(points: Floats) -> Floats:
    """The nearest points, along the last axis, that are not negative and sum to 1."""
    count = points.shape[-1]
    sums = np.cumsum(np.sort(points)[..., ::-1], axis=-1)
    level = ((sums - 1) / np.arange(1, count + 1, dtype=np.float32)).max(axis=-1, keepdims=True)
    return np.asarray(np.maximum(points - level, 0))


def _centred(patches: Floats) -> tuple[Floats, Floats]:
    mean = patches.mean(axis=2)
    return mean, patches - mean[:, :, None]


def _flat(patches: Floats) -> Floats:
    return patches.reshape(*patches.shape[:-2], patches.shape[-2] * patches.shape[-1])


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]
