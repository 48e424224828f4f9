"""What a runtime is asked to run, and what it offers."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from models.weights import Places, Weights

Precision = Literal["auto", "int8", "bf16", "f32"]
Device = Literal["auto", "cpu", "cuda"]
Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Network:
    """A torch module by name, so that holding the record imports no torch."""

    builder: str  # "module:callable", called with the weights file and then `arguments`
    weights: Weights
    arguments: tuple[str, ...] = ()
    shape: tuple[int, ...] = (224, 224, 3)  # of one input: RGB bytes, or token ids if it is flat
    mean: Triple = (0.485, 0.456, 0.406)
    deviation: Triple = (0.229, 0.224, 0.225)

    @property
    def takes_pictures(self) -> bool:
        return len(self.shape) == 3


@dataclass(frozen=True)
class RuntimeOptions:
    places: Places
    device: Device = "auto"
    precision: Precision = "auto"
    bulk: bool = False  # favour pictures a second over the time that one picture takes


class Runtime(Protocol):
    precision: str
    batch_size: int  # how many inputs are worth sending together

    def run(self, inputs: NDArray[Any], urgent: bool) -> NDArray[np.float32]:
        """[n, *shape] to [n, width]. Urgent calls go ahead of the others."""
