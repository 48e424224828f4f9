"""The vectors of a FAISS index, at half precision, in rows that never move."""

import faiss
import numpy as np
from numpy.typing import NDArray

from index.base import Ids, Vectors

DEAD = -1  # the id of a row that has been removed or replaced


class Rows:
    """Rows are only appended or marked dead, so a long job can copy them a chunk at a time."""

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self.store = faiss.IndexScalarQuantizer(
            dimension, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        self.alive = 0
        self.total = np.zeros(dimension)  # the sum of the living vectors
        self._ids = np.empty(0, np.int64)
        self._first = np.empty(0, np.int64)  # by id: its first row, or DEAD
        self._counts = np.empty(0, np.int32)  # by id: how many adjacent rows it has

    def __len__(self) -> int:
        return int(self.store.ntotal)

    @property
    def ids(self) -> Ids:
        return self._ids[: len(self)]

    def reserve(self, count: int) -> None:
        """Make room at once, because growing holds two copies for a moment."""
        used = self.store.codes.size()
        self.store.codes.resize(max(used, count * self.store.code_size))
        self.store.codes.resize(used)

    def append(self, ids: Ids, halves: NDArray[np.float16]) -> None:
        start = len(self)
        self.store.add_sa_codes(np.ascontiguousarray(halves).view(np.uint8))
        self._ids = _grown(self._ids, len(self), DEAD)
        self._ids[start : len(self)] = ids
        rows = start + np.flatnonzero(ids != DEAD)
        owners, firsts, counts = np.unique(self._ids[rows], return_index=True, return_counts=True)
        self._first = _grown(self._first, owners.max(initial=0) + 1, DEAD)
        self._counts = _grown(self._counts, len(self._first), 0)
        # An id's rows may arrive across two chunks.
        self._first[owners] = np.where(self._counts[owners], self._first[owners], rows[firsts])
        self._counts[owners] += counts
        self.alive += len(rows)
        self.total += self.read(rows).sum(axis=0, dtype=np.float64)

    def kill(self, ids: Ids) -> None:
        rows = self.rows_of(ids)
        self.total -= self.read(rows).sum(axis=0, dtype=np.float64)
        self.alive -= len(rows)
        self._counts[self._ids[rows]] = 0
        self._ids[rows] = DEAD

    def rows_of(self, ids: Ids) -> Ids:
        ids = np.unique(ids[ids < len(self._counts)])
        counts = self._counts[ids]
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        return np.asarray(np.repeat(self._first[ids], counts) + within)

    def row_of(self, ids: Ids, parts: Ids) -> Ids:
        """DEAD where there is no such vector."""
        rows = np.full(len(ids), DEAD)
        known = ids < len(self._counts)
        known[known] = parts[known] < self._counts[ids[known]]
        rows[known] = self._first[ids[known]] + parts[known]
        return rows

    def parts(self, rows: Ids) -> Ids:
        return rows - self._first[self._ids[rows]]

    def read(self, rows: Ids) -> Vectors:
        if len(rows) == 0:
            return np.empty((0, self.dimension), np.float32)
        return np.asarray(self.store.reconstruct_batch(rows))

    def halves(self, start: int, stop: int) -> NDArray[np.float16]:
        codes = faiss.rev_swig_ptr(self.store.codes.data(), self.store.codes.size())
        return np.array(codes.view(np.float16).reshape(-1, self.dimension)[start:stop])


def _grown(array: NDArray[np.integer], length: int, fill: int) -> NDArray:  # type: ignore[type-arg]
    if length <= len(array):
        return array
    return np.pad(array, (0, max(length - len(array), len(array) // 4)), constant_values=fill)
