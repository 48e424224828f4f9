"""Finding all close pairs without comparing every vector with every other."""

from collections.abc import Callable, Iterator

import faiss
import numpy as np

from index.base import Ids, Vectors

ALL_PAIRS_BELOW = 12_000
BLOCK = 1024
CELLS_EACH = 2  # a vector is compared within its nearest cells, so that a border splits few pairs


def close_pairs(rows: Ids, read: Callable[[Ids], Vectors], threshold: float) -> Ids:
    """Link each row to its nearest earlier row, if that is close, so n copies make n links."""
    pairs = [np.empty((0, 2), np.int64)]
    for cell in _cells(rows, read):
        vectors = read(cell)
        for start in range(0, len(cell), BLOCK):
            block = vectors[start : start + BLOCK]
            scores = np.tril(block @ vectors[: start + BLOCK].T, start - 1)
            close = np.flatnonzero(scores.max(axis=1) >= threshold)
            pairs.append(np.column_stack([cell[scores[close].argmax(axis=1)], cell[start + close]]))
    return np.unique(np.concatenate(pairs), axis=0)


def _cells(rows: Ids, read: Callable[[Ids], Vectors]) -> Iterator[Ids]:
    if len(rows) < ALL_PAIRS_BELOW:
        yield rows
        return
    count = int(len(rows) ** 0.5)
    sample = read(np.sort(np.random.default_rng(0).choice(rows, 40 * count, replace=False)))
    means = faiss.Kmeans(sample.shape[1], count, niter=4, spherical=True, seed=0)
    means.train(sample)
    chunks = np.array_split(rows, len(rows) // BLOCK)
    nearest = np.concatenate(
        [means.index.search(read(chunk), CELLS_EACH)[1] for chunk in chunks]
    ).ravel()
    members = np.repeat(rows, CELLS_EACH)[np.argsort(nearest, kind="stable")]
    yield from np.split(members, np.bincount(nearest).cumsum()[:-1])
