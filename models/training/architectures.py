"""The CNNs that can be trained, each as early layers and late ones.

Fine-tuning leaves the early layers as they are. Published weights are matched to these by their
order, so no layer may be moved.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from models.training import reduced

ACTIVATIONS: Mapping[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "leaky-relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "softplus": nn.Softplus,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
}

MAX_WHITENED = 256  # width; a wider vector has more directions than a few pictures can weigh

Layers = tuple[list[nn.Module], list[nn.Module], int]  # early, late, and the width of the output


class Cnn(nn.Module):
    """Normalised pictures to vectors. The classifier that trains it is not part of it."""

    def __init__(self, architecture: str, activation: str, side: int, published: bool) -> None:
        """With `published`, dense layers have the size that the pretrained weights need."""
        super().__init__()
        early, late, self.width = ARCHITECTURES[architecture](224 if published else side)
        self.early, self.late = nn.Sequential(*early), nn.Sequential(*late)
        self.neck = nn.BatchNorm1d(self.width)  # centres the vectors, which cosines need
        # Fitted once the rest has been trained.
        self.whitening = nn.Linear(self.width, self.width) if self.width <= MAX_WHITENED else None
        _replace(self, nn.ReLU, lambda _: ACTIVATIONS[activation]())

    def forward(self, planes: Tensor) -> Tensor:
        return self.whiten(self.finish(self.early(planes)))

    def whiten(self, vectors: Tensor) -> Tensor:
        return self.whitening(functional.normalize(vectors)) if self.whitening else vectors

    def finish(self, maps: Tensor) -> Tensor:
        vectors: Tensor = self.neck(self.late(maps).float())
        return vectors

    def randomise(self) -> None:
        """He's initialisation, without which the deep networks that have no norms learn nothing."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def adopt(self, published: nn.Module) -> None:
        ours = {key: each for key, each in self.state_dict().items() if not key.startswith("neck")}
        for target, source in zip(ours.values(), published.state_dict().values(), strict=True):
            target.copy_(source.reshape(target.shape))


def load(weights: Path, architecture: str, activation: str, side: str, start: str) -> Cnn:
    """The builder of a trained backbone's `Network`."""
    with torch.device("meta"):
        network = Cnn(architecture, activation, int(side), start == "pretrained")
    network.load_state_dict(load_file(weights), assign=True)
    return network.float()


def _lenet5(side: int) -> Layers:
    grid = ((side - 4) // 2 - 4) // 2
    early = [nn.Conv2d(3, 6, 5), nn.ReLU(), nn.MaxPool2d(2)]
    early += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    return early, [nn.Linear(16 * grid**2, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()], 84


def _dense(channels: int, grid: int) -> list[nn.Module]:
    """What AlexNet and VGG end in, without dropout, whose noise the neck would magnify."""
    first = [nn.AdaptiveAvgPool2d(grid), nn.Flatten(), nn.Linear(channels * grid**2, 4096)]
    return [*first, nn.ReLU(), nn.Linear(4096, 4096), nn.ReLU()]


def _alexnet(side: int) -> Layers:
    from torchvision.models import AlexNet

    with torch.device("meta"):  # its own dense layers are not wanted
        features = AlexNet().features
    features.to_empty(device=torch.get_default_device())
    return [*features[:8]], [*features[8:], *_dense(256, (side - 31) // 32)], 4096


def _vgg16(side: int) -> Layers:
    from torchvision.models.vgg import cfgs, make_layers

    features = make_layers(cfgs["D"])
    return [*features[:24]], [*features[24:], *_dense(512, side // 32)], 4096


def _googlenet(side: int) -> Layers:
    from torchvision.models.googlenet import BasicConv2d, GoogLeNet

    model = GoogLeNet(aux_logits=False, init_weights=False)
    _replace(model, BasicConv2d, lambda old: nn.Sequential(old.conv, old.bn, nn.ReLU()))
    *early, inception5a, inception5b, pool, _, _ = model.children()
    return early, [inception5a, inception5b, pool, nn.Flatten()], 1024


def _resnet(name: str, side: int) -> Layers:
    from torchvision.models import get_model

    *early, stage, pool, classifier = get_model(name).children()
    return early, [stage, pool, nn.Flatten()], classifier.in_features


def _replace(module: nn.Module, kind: type, make: Callable[[Any], nn.Module]) -> None:
    for name, child in module.named_children():
        if isinstance(child, kind):
            setattr(module, name, make(child))
        else:
            _replace(child, kind, make)


ARCHITECTURES: Mapping[str, Callable[[int], Layers]] = {
    "lenet5": _lenet5,
    "reduced-cnn": reduced.layers,
    "alexnet": _alexnet,
    "vgg16": _vgg16,
    "googlenet": _googlenet,
    "resnet18": partial(_resnet, "resnet18"),
    "resnet50": partial(_resnet, "resnet50"),
}
