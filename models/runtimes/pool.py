"""The networks that a process has loaded."""

import shutil
import threading
from collections import defaultdict
from pathlib import Path

from models.errors import ModelError
from models.runtimes.base import Network, Runtime, RuntimeOptions
from models.runtimes.turns import Turns
from models.weights import Weights


class Runtimes:
    """Loads each network on first use. All of them take turns on the one device."""

    def __init__(self, options: RuntimeOptions) -> None:
        self.options = options
        self._turns = Turns()
        self._loaded: dict[Network, Runtime] = {}
        self._loading: defaultdict[Network, threading.Lock] = defaultdict(threading.Lock)

    def is_loaded(self, network: Network) -> bool:
        return network in self._loaded

    def get(self, network: Network) -> Runtime:
        with self._loading[network]:
            if network not in self._loaded:
                self._loaded[network] = self._load(network)
            return self._loaded[network]

    def forget(self, weights: Weights) -> None:
        """Free the memory and the disk that were taken by weights that are gone."""
        for network in [*self._loaded]:
            if network.weights.name == weights.name:
                self._loaded.pop(network, None)
        for folder in self.options.places.cache.glob(f"compiled/{weights.name}-*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _load(self, network: Network) -> Runtime:
        if self.options.device != "cpu" and _has_cuda():
            from models.runtimes.eager import EagerRuntime, build

            half = self.options.precision != "f32"
            return EagerRuntime(build(network, self.options.places), "cuda", half, self._turns)
        if self.options.device == "cuda":
            raise ModelError("INKSEEK_DEVICE is cuda, but torch finds no CUDA device.")
        from models.runtimes.compiled import CompiledRuntime

        return CompiledRuntime(network, self.options, self._turns)


def _has_cuda() -> bool:
    """Importing torch takes seconds, so it is asked only where NVIDIA's driver is installed."""
    if not (Path("/dev/nvidiactl").exists() or shutil.which("nvidia-smi")):
        return False
    import torch

    return torch.cuda.is_available()
