"""A coarse first pass for large indexes: 4-bit codes that the processor scans in its registers."""

from typing import Any

import faiss
import numpy as np

from index.base import Ids, Vectors

MIN_ROWS = 50_000  # below this an exact scan takes about a millisecond
SAMPLE = 20_000
LISTS = 64
PROBES = 32
SURPLUS = 3  # candidates for each hit wanted; the exact vectors then re-order them


def train(sample: Vectors) -> Any:
    dimension = sample.shape[1]
    sieve = faiss.index_factory(
        dimension, f"IVF{LISTS},PQ{dimension // 2}x4fs", faiss.METRIC_INNER_PRODUCT
    )
    sieve.train(sample)
    return sieve


def candidates(sieve: Any, query: Vectors, k: int, selector: Any) -> Ids:
    # A filter may leave nothing in the lists nearest to the query, so it looks in all of them.
    parameters = faiss.SearchParametersIVF(
        nprobe=PROBES if selector is None else LISTS, sel=selector
    )
    rows = sieve.search(query[None], SURPLUS * k, params=parameters)[1][0]
    return np.asarray(rows[rows >= 0])
