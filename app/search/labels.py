"""What a query probably shows, by a vote among the folders of its best matches."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from pydantic import BaseModel, Field

VOTERS = 30
TEMPERATURE = 0.03  # the gap in score at which a match counts 1/e as much as the best


class Label(BaseModel):
    label: str = Field(examples=["cats"])
    confidence: float = Field(description="Its share of the vote.", examples=[0.93])


def likely_labels(names: Sequence[str], scores: Sequence[float]) -> list[Label]:
    """The likeliest first. A picture in no folder votes for none of them."""
    weights = [math.exp((score - max(scores)) / TEMPERATURE) for score in scores]
    votes: dict[str, float] = defaultdict(float)
    for name, weight in zip(names, weights, strict=True):
        votes[PurePosixPath(name).parent.name] += weight / sum(weights)
    ranked = sorted(votes.items(), key=lambda vote: -vote[1])
    return [Label(label=label, confidence=round(share, 4)) for label, share in ranked if label]
