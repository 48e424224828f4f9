"""Static int8 for a transformer's linear layers, from activation ranges measured beforehand."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# How much of a channel's range moves from the activations into the weights (SmoothQuant's alpha).
MIGRATION = 0.75
# A few hidden units fire hundreds of times harder than the rest, and would flatten them to zero.
OUTLIER_UNITS = 32
OUTLIER_RATIO = 10


class Int8Linear(nn.Module):
    """A linear layer on 8-bit inputs and weights, in the form that OpenVINO fuses."""

    scale: Tensor
    shift: Tensor
    weight: Tensor
    weight_scale: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, ranges: Tensor) -> None:
        """`ranges` is [3, inputs]: each input channel's lowest, highest and typical value."""
        super().__init__()
        low, high, typical = ranges
        extent = (high - low).clamp(min=1e-3)
        strength = weight.square().mean(dim=0).sqrt().clamp(min=1e-6)
        balance = extent**MIGRATION / strength ** (1 - MIGRATION)
        step = balance * (extent / balance).max() / 255
        # Spare levels go to both ends in proportion, and zero falls exactly on a level.
        spare = 255 - extent / step
        shift = (spare * (-low / extent).clamp(0, 1) - low / step).round()
        stepped = weight * step
        weight_scale = stepped.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
        levels = (stepped / weight_scale).round()
        # The bias absorbs the shift, and the weights' rounding error on a typical input.
        offset = weight @ typical - (levels * weight_scale) @ (typical / step + shift)
        self.register_buffer("scale", 1 / step)
        self.register_buffer("shift", shift)
        self.register_buffer("weight", levels.to(torch.int8))
        self.register_buffer("weight_scale", weight_scale)
        self.register_buffer("bias", bias + offset)

    def forward(self, inputs: Tensor) -> Tensor:
        levels = torch.fake_quantize_per_tensor_affine(
            inputs * self.scale + self.shift, 1.0, 0, 0, 255
        )
        return functional.linear(levels, self.weight.float() * self.weight_scale, self.bias)


class Int8Mlp(nn.Module):
    """A two-layer perceptron in int8, with its outlier units on a narrow float path beside it."""

    def __init__(
        self, up: nn.Linear, act: nn.Module, down: nn.Linear, inputs: Tensor, hidden: Tensor
    ) -> None:
        super().__init__()
        peaks = hidden[1]
        up_weight, up_bias, hidden = up.weight.clone(), up.bias.clone(), hidden.clone()
        down_weight = down.weight.clone()
        self.outliers: nn.Module | None = None
        if peaks.max() > OUTLIER_RATIO * peaks.median():
            units = peaks.topk(OUTLIER_UNITS).indices
            self.outliers = nn.Sequential(
                linear(up_weight[units], up_bias[units]), act, linear(down_weight[:, units], None)
            )
            up_weight[units], up_bias[units], down_weight[:, units], hidden[:, units] = 0, 0, 0, 0
        self.bulk = nn.Sequential(
            Int8Linear(up_weight, up_bias, inputs), act, Int8Linear(down_weight, down.bias, hidden)
        )

    def forward(self, inputs: Tensor) -> Tensor:
        bulk: Tensor = self.bulk(inputs)
        return bulk if self.outliers is None else bulk + self.outliers(inputs)


def linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias=bias is not None, device="meta")
    layer.weight = nn.Parameter(weight)
    if bias is not None:
        layer.bias = nn.Parameter(bias)
    return layer
