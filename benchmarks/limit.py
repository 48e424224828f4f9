"""How far the default backbone is from this processor's arithmetic limit.

python -m benchmarks.limit
"""

import numpy as np
import openvino
import torch

from app.service import open_backbones
from app.settings import Settings
from benchmarks.report import times
from models.backbones.registry import RECORDS
from models.networks.quantization import Int8Linear, linear
from models.networks.siglip import MERGES
from models.runtimes.compiled import compile_graph

WIDTH, LAYERS, TOKENS = 768, 12, 196
SIDE = 2048  # of a product large enough for the kernels to reach their full rate


def products() -> tuple[float, float]:
    """Multiply-adds in one forward pass: those in int8, and those in float."""
    tokens, in_int8, in_float = TOKENS, 0, TOKENS * WIDTH**2
    for layer in range(LAYERS):
        kept = MERGES.get(layer, tokens)
        after_attention = (tokens + 8 * kept) * WIDTH**2
        in_int8 += 3 * tokens * WIDTH**2 + (after_attention if layer else 0)
        in_float += 2 * tokens**2 * WIDTH + (0 if layer else after_attention)
        tokens = kept
    return in_int8, in_float


def peak(layer: torch.nn.Module) -> float:
    """Multiply-adds a millisecond, at best."""
    inputs = torch.rand(1, SIDE, SIDE)
    graph = openvino.convert_model(layer, example_input=inputs, input=[inputs.shape])
    request = compile_graph(graph, "int8", bulk=False).create_infer_request()
    return SIDE**3 / min(times(lambda _: request.infer(share_outputs=True), 40))


def main() -> None:
    weight, bias = torch.randn(SIDE, SIDE), torch.zeros(SIDE)
    ranges = torch.tensor([[0.0], [1.0], [0.5]]).expand(3, SIDE)
    rates = peak(Int8Linear(weight, bias, ranges)), peak(linear(weight, bias))
    limit = sum(count / rate for count, rate in zip(products(), rates, strict=True))
    runtime = open_backbones(Settings()).runtimes.get(RECORDS["siglip2"].network)
    picture = np.zeros((1, 224, 224, 3), np.uint8)
    actual = np.median(times(lambda _: runtime.run(picture, urgent=True), 60))
    for kind, count, rate in zip(("int8", "float"), products(), rates, strict=True):
        print(
            f"{kind}: {count / 1e9:.1f} G multiply-adds, at a peak of {rate / 1e6:.0f} G a second"
        )
    print(f"The limit is {limit:.1f} ms, and the forward pass takes {actual:.1f} ms.")


if __name__ == "__main__":
    main()
