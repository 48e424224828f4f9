"""A coarse first pass for large indexes: 4-bit codes that the processor scans in its registers."""

from typing import Any

import faiss
import numpy as np

from index.base import Ids, Vectors

MIN_ROWS = 50_000  # below this an exact scan takes about a millisecond
SAMPLE = 20_000
LISTS = 256
PROBES = 80  # many, because a sketch lies far from every picture and so near to many lists
SURPLUS = 10  # candidates for each hit wanted; the exact vectors then re-order them


def train(sample: Vectors) -> Any:
    dimension = sample.shape[1]
    sieve = faiss.index_factory(
        dimension, f"IVF{LISTS},PQ{dimension // 2}x4fsr", faiss.METRIC_INNER_PRODUCT
    )
    sieve.cp.min_points_per_centroid = 1  # or FAISS writes advice to the terminal
    sieve.train(sample)
    return sieve


def candidates(sieve: Any, query: Vectors, k: int, selector: Any) -> Ids:
    # A filter may leave nothing in the lists nearest to the query, so it looks in all of them.
    parameters = faiss.SearchParametersIVF(
        nprobe=PROBES if selector is None else sieve.nlist, sel=selector
    )
    rows = sieve.search(query[None], SURPLUS * k, params=parameters)[1][0]
    return np.asarray(rows[rows >= 0])
