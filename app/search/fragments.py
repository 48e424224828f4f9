"""The second shortlist: pictures in which the query may lie, found by visual words and verified."""

from collections.abc import Sequence

import numpy as np

from app.search.ranking import Ranker
from index.base import Hits, IdSet
from index.words import WordIndex
from models.backbones.base import FindsFragments, Fragment, Query

ORDINARY = 8  # of the best ordinary matches are verified too; a plain copy may have few words


def put_fragments_first(
    ranker: Ranker,
    words: WordIndex | None,
    query: Query,
    hits: Hits,
    among: IdSet | None,
    without: Sequence[int],
    collapse: bool,
) -> tuple[Hits, dict[int, Fragment]]:
    """Verified matches score above 1, and so above every ordinary match."""
    backbone = ranker.backbone
    if (
        words is None
        or not isinstance(backbone, FindsFragments)
        or (codes := backbone.codes(query)) is None
    ):
        return hits, {}
    suspects = (
        words.search(codes, backbone.verify_depth + len(without), among).tolist()
        + hits.ids[:ORDINARY].tolist()
    )
    ids = np.array([each for each in dict.fromkeys(suspects) if each not in without], np.int64)
    if len(ids) == 0:
        return hits, {}
    outcomes = backbone.verify(query, ranker.candidates(ids, np.zeros_like(ids)))
    fragments = {
        image_id: each for image_id, each in zip(ids.tolist(), outcomes, strict=True) if each
    }
    found = np.array(list(fragments), np.int64)
    scores = np.array([1 + each.strength for each in fragments.values()], np.float32)
    verified = Hits(found, np.zeros_like(found), scores)[np.lexsort((found, -scores))]
    if collapse and len(verified):
        verified = ranker.collapsed(verified, len(verified))
    return verified + hits[~np.isin(hits.ids, found)], fragments
