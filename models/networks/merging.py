"""Token merging: later layers skip the patches that repeat what another patch says."""

import torch
from torch import Tensor
from torch.nn import functional


def merge_tokens(
    tokens: Tensor, sizes: Tensor, features: Tensor, attention: Tensor, keep: int
) -> tuple[Tensor, Tensor]:
    """Keep the most novel and most attended tokens, and average the rest into their likes.

    `tokens` and `features` are [batch, n, width]. `sizes` counts the patches behind each token and
    `attention` is how much it is looked at, both [batch, n]. Every shape is fixed, which is what
    lets a compiled runtime plan the whole network ahead.
    """
    count = tokens.shape[1]
    unit = functional.normalize(features, dim=-1)
    likeness = unit @ unit.transpose(1, 2)
    # Novelty is judged against earlier tokens only, so the first of a set of twins survives.
    not_earlier = torch.ones(count, count, dtype=tokens.dtype, device=tokens.device).triu()
    novelty = 1 - (likeness - 4 * not_earlier).amax(dim=-1)
    kept = (novelty * attention).topk(keep).indices
    choice = functional.one_hot(kept, count).to(tokens.dtype)
    # A kept token always stays its own, however like another it is.
    nearest = (choice @ likeness + choice).argmax(dim=1)
    members = functional.one_hot(nearest, keep).to(tokens.dtype).transpose(1, 2) * sizes[:, None]
    merged_sizes = members.sum(dim=-1)
    return (members / merged_sizes[..., None]) @ tokens, merged_sizes
