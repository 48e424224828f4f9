"""SigLIP 2's picture tower, rearranged to do less arithmetic."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from models.assets import CALIBRATION
from models.networks.merging import merge_tokens
from models.networks.pretrained import from_transformers
from models.networks.quantization import Int8Linear, Int8Mlp, linear

HEADS = 12
# Layer: how many of the 196 tokens leave it.
MERGES: Mapping[int, int] = {3: 160, 6: 128, 9: 96}


class Block(nn.Module):
    """One encoder layer. A token that stands for several patches draws attention as they would."""

    def __init__(self, layer: Any, keep: int | None) -> None:
        super().__init__()
        attention = layer.self_attn
        parts = (attention.q_proj, attention.k_proj, attention.v_proj)
        self.keep = keep
        self.norm1, self.norm2 = layer.layer_norm1, layer.layer_norm2
        self.qkv: Any = linear(
            torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
        )
        self.out = attention.out_proj
        self.mlp: Any = nn.Sequential(layer.mlp.fc1, nn.GELU("tanh"), layer.mlp.fc2)

    def forward(self, tokens: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        parts = self.qkv(self.norm1(tokens)).unflatten(-1, (3, HEADS, -1))
        query, key, value = parts.permute(2, 0, 3, 1, 4).unbind()
        bias = sizes.log()[:, None, None]
        mixed = functional.scaled_dot_product_attention(query, key, value, bias)
        tokens = tokens + self.out(mixed.transpose(1, 2).flatten(2))
        if self.keep:
            # Every few queries give a good enough picture of where the layer looks.
            logits = query[:, :, ::5] @ key.transpose(2, 3) * key.shape[-1] ** -0.5
            attention = (logits + bias).softmax(dim=-1).mean(dim=(1, 2))
            features = key.transpose(1, 2).flatten(2)
            tokens, sizes = merge_tokens(tokens, sizes, features, attention, self.keep)
        return tokens + self.mlp(self.norm2(tokens)), sizes


class Pool(nn.Module):
    """Attention pooling. Its one query is a constant, so tokens are pooled before projection."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        weight = head.attention.in_proj_weight.unflatten(0, (3, HEADS, -1))
        bias = head.attention.in_proj_bias.unflatten(0, (3, HEADS, -1))
        query = weight[0] @ head.probe.flatten() + bias[0]  # [heads, head width]
        self.score = linear(
            torch.einsum("hd,hdw->hw", query, weight[1]) / query.shape[1] ** 0.5, None
        )
        self.value = nn.Parameter(weight[2].transpose(1, 2).contiguous())
        self.value_bias = nn.Parameter(bias[2].flatten())
        self.out, self.norm, self.mlp = head.attention.out_proj, head.layernorm, head.mlp

    def forward(self, tokens: Tensor, sizes: Tensor) -> Tensor:
        attention = (self.score(tokens).transpose(1, 2) + sizes.log()[:, None]).softmax(dim=-1)
        values = (attention @ tokens)[:, :, None] @ self.value
        pooled: Tensor = self.out(values.flatten(1) + self.value_bias)
        return pooled + self.mlp(self.norm(pooled))  # type: ignore[no-any-return]


class PictureTower(nn.Module):
    """Normalised pictures [batch, 3, 224, 224] to vectors [batch, 768]."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        model = from_transformers("SiglipVisionModel", weights)
        self.embeddings = model.embeddings
        self.blocks: Any = nn.ModuleList(
            Block(layer, MERGES.get(number)) for number, layer in enumerate(model.encoder.layers)
        )
        self.norm = model.post_layernorm
        self.pool = Pool(model.head)

    def forward(self, pictures: Tensor) -> Tensor:
        tokens = self.embeddings(pictures)
        sizes = tokens.new_ones(tokens.shape[:2])
        for block in self.blocks:
            tokens, sizes = block(tokens, sizes)
        vectors: Tensor = self.pool(self.norm(tokens), sizes)
        return vectors

    def quantize(self) -> None:
        ranges = {name: values.float() for name, values in load_file(CALIBRATION).items()}
        for number, block in enumerate(self.blocks):
            name = f"blocks.{number}"
            block.qkv = Int8Linear(block.qkv.weight, block.qkv.bias, ranges[f"{name}.qkv"])
            # On white paper, the rest of the first layer works with differences finer than 8 bits.
            if number > 0:
                up, act, down = block.mlp
                block.out = Int8Linear(block.out.weight, block.out.bias, ranges[f"{name}.out"])
                block.mlp = Int8Mlp(up, act, down, ranges[f"{name}.mlp.0"], ranges[f"{name}.mlp.2"])
