"""Loaders of published weights. Each fails unless the file fills every parameter."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn


def from_transformers(architecture: str, weights: Path) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = getattr(transformers, architecture).from_pretrained(
        weights.parent, output_loading_info=True, use_safetensors=True, dtype=torch.float32
    )
    if missing := report["missing_keys"]:
        raise ValueError(f"{len(missing)} of the model's parameters are not in the file")
    return model


class Pooled(nn.Module):
    """A transformers model as it is published, giving its pooled output."""

    def __init__(self, weights: Path, architecture: str) -> None:
        super().__init__()
        self.model = from_transformers(architecture, weights)

    def forward(self, inputs: Tensor) -> Tensor:
        vectors: Tensor = self.model(inputs).pooler_output
        return vectors


def timm_cnn(weights: Path, architecture: str) -> nn.Module:
    import timm

    model: Any = timm.create_model(architecture)
    model.load_state_dict(load_file(weights))
    model.reset_classifier(0)
    return model  # type: ignore[no-any-return]


def alexnet(weights: Path) -> nn.Module:
    from torchvision.models import AlexNet

    model = AlexNet()
    model.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    model.classifier[-1] = nn.Identity()
    return model  # type: ignore[no-any-return]


def googlenet(weights: Path) -> nn.Module:
    from torchvision.models import GoogLeNet

    model = GoogLeNet(transform_input=True, init_weights=False)
    model.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    model.aux1 = model.aux2 = None
    model.fc = nn.Identity()
    return model  # type: ignore[no-any-return]
