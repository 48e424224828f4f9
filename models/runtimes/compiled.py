"""A network compiled for this processor by OpenVINO, prepared once and cached."""

import hashlib
import logging
import pickle
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import openvino
from filelock import FileLock
from numpy.typing import NDArray

from models.assets import CALIBRATION
from models.errors import ModelError
from models.runtimes.base import Network, RuntimeOptions
from models.runtimes.turns import Turns

GRAPH, PRECISION = "graph.xml", "precision"

log = logging.getLogger("inkseek")
_first_use = threading.Lock()


class CompiledRuntime:
    batch_size = 1

    def __init__(self, network: Network, options: RuntimeOptions, turns: Turns) -> None:
        try:
            folder = prepare(network, options)
            compiled = self._open(folder, options)
        except (RuntimeError, FileNotFoundError):
            shutil.rmtree(_cache_folder(network, options), ignore_errors=True)  # it is damaged
            compiled = self._open(prepare(network, options), options)
        streams = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS") if options.bulk else 1
        self._turns = Turns(streams) if options.bulk else turns
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(streams):
            self._requests.put(compiled.create_infer_request())
        # OpenVINO's bindings set themselves up on first use, and deadlock if two threads do so.
        with _first_use:
            self.run(
                np.zeros((1, *network.shape), compiled.input().element_type.to_dtype()),
                urgent=False,
            )

    def _open(self, folder: Path, options: RuntimeOptions) -> Any:
        self.precision = (folder / PRECISION).read_text()
        return compile_graph(folder / GRAPH, self.precision, options.bulk)

    def run(self, inputs: NDArray[Any], urgent: bool) -> NDArray[np.float32]:
        return np.concatenate([self._run_one(each[None], urgent) for each in inputs])

    def _run_one(self, batch: NDArray[Any], urgent: bool) -> NDArray[np.float32]:
        with self._turns.take(urgent):
            request = self._requests.get()
            try:
                return np.asarray(request.infer([batch])[0], np.float32)
            finally:
                self._requests.put(request)


def compile_graph(graph: Any, precision: str, bulk: bool) -> Any:
    core = openvino.Core()
    has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    settings = {
        "PERFORMANCE_HINT": "THROUGHPUT" if bulk else "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if has_bf16 and precision != "f32" else "f32",
        # Pinned threads cannot step aside for the server's own work, or for another process.
        "ENABLE_CPU_PINNING": False,
    }
    return core.compile_model(graph, "CPU", settings)


def prepare(network: Network, options: RuntimeOptions) -> Path:
    """The folder that holds the converted network, which is made if it is not there yet."""
    folder = _cache_folder(network, options)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if not folder.exists():
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _export(network, options, folder)
    return folder


def _export(network: Network, options: RuntimeOptions, folder: Path) -> None:
    log.info("Preparing %s for this processor. This happens once.", network.weights.name)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="partial-") as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        result = subprocess.run(
            [sys.executable, "-P", "-m", "models.runtimes.export"],
            input=pickle.dumps((network, replace(options, bulk=False), draft)),
            stdout=subprocess.PIPE,
        )
        if result.returncode:
            raise ModelError(
                result.stdout.decode().strip()
                or f"{network.weights.name} could not be prepared; the log has the cause."
            )
        draft.rename(folder)


def _cache_folder(network: Network, options: RuntimeOptions) -> Path:
    """Named after everything that the conversion depends on, this processor included."""
    core = openvino.Core()
    processor = [
        core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    ]
    identity = network.weights.identity(options.places)
    key = hashlib.sha256(
        repr((network, identity, options.precision, openvino.__version__, processor)).encode()
    )
    package = Path(__file__).parents[1]
    builder = package.parent / f"{network.builder.partition(':')[0].replace('.', '/')}.py"
    for source in [
        *sorted({*package.glob("networks/*.py"), builder}),
        package / "runtimes/export.py",
        CALIBRATION,
    ]:
        key.update(source.read_bytes())
    return options.places.cache / "compiled" / f"{network.weights.name}-{key.hexdigest()[:16]}"
