"""The cascade: shortlist, re-match, and the rest in shortlist order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from app.errors import Overtaken
from app.storage import descriptions
from index.base import Hits, Ids, IdSet, Index
from index.pairs import close_pairs
from models.backbones.base import Backbone, Candidates, Channel, Population, Query

REACH = 10_000  # how far down the ranking pages go


@dataclass(frozen=True)
class Ranker:
    connection: Connection
    index: Index
    backbone: Backbone

    def rank(
        self, query: Query, count: int, among: IdSet | None, without: Sequence[int], collapse: bool
    ) -> Hits:
        """The best `count` or more. No score or place depends on `count`."""
        population = Population(len(self.index), self.index.mean())
        aim = self.backbone.aim(query, population)

        def shortlist(size: int, skip: Sequence[int] | Ids, exact: bool) -> Hits:
            hits = self.index.search(aim, size + len(skip), among, exact)
            return hits[~np.isin(hits.ids, skip)][:size]

        head = shortlist(self.backbone.depth, without, exact=False)
        if len(head) == 0:
            return head
        scores = self.backbone.rematch(query, population, self.candidates(head.ids, head.parts))
        ranked = Hits(head.ids, head.parts, scores)[np.lexsort((head.ids, -scores))]
        shown = self.collapsed(ranked, count) if collapse else ranked
        if len(shown) >= count or len(head) < self.backbone.depth:
            return shown
        tail = shortlist(
            max(REACH, count), np.concatenate([head.ids, np.array(without, np.int64)]), exact=True
        )
        # The tail keeps its spacing, and starts where the re-matched scores end.
        lowered = scores.min() - np.maximum(head.scores[-1] - tail.scores, 0)
        ranked += replace(tail, scores=lowered)
        return self.collapsed(ranked, count) if collapse else ranked

    def candidates(self, ids: Ids, parts: Ids) -> Candidates:
        def detail(channel: str, rows: Sequence[int]) -> list[Channel]:
            wanted = ids[list(rows)].tolist()
            found = descriptions.read(self.connection, self.backbone.fingerprint, wanted, channel)
            if len(found) < len(set(wanted)):
                raise Overtaken
            return [found[image_id][channel] for image_id in wanted]

        return Candidates(self.index.vectors(ids, parts), parts, detail)

    def collapsed(self, ranked: Hits, count: int) -> Hits:
        """Without the matches that repeat a better one, looking no further down than it must."""
        window = self.backbone.depth
        while True:
            top = ranked[:window]
            candidates = self.candidates(top.ids, top.parts)
            pairs = close_pairs(
                np.arange(len(top)), candidates.vectors.__getitem__, self.backbone.copy_threshold
            )
            repeats = pairs[self.backbone.are_copies(candidates, pairs), 1]
            kept = top[np.setdiff1d(np.arange(len(top)), repeats)]
            if len(kept) >= count or window >= len(ranked):
                return kept
            window *= 3
