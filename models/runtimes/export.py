"""Converting a network for OpenVINO at the quickest precision that this processor gets right.

This runs as a process of its own. The server then never loads torch, which starts faster, holds
less memory, and keeps torch's OpenMP runtime away from FAISS's.
"""

import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from models.errors import ModelError
from models.runtimes.base import Network, RuntimeOptions
from models.runtimes.compiled import GRAPH, PRECISION, compile_graph
from models.runtimes.eager import build

MIN_AGREEMENT = 0.985  # cosine with torch's float32 vector, on every probe
# Without one of these, 8-bit products are summed in 16 bits and saturate.
INT8_FEATURES = ("avx512_vnni", "avx_vnni", "amx_int8")


def export(network: Network, options: RuntimeOptions, folder: Path) -> None:
    module = build(network, options.places)
    probes = probe_inputs(network)
    golden = module(torch.tensor(probes)).numpy()
    for precision in candidates(
        options, quantizable=hasattr(getattr(module, "body", None), "quantize")
    ):
        if precision == "int8":
            quantized: Any = build(network, options.places)
            quantized.body.quantize()
        graph = _convert(quantized if precision == "int8" else module, probes[:1])
        if precision == "f32" or _agreement(graph, precision, probes, golden) >= MIN_AGREEMENT:
            # The text tower's table of tokens is most of a gigabyte, and loses nothing at 16 bits.
            openvino.save_model(graph, folder / GRAPH, compress_to_fp16=not network.takes_pictures)
            (folder / PRECISION).write_text(precision)
            return


def candidates(options: RuntimeOptions, quantizable: bool) -> list[str]:
    """The precisions worth trying here, quickest first."""
    features = torch.cpu.get_capabilities()
    possible = {
        "int8": quantizable and any(features.get(name) for name in INT8_FEATURES),
        "bf16": bool(features.get("avx512_bf16") or features.get("amx_bf16")),
        "f32": True,
    }
    ladder = list(possible)
    start = 0 if options.precision == "auto" else ladder.index(options.precision)
    return [precision for precision in ladder[start:] if possible[precision]]


def probe_inputs(network: Network) -> NDArray[Any]:
    """Token ids, or a line drawing and a picture in continuous tone."""
    if not network.takes_pictures:
        return np.arange(1000, 1000 + network.shape[0], dtype=np.int64)[None]
    size = network.shape[1], network.shape[0]
    drawing = Image.new("RGB", (448, 448), "white")
    pen = ImageDraw.Draw(drawing)
    pen.line(
        [(90, 220), (224, 70), (358, 220), (90, 220), (90, 390), (358, 390), (358, 220)], "black", 5
    )
    pen.rectangle((190, 290, 258, 390), outline="black", width=5)
    fractal = Image.effect_mandelbrot(size, (-2, -1.3, 0.7, 1.3), 40)
    ramps = (Image.linear_gradient("L").resize(size), Image.radial_gradient("L").resize(size))
    return np.array([drawing.resize(size), Image.merge("RGB", (fractal, *ramps))])


def _convert(module: torch.nn.Module, example: NDArray[Any]) -> Any:
    signature = (example.shape, openvino.Type(example.dtype))
    return openvino.convert_model(module, example_input=torch.tensor(example), input=[signature])


def _agreement(graph: Any, precision: str, probes: NDArray[Any], golden: NDArray[Any]) -> float:
    try:
        compiled = compile_graph(graph, precision, bulk=False)
    except RuntimeError:  # OpenVINO has no kernel here for some step at this precision
        return 0
    vectors = np.concatenate([compiled(probe[None])[0] for probe in probes])
    norms = np.linalg.norm(vectors, axis=1) * np.linalg.norm(golden, axis=1)
    return float(((vectors * golden).sum(axis=1) / norms).min())


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # tracing warns about every shape that it fixes
    try:
        with torch.no_grad():
            export(*pickle.load(sys.stdin.buffer))
    except ModelError as error:
        print(error)
        sys.exit(1)
