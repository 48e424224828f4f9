"""The FAISS engine: exact while it is small, and behind a sieve once it is large."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import faiss
import numpy as np
from numpy.typing import NDArray

from index import pairs, sieve
from index.base import FEW_ROWS, Hits, Ids, IdSet, Vectors, scores_of
from index.rows import DEAD, Rows

CHUNK = 16_384  # rows copied under the lock at a time
MAX_DEAD = 0.2  # share of dead rows past which the index asks to be rebuilt


@dataclass(frozen=True)
class Selection:
    """The rows that an `IdSet` allows."""

    rows: Ids
    bitmap: NDArray[np.uint8]
    probes: int  # of the sieve's lists


class FaissIndex:
    def __init__(self, dimension: int, coarse: Any = None, trained_on: int = 0) -> None:
        self.rows = Rows(dimension)
        self.sieve = coarse
        self.trained_on = trained_on  # how many vectors there were when the sieve was trained
        self._lock = threading.Lock()
        self._selections: WeakKeyDictionary[IdSet, Selection] = WeakKeyDictionary()

    def __len__(self) -> int:
        return self.rows.alive

    def put(self, ids: Ids, vectors: Vectors) -> None:
        with self._lock:
            self.rows.kill(ids)
            self.append(ids, vectors.astype(np.float16))
            self._selections.clear()

    def append(self, ids: Ids, halves: NDArray[np.float16]) -> None:
        """For filling an index that nobody searches yet."""
        if len(ids):
            self.rows.append(ids, halves)
        if self.sieve is not None and self.sieve.ntotal < len(self.rows):
            self.sieve.add(self.rows.read(np.arange(self.sieve.ntotal, len(self.rows))))

    def remove(self, ids: Ids) -> None:
        with self._lock:
            self.rows.kill(ids)
            self._selections.clear()

    def search(
        self, query: Vectors, k: int, among: IdSet | None = None, exact: bool = False
    ) -> Hits:
        faiss.omp_set_num_threads(1)  # for this thread; the other cores belong to inference
        query = np.ascontiguousarray(query, np.float32)
        with self._lock:
            selection = self._select(among) if among else None
            available = len(selection.rows) if selection else len(self.rows)
            wanted = k
            while True:
                rows = self._nearest(query, min(wanted, available), selection, exact)
                rows = rows[self.rows.ids[rows] != DEAD]
                hits = Hits.best_of_each(
                    self.rows.ids[rows], self.rows.parts(rows), self.rows.read(rows), query
                )
                if len(hits) >= k or (wanted >= available and (exact or self.sieve is None)):
                    return hits[:k]
                # Dead rows, or several rows of one id, took up some of the places.
                exact = exact or wanted >= available
                wanted *= 2

    def vectors(self, ids: Ids, parts: Ids) -> Vectors:
        faiss.omp_set_num_threads(1)
        with self._lock:
            rows = self.rows.row_of(ids, parts)
            vectors = np.zeros((len(ids), self.rows.dimension), np.float32)
            vectors[rows != DEAD] = self.rows.read(rows[rows != DEAD])
            return vectors

    def mean(self) -> Vectors:
        with self._lock:
            return (self.rows.total / max(self.rows.alive, 1)).astype(np.float32)

    def close_pairs(self, threshold: float) -> Ids:
        with self._lock:
            ids = self.rows.ids.copy()
            living = np.flatnonzero(ids != DEAD)
            firsts = living[self.rows.parts(living) == 0]
        return ids[pairs.close_pairs(firsts, self._read, threshold)]

    @property
    def is_outgrown(self) -> bool:
        """Whether `Frozen.rebuilt` would give an index that is quicker or more faithful."""
        needs_sieve = len(self) >= max(sieve.MIN_ROWS, 2 * self.trained_on)
        return needs_sieve or len(self) < (1 - MAX_DEAD) * len(self.rows)

    def freeze(self) -> "Frozen":
        with self._lock:
            coarse = None if self.sieve is None else faiss.serialize_index(self.sieve)
            return Frozen(self, self.rows.ids.copy(), coarse)

    def _read(self, rows: Ids) -> Vectors:
        with self._lock:
            return self.rows.read(rows)

    def _select(self, among: IdSet) -> Selection:
        if among not in self._selections:
            allowed = np.isin(self.rows.ids, among.ids, kind="table")
            self._selections[among] = Selection(
                np.flatnonzero(allowed),
                np.packbits(allowed, bitorder="little"),
                0 if self.sieve is None else sieve.probes_among(self.sieve, allowed),
            )
        return self._selections[among]

    def _nearest(self, query: Vectors, k: int, selection: Selection | None, exact: bool) -> Ids:
        """Rows among which the best k lie."""
        if k == 0:
            return np.empty(0, np.int64)
        if selection and len(selection.rows) <= FEW_ROWS:
            return selection.rows[
                np.argsort(-scores_of(self.rows.read(selection.rows), query), kind="stable")[:k]
            ]
        selector = faiss.IDSelectorBitmap(selection.bitmap) if selection else None
        if self.sieve is not None and not exact:
            probes = selection.probes if selection else sieve.PROBES
            return sieve.candidates(self.sieve, query, k, selector, probes)
        rows = self.rows.store.search(query[None], k, params=faiss.SearchParameters(sel=selector))[
            1
        ][0]
        return np.asarray(rows[rows >= 0])


@dataclass(frozen=True)
class Frozen:
    """An index as it was at one moment. It can be read at leisure while the index moves on."""

    source: FaissIndex
    ids: Ids
    sieve: NDArray[np.uint8] | None

    def chunks(self) -> Iterator[tuple[Ids, NDArray[np.float16]]]:
        """Every row in order, the dead ones blanked."""
        for start in range(0, len(self.ids), CHUNK):
            ids = self.ids[start : start + CHUNK]
            with self.source._lock:
                halves = self.source.rows.halves(start, start + len(ids))
            halves[ids == DEAD] = 0
            yield ids, halves

    def rebuilt(self) -> FaissIndex:
        """The living rows, in the form that suits their number."""
        living = np.flatnonzero(self.ids != DEAD)
        index = FaissIndex(self.source.rows.dimension)
        if len(living) >= sieve.MIN_ROWS:
            sample = np.random.default_rng(0).permutation(living)[: sieve.SAMPLE]
            index.sieve, index.trained_on = sieve.train(self.source._read(sample)), len(living)
        index.rows.reserve(len(living) * 9 // 8)
        for ids, halves in self.chunks():
            index.append(ids[ids != DEAD], halves[ids != DEAD])
        return index
