"""What a CNN is shown as it trains: each example a little differently every time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from models.runtimes.base import Triple
from models.training.split import Rows

ZOOM = (0.7, 1.15)  # the share of the picture's side that is shown
STRETCH = 0.15
TURN = 15  # degrees
SHIFT = 0.2  # of half a side
LIGHT = 0.25  # change in contrast and in saturation, and half of that in brightness
COLOURLESS = 0.1  # share of the pictures shown in grey, as a character may be drawn


def squashed(view: Image.Image, side: int) -> NDArray[np.uint8]:
    """As `EmbeddingBackbone` will resize it."""
    return np.asarray(view.resize((side, side), Image.Resampling.BILINEAR))


@dataclass(frozen=True)
class Views:
    """Gives normalised planes, [n, 3, side, side]. All chance comes from torch's own generator."""

    pixels: Sequence[NDArray[np.uint8]]
    recordings: Sequence[Any]  # empty, if the examples are pictures
    mean: Triple
    deviation: Triple
    device: torch.device

    def plain(self, rows: Rows) -> Tensor:
        return self._normalised(self._planes([self.pixels[row] for row in rows]))

    def varied(self, rows: Rows) -> Tensor:
        if self.recordings:
            return self._normalised(self._planes(self._excerpts(rows)))
        return self._normalised(_relit(_moved(self._planes([self.pixels[row] for row in rows]))))

    def _excerpts(self, rows: Rows) -> list[NDArray[np.uint8]]:
        """A Fourier picture means something else once it is mirrored, moved or recoloured."""
        from models.audio.fourier import training_view

        chance = np.random.default_rng(int(torch.randint(2**62, ())))
        side = len(self.pixels[0])
        return [squashed(training_view(self.recordings[row], chance), side) for row in rows]

    def _planes(self, pixels: Sequence[NDArray[np.uint8]]) -> Tensor:
        return torch.from_numpy(np.stack(pixels)).to(self.device).permute(0, 3, 1, 2) / 255

    def _normalised(self, planes: Tensor) -> Tensor:
        mean, deviation = planes.new_tensor([self.mean, self.deviation])[..., None, None]
        normalised: Tensor = (planes - mean) / deviation
        return normalised.contiguous(memory_format=torch.channels_last)


def _between(low: float, high: float, like: Tensor) -> Tensor:
    """One number for each picture."""
    return torch.empty(len(like)).uniform_(low, high).to(like.device)


def _moved(planes: Tensor) -> Tensor:
    zoom, stretch = _between(*ZOOM, planes), _between(1 - STRETCH, 1 + STRETCH, planes)
    across, down = zoom * stretch * _between(-1, 1, planes).sign(), zoom / stretch
    angle = _between(-TURN, TURN, planes) * math.pi / 180
    x, y = _between(-SHIFT, SHIFT, planes), _between(-SHIFT, SHIFT, planes)
    terms = (
        across * angle.cos(),
        -down * angle.sin(),
        x,
        across * angle.sin(),
        down * angle.cos(),
        y,
    )
    grid = functional.affine_grid(
        torch.stack(terms, dim=1).view(-1, 2, 3), list(planes.shape), align_corners=False
    )
    return functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)


def _relit(planes: Tensor) -> Tensor:
    saturation, contrast, brightness = (
        _between(-LIGHT, LIGHT, planes).view(-1, 1, 1, 1) for _ in range(3)
    )
    coloured = (_between(0, 1, planes) > COLOURLESS).view(-1, 1, 1, 1)
    tinted = planes.mean(dim=1, keepdim=True).lerp(planes, (1 + saturation) * coloured)
    return ((tinted - 0.5) * (1 + contrast) + 0.5 + brightness / 2).clamp(0, 1)
