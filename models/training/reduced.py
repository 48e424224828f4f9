"""The reduced CNN. A few pictures a label cannot teach it what colour and edges are, or where a
subject usually lies, so it starts out knowing.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 256
DIRECTIONS = 4
OPPONENTS = (
    (1 / 3, 1 / 3, 1 / 3),
    (1.4, -1.4, 0),
    (0.8, 0.8, -1.6),
)  # light, red-green, yellow-blue
HUE_FLOOR = 0.2  # the chroma at which a hue has half its strength
EDGE_FLOOR = 0.1  # and the contrast at which an edge has
GAIN = 1.5  # brings hues and edges to the other planes' scale
CENTRE = 0.5  # of half a side; the deviation of the first pooling weights


class Retina(nn.Module):
    """A fixed layer that halves the picture. Hue does not change with shading, nor an edge with
    which of its sides is dark, so black and white backgrounds do not drown the subject.
    """

    planes = len(OPPONENTS) + 3 + DIRECTIONS
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        offsets = torch.arange(4) - 1.5
        window = torch.exp(-(offsets[:, None] ** 2 + offsets**2) / 2)
        colours = torch.tensor(OPPONENTS)[..., None, None] * window / window.sum()
        angles = torch.arange(DIRECTIONS)[:, None, None] * math.pi / DIRECTIONS
        slopes = (angles.cos() * offsets + angles.sin() * offsets[:, None]) * window
        edges = slopes[:, None].expand(-1, 3, -1, -1) / (3 * slopes[0].abs().sum())
        self.register_buffer("filters", torch.cat([colours, edges]))

    def forward(self, planes: Tensor) -> Tensor:
        seen = functional.conv2d(planes, self.filters, stride=2, padding=1)
        chroma, edges = seen[:, 1:3], seen[:, 3:].abs()
        strength = (chroma * chroma).sum(dim=1, keepdim=True).sqrt()
        hue, lines = chroma / (strength + HUE_FLOOR), edges / (edges + EDGE_FLOOR)
        return torch.cat([seen[:, :3], strength, GAIN * hue, GAIN * lines], dim=1)


class CentredPool(nn.Module):
    """A weighted mean over places. The weights are learnt, and start out on the middle."""

    def __init__(self, grid: int) -> None:
        super().__init__()
        places = (2 * torch.arange(grid) + 1) / grid - 1
        self.logits = nn.Parameter(-(places[:, None] ** 2 + places**2).flatten() / (2 * CENTRE**2))

    def forward(self, maps: Tensor) -> Tensor:
        return (maps.flatten(2) * self.logits.softmax(dim=0)).sum(dim=2)


def layers(side: int) -> tuple[list[nn.Module], list[nn.Module], int]:
    """All but the last convolution halve the picture, so the arithmetic is on small maps."""
    early = [Retina(), *_block(Retina.planes, 32, 2, 2), *_block(32, 64, 3, 2)]
    late = [*_block(64, 128, 3, 2), *_block(128, WIDTH, 1, 1)]
    return early, [*late, CentredPool(math.ceil(side // 4 / 4))], WIDTH


def _block(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
