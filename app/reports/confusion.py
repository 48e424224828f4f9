"""Which labels are taken for which: a query's own, against that of its best match."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from models.training.measures import Asked

MAX_LABELS = 64
WORST_PAIRS = 10


@dataclass(frozen=True)
class Confusion:
    labels: Sequence[str]
    left_out: int  # labels
    counts: Counter[tuple[str, str]]  # by the true label and the one found
    totals: Counter[str]  # queries, by label

    @property
    def mistakes(self) -> list[tuple[str, str, int]]:
        wrong = [(*pair, count) for pair, count in self.counts.most_common() if len({*pair}) > 1]
        return wrong[:WORST_PAIRS]


def confusion(answers: Sequence[Asked]) -> Confusion:
    """Of too many labels to show, those that are in the most mistakes."""
    counts = Counter((each.query.label, each.best[0].label) for each in answers if each.best)
    trouble: Counter[str] = Counter()
    for (true, found), count in counts.most_common():
        for label in (true, found):
            trouble[label] += count * (true != found)
    shown = sorted(label for label, _ in trouble.most_common(MAX_LABELS))
    totals = Counter(each.query.label for each in answers)
    return Confusion(shown, len(trouble) - len(shown), counts, totals)
