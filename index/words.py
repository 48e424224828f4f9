"""An inverted file of visual words: the ids that share the most local features with a query."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from index.base import Ids, IdSet
from index.words_lists import WORDS, Entries, Lists
from index.words_votes import Pairs, tally

# A row of `codes`. The angle is in 256ths of a turn, and the size in 16ths of an octave.
CODE = np.dtype([("word", "<u2"), ("signature", "<u8"), ("angle", "u1"), ("size", "u1")])

DEAD = -1  # the id of a slot that has been removed or replaced
POSE_BITS = 16  # an entry's label is its slot, then its angle, then its size
RADIUS = 16  # bits by which a signature may differ from the query's
MAX_COMPARISONS = 16_000_000  # bounds a search at any size; the commonest words are left out
MAX_DEAD = 0.25  # share of dead entries past which they are swept out
CHUNK = 512  # words copied under the lock at a time


class WordIndex:
    """Needs no training, and is safe across threads.

    Each put gives an id a new slot. A removal only marks the slot, and its entries go later.
    """

    def __init__(self) -> None:
        self._lists = Lists()
        self._slots: dict[int, tuple[int, int]] = {}  # by id: its slot, and how many entries
        self._ids = np.empty(0, np.int64)  # by slot
        self._next_slot = 0
        self._alive = 0
        self._lock = threading.Lock()
        self._upkeep = threading.Lock()  # a sweep would take entries from under a copy

    def __len__(self) -> int:
        """How many codes are held."""
        return self._alive

    def put(self, ids: Ids, codes: NDArray[np.uint8]) -> None:
        """Give each id exactly these codes. `ids` has one entry a row, with repeats adjacent."""
        rows = _rows(codes)
        if len(ids) != len(rows):
            raise ValueError(f"There are {len(ids)} ids for {len(rows)} codes.")
        owners, places, counts = np.unique(ids, return_inverse=True, return_counts=True)
        poses = rows["angle"].astype(np.int64) << 8 | rows["size"]
        with self._lock:
            self._forget(owners)
            slots = self._enrol(owners, counts)[places]
            self._lists.add(rows["word"], rows["signature"], slots << POSE_BITS | poses)
        self._sweep()

    def remove(self, ids: Ids) -> None:
        """Forget these ids. Unknown ones are ignored."""
        with self._lock:
            self._forget(ids)
        self._sweep()

    def search(self, codes: NDArray[np.uint8], k: int, among: IdSet | None = None) -> Ids:
        """At most k of the ids that share anything with these codes, best first and then by id."""
        rows = _rows(codes)
        with self._lock:
            rows = rows[_affordable(self._lists.sizes[rows["word"]])]
            asked, distances, labels = self._lists.near(rows["word"], rows["signature"], RADIUS)
            ids = self._ids.copy()
        if among is not None:
            ids[~np.isin(ids, among.ids)] = DEAD
        allowed = ids[labels >> POSE_BITS] != DEAD
        asked, distances, labels = asked[allowed], distances[allowed], labels[allowed]
        turns = (labels >> 8).astype(np.uint8) - rows["angle"][asked]
        growths = labels.astype(np.uint8) - rows["size"][asked]
        found, scores = tally(Pairs(asked, ids[labels >> POSE_BITS], distances, turns, growths))
        return found[np.lexsort((found, -scores))[:k]]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """A copy as of one moment, without removed ids. Searches and writes go on meanwhile."""
        with self._upkeep:
            with self._lock:
                ids, total = self._ids[: self._next_slot].copy(), self._alive
            # The last entry stands for every slot that is enrolled from here on.
            is_kept = np.append(ids != DEAD, False)
            renumbered = is_kept.cumsum() - 1
            sizes = np.zeros(WORDS, np.int64)
            signatures, slots, poses = (np.empty(total, kind) for kind in ("<u8", "<u4", "<u2"))
            for start in range(0, WORDS, CHUNK):
                with self._lock:
                    entries = self._lists.read(range(start, start + CHUNK))
                entries = entries[is_kept.take(entries.labels >> POSE_BITS, mode="clip")]
                filled = int(sizes.sum())
                span = slice(filled, filled + len(entries.labels))
                signatures[span], poses[span] = entries.signatures, entries.labels
                slots[span] = renumbered[entries.labels >> POSE_BITS]
                sizes[start : start + CHUNK] = np.bincount(entries.words - start, minlength=CHUNK)
        return {
            "ids": ids[ids != DEAD],
            "sizes": sizes,
            "signatures": signatures,
            "slots": slots,
            "poses": poses,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "WordIndex":
        ids, sizes, signatures, slots, poses = (
            arrays[name] for name in ("ids", "sizes", "signatures", "slots", "poses")
        )
        index = cls()
        counts = np.zeros(len(ids), np.int64)
        ends = np.append(0, sizes.cumsum())
        for start in range(0, WORDS, CHUNK):
            span = slice(ends[start], ends[start + CHUNK])
            words = np.repeat(np.arange(start, start + CHUNK), sizes[start : start + CHUNK])
            labels = slots[span].astype(np.int64) << POSE_BITS | poses[span]
            index._lists.write(
                range(start, start + CHUNK), Entries(words, signatures[span], labels)
            )
            counts += np.bincount(slots[span], minlength=len(ids))
        index._enrol(ids, counts)
        return index

    def _enrol(self, ids: Ids, counts: Ids) -> Ids:
        slots = self._next_slot + np.arange(len(ids))
        self._next_slot += len(ids)
        if self._next_slot > len(self._ids):
            self._ids = np.pad(self._ids, (0, self._next_slot), constant_values=DEAD)
        self._ids[slots] = ids
        places = zip(slots.tolist(), counts.tolist(), strict=True)
        self._slots.update(zip(ids.tolist(), places, strict=True))
        self._alive += int(counts.sum())
        return slots

    def _forget(self, ids: Ids) -> None:
        for id_ in self._slots.keys() & ids.tolist():
            slot, count = self._slots.pop(id_)
            self._ids[slot] = DEAD
            self._alive -= count

    def _sweep(self) -> None:
        if self._alive >= (1 - MAX_DEAD) * self._lists.total:
            return
        if not self._upkeep.acquire(blocking=False):
            return
        try:
            for start in range(0, WORDS, CHUNK):
                words = range(start, start + CHUNK)
                with self._lock:
                    entries = self._lists.read(words)
                    self._lists.write(
                        words, entries[self._ids[entries.labels >> POSE_BITS] != DEAD]
                    )
        finally:
            self._upkeep.release()


def _rows(codes: NDArray[np.uint8]) -> NDArray[np.void]:
    if codes.dtype != np.uint8 or codes.shape[1:] != (CODE.itemsize,):
        raise ValueError(f"Codes are rows of {CODE.itemsize} bytes.")
    return np.ascontiguousarray(codes).view(CODE)[:, 0]


def _affordable(costs: Ids) -> Ids:
    """The cheapest rows, which are also the most telling, as far as the budget goes."""
    order = np.argsort(costs, kind="stable")
    return order[costs[order].cumsum() <= MAX_COMPARISONS]
