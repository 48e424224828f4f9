"""A network in torch: the GPU runtime, and the reference for the compiled one."""

import pkgutil
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from models.errors import ModelError
from models.runtimes.base import Network
from models.runtimes.turns import Turns
from models.weights import Places


class Normalised(nn.Module):
    """A picture network that takes RGB bytes, [batch, height, width, 3]."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, body: nn.Module, network: Network) -> None:
        super().__init__()
        self.body = body
        self.register_buffer("mean", 255 * torch.tensor(network.mean).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(network.deviation).view(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        planes = pixels.permute(0, 3, 1, 2).to(self.mean.dtype)
        vectors: Tensor = self.body((planes - self.mean) / self.deviation)
        return vectors


def build(network: Network, places: Places) -> nn.Module:
    path = network.weights.fetch(places)
    try:
        with torch.no_grad():
            body = pkgutil.resolve_name(network.builder)(path, *network.arguments)
    except Exception as error:  # each file format has its own ways of being wrong
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"{path} does not hold the weights of {network.weights.name} ({cause}). "
            f"Replace it with the file from {network.weights.source}."
        ) from error
    module: nn.Module = Normalised(body, network) if network.takes_pictures else body
    return module.eval().requires_grad_(False)


class EagerRuntime:
    batch_size = 32

    def __init__(self, module: nn.Module, device: str, half: bool, turns: Turns) -> None:
        self.precision = "f16" if half else "f32"
        self._module, self._device, self._half = module.to(device), device, half
        self._turns = turns

    def run(self, inputs: NDArray[Any], urgent: bool) -> NDArray[np.float32]:
        # Autocast keeps norms and sums in float32, where the largest activations would overflow.
        precision = torch.autocast(self._device, torch.float16, enabled=self._half)
        with self._turns.take(urgent), torch.inference_mode(), precision:
            vectors = self._module(torch.tensor(inputs, device=self._device))
            return np.asarray(vectors.float().cpu())
