"""FAISS's binary inverted lists, addressed by word. The caller holds the lock."""

from dataclasses import dataclass

import faiss
import numpy as np
from numpy.typing import NDArray

from index.base import Ids

WORDS = 2**16
SIGNATURE_BITS = 64

Signatures = NDArray[np.uint64]


@dataclass(frozen=True)
class Entries:
    """In order of word."""

    words: Ids
    signatures: Signatures
    labels: Ids

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Entries":
        return Entries(self.words[rows], self.signatures[rows], self.labels[rows])


class Lists:
    def __init__(self) -> None:
        # Words come assigned, so the quantizer stays empty.
        self._index = faiss.IndexBinaryIVF(
            faiss.IndexBinaryFlat(SIGNATURE_BITS), SIGNATURE_BITS, WORDS
        )
        self._index.is_trained = True
        self._store = self._index.invlists
        self.sizes = np.zeros(WORDS, np.int64)

    @property
    def total(self) -> int:
        return int(self._index.ntotal)

    def add(self, words: NDArray[np.uint16], signatures: Signatures, labels: Ids) -> None:
        lists, codes = words.astype(np.int64), _bytes(signatures)
        self._index.add_core(len(lists), *map(faiss.swig_ptr, (codes, labels, lists)))
        self.sizes += np.bincount(lists, minlength=WORDS)

    def near(
        self, words: NDArray[np.uint16], signatures: Signatures, radius: int
    ) -> tuple[Ids, Ids, Ids]:
        """For each entry of the same word within the radius: the row asked, distance and label."""
        faiss.omp_set_num_threads(1)  # for this thread; the other cores belong to inference
        limits, distances, labels = self._index.range_search_preassigned(
            _bytes(signatures), radius + 1, words.astype(np.int64)[:, None], None
        )
        asked = np.repeat(np.arange(len(words)), np.diff(limits.astype(np.int64)))
        return asked, distances.astype(np.int64), labels

    def read(self, words: range) -> Entries:
        sizes = self.sizes[words.start : words.stop]
        signatures, labels = [np.empty(0, np.uint8)], [np.empty(0, np.int64)]
        for word, size in zip(words, sizes.tolist(), strict=True):
            if size:
                signatures.append(faiss.rev_swig_ptr(self._store.get_codes(word), 8 * size))
                labels.append(faiss.rev_swig_ptr(self._store.get_ids(word), size))
        return Entries(
            np.repeat(np.arange(words.start, words.stop), sizes),
            np.concatenate(signatures).view("<u8"),
            np.concatenate(labels),
        )

    def write(self, words: range, entries: Entries) -> None:
        """Give these words exactly these entries."""
        before = self.sizes[words.start : words.stop]
        after = np.bincount(entries.words - words.start, minlength=len(words))
        codes, ends = _bytes(entries.signatures), after.cumsum()
        for place in np.flatnonzero(before + after).tolist():
            self._store.resize(words[place], 0)
            if size := int(after[place]):
                span = slice(ends[place] - size, ends[place])
                labels, signatures = map(faiss.swig_ptr, (entries.labels[span], codes[span]))
                self._store.add_entries(words[place], size, labels, signatures)
        self._index.ntotal += int(after.sum() - before.sum())
        before[:] = after


def _bytes(signatures: Signatures) -> NDArray[np.uint8]:
    return np.ascontiguousarray(signatures).view(np.uint8).reshape(-1, SIGNATURE_BITS // 8)
