"""One forward pass as other tools run it. Time does not depend on weights, so they are random."""

import warnings
from collections.abc import Callable
from pathlib import Path

import onnxruntime
import torch
import transformers

ARCHITECTURES = {
    "SigLIP2 B/16": lambda: transformers.SiglipVisionModel(transformers.SiglipVisionConfig()),
    "CLIP B/32": lambda: transformers.CLIPVisionModel(transformers.CLIPVisionConfig()),
}


def forward_passes(scratch: Path) -> dict[str, Callable[[int], object]]:
    picture, passes = torch.randn(1, 3, 224, 224), {}
    for name, make in ARCHITECTURES.items():
        model, path = make().eval().requires_grad_(False), scratch / f"{len(passes)}.onnx"
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(model, (picture,), path, input_names=["pixels"], dynamo=False)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        passes[f"{name}, torch fp32"] = lambda _, model=model: model(picture)
        passes[f"{name}, ONNX Runtime fp32"] = lambda _, session=session: session.run(
            None, {"pixels": picture.numpy()}
        )
    return passes
