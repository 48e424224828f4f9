"""What a user may choose about training a CNN. What is left out is chosen to suit the network."""

from dataclasses import dataclass
from typing import Literal

Activation = Literal["relu", "relu6", "leaky-relu", "elu", "softplus", "sigmoid", "tanh"]

MAX_EPOCHS = 1000
MIN_SIDE, MAX_SIDE = 32, 224  # px
MIN_SIDES = {"alexnet": 64}  # where a network shrinks a smaller picture to nothing


@dataclass(frozen=True)
class Options:
    from_scratch: bool = False
    activation: Activation | None = None
    epochs: int | None = None  # at most
    side: int | None = None  # px, of the network's input
