"""A coarse first pass for large indexes: 4-bit codes that the processor scans in its registers."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from index.base import Ids, Vectors

MIN_ROWS = 50_000  # below this an exact scan takes about a millisecond
SAMPLE = 20_000
LISTS = 256
PROBES = 80  # many, because a sketch lies far from every picture and so near to many lists
AFFORDABLE = 300_000  # rows; a smaller index probes more of its lists, to scan about this many
FILTERED_PROBES = 128  # for a filter that thins all the lists alike
MAX_UNEVEN = 0.1  # share of its rows by which such a filter may depart from an even spread
SURPLUS = 10  # candidates for each hit wanted; the exact vectors then re-order them


def train(sample: Vectors) -> Any:
    dimension = sample.shape[1]
    sieve = faiss.index_factory(
        dimension, f"IVF{LISTS},PQ{dimension // 2}x4fsr", faiss.METRIC_INNER_PRODUCT
    )
    sieve.cp.min_points_per_centroid = 1  # or FAISS writes advice to the terminal
    sieve.train(sample)
    return sieve


def probes_among(sieve: Any, allowed: NDArray[np.bool_]) -> int:
    """A filter that follows the subject, as a folder may, can leave nothing near the query."""
    lists = sieve.invlists
    sizes = np.array([lists.list_size(number) for number in range(sieve.nlist)])
    counts = np.array(
        [
            allowed[faiss.rev_swig_ptr(lists.get_ids(number), size)].sum() if size else 0
            for number, size in enumerate(sizes.tolist())
        ]
    )
    uneven = np.abs(counts - sizes * allowed.mean()).sum() / 2
    return FILTERED_PROBES if uneven <= MAX_UNEVEN * counts.sum() else LISTS


def candidates(sieve: Any, query: Vectors, k: int, selector: Any, probes: int) -> Ids:
    probes = min(max(probes, LISTS * AFFORDABLE // sieve.ntotal), LISTS)
    parameters = faiss.SearchParametersIVF(nprobe=probes, sel=selector)
    rows = sieve.search(query[None], SURPLUS * k, params=parameters)[1][0]
    return np.asarray(rows[rows >= 0])
