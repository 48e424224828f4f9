"""The one interface that every engine implements. `tests/index` holds the suite that they pass."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Vectors = NDArray[np.float32]

FEW_ROWS = 8_000  # scoring this many one by one is quicker than any scan that skips the rest


def parts_of(ids: Ids) -> Ids:
    """Each row's place among its id's rows, which are adjacent."""
    _, firsts, owners = np.unique(ids, return_index=True, return_inverse=True)
    return np.asarray(np.arange(len(ids)) - firsts[owners])


def scores_of(vectors: Vectors, query: Vectors) -> Vectors:
    # einsum gives equal vectors equal scores wherever they lie, which BLAS does not.
    return np.asarray(np.einsum("rd,d->r", vectors, query))


@dataclass(frozen=True, eq=False)
class IdSet:
    """The ids that a search may return. An engine may cache what it derives from one."""

    ids: Ids


@dataclass(frozen=True)
class Hits:
    """One row for each id, best first, and by id where scores are equal."""

    ids: Ids
    parts: Ids  # which of the id's vectors scored best, counted in the order they were put
    scores: Vectors

    @classmethod
    def best_of_each(cls, ids: Ids, parts: Ids, vectors: Vectors, query: Vectors) -> "Hits":
        hits = cls(ids, parts, scores_of(vectors, query))
        hits = hits[np.lexsort((hits.parts, hits.ids, -hits.scores))]
        return hits[np.sort(np.unique(hits.ids, return_index=True)[1])]

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, later: "Hits") -> "Hits":
        return Hits(
            np.append(self.ids, later.ids),
            np.append(self.parts, later.parts),
            np.append(self.scores, later.scores),
        )

    def __getitem__(self, rows: slice | NDArray[np.bool_] | Ids) -> "Hits":
        return Hits(self.ids[rows], self.parts[rows], self.scores[rows])


class Index(Protocol):
    """Inner-product search over ids that each have one or more vectors. Safe across threads."""

    def __len__(self) -> int:
        """How many vectors are held."""

    def put(self, ids: Ids, vectors: Vectors) -> None:
        """Give each id exactly these vectors.

        `ids` has one entry a vector, with repeats adjacent.
        """

    def remove(self, ids: Ids) -> None:
        """Forget these ids. Unknown ones are ignored."""

    def search(
        self, query: Vectors, k: int, among: IdSet | None = None, exact: bool = False
    ) -> Hits:
        """The best min(k, available) ids. A large index may miss a few, unless `exact`."""

    def vectors(self, ids: Ids, parts: Ids) -> Vectors:
        """These stored vectors. One that has just been removed comes back as zeros."""

    def mean(self) -> Vectors:
        """Of all the vectors held; zeros if there are none."""

    def close_pairs(self, threshold: float) -> Ids:
        """[n, 2] pairs that link up the ids whose first vectors score `threshold` together."""
