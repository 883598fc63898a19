"""A Llama model with LoRA, written for training on a CPU: no padding, and few, large matrix products."""

import json
import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

# Matrices that read the same input are multiplied as one, and share the first factor of their update.
GROUPS = {
    "qkv": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "out": ("self_attn.o_proj",),
    "gate_up": ("mlp.gate_proj", "mlp.up_proj"),
    "down": ("mlp.down_proj",),
}
_GAIN = 2.0  # LoRA's alpha over its rank
_MIXED = 64  # channels that are rotated together
_ROTATION = torch.linalg.qr(torch.randn(_MIXED, _MIXED, generator=torch.Generator().manual_seed(0))).Q


class Rounded:
    """A matrix in 8 bits, whose products are twice as quick as fp32's on a CPU with AVX2.

    A few channels are far larger than the rest. Rotating both factors alike spreads them before rounding.
    """

    def __init__(self, matrix: Tensor) -> None:
        matrix = _rotated(matrix)
        steps, zeros = matrix.abs().amax(1) / 127, torch.zeros(len(matrix), dtype=torch.long)
        with warnings.catch_warnings(action="ignore"):  # torch means to move these functions
            rounded = torch.quantize_per_channel(matrix, steps, zeros, 0, torch.qint8)
        self._packed = torch.ops.quantized.linear_prepack(rounded, None)

    def times(self, x: Tensor) -> Tensor:
        x = _rotated(x)
        sizes = x.abs().amax(1, keepdim=True).clamp_min_(1e-20)
        return torch.ops.quantized.linear_dynamic(x.div_(sizes), self._packed, True).mul_(sizes)


def _rotated(x: Tensor) -> Tensor:
    return (x.reshape(-1, _MIXED) @ _ROTATION).view(x.shape)


class _RoundedProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, matrix: Rounded, transposed: Rounded | None) -> Tensor:
        context.transposed = transposed
        return matrix.times(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed.times(gradients[0]), None, None


class Linear(nn.Module):
    def __init__(self, parts: dict[str, Tensor], rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.rows = {name: len(part) for name, part in parts.items()}
        matrix, self.rank = torch.cat(list(parts.values())), rank
        if dtype == torch.int8:
            pair = Rounded(matrix), Rounded(matrix.T) if rank else None
            self.frozen = lambda x: _RoundedProduct.apply(x, *pair)
        else:
            kept = matrix.to(dtype)
            self.frozen = lambda x: F.linear(x.to(dtype), kept).float()
        if rank:
            rows, columns = matrix.shape
            self.a = nn.Parameter(torch.randn(rank, columns) / math.sqrt(3 * columns))
            self.b = nn.Parameter(torch.zeros(rows, rank))

    def forward(self, x: Tensor) -> Tensor:
        y = self.frozen(x)
        return y.addmm_(F.linear(x, self.a), self.b.T, alpha=_GAIN) if self.rank else y


class Network(nn.Module):
    """Layers below `first_trained` have no update, which spares their backward pass. `dtype` is that of
    the products with frozen weights."""

    def __init__(
        self, folder: Path, rank: int, first_trained: int, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        self.dtype = dtype
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = {k: v.float() for k, v in load_file(folder / "model.safetensors").items()}
        self.embeddings = self.weights["model.embed_tokens.weight"]
        self.layers = nn.ModuleList(
            self._layer(f"model.layers.{n}", rank if n >= first_trained else 0)
            for n in range(self.config["num_hidden_layers"])
        )
        self.head_size = self.config["hidden_size"] // self.config["num_attention_heads"]
        waves = self.config["rope_theta"] ** -(torch.arange(0, self.head_size, 2) / self.head_size)
        angles = torch.outer(torch.arange(self.config["max_position_embeddings"]), waves)
        self.cos, self.sin = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)

    def _layer(self, prefix: str, rank: int) -> nn.ModuleDict:
        layer = nn.ModuleDict()
        for group, names in GROUPS.items():
            parts = {f"{prefix}.{name}": self.weights.pop(f"{prefix}.{name}.weight") for name in names}
            layer[group] = Linear(parts, rank, self.dtype)
        return layer

    def forward(self, sequences: Sequence[Sequence[int]], wanted: Tensor) -> Tensor:
        """The last hidden state at the `wanted` positions of the sequences laid end to end."""
        lengths = [len(sequence) for sequence in sequences]
        x = self.embeddings[torch.tensor([token for sequence in sequences for token in sequence])]
        for n, layer in enumerate(self.layers):
            packed = layer["qkv"](self._norm(x, f"model.layers.{n}.input_layernorm"))
            attended = torch.cat([self._attend(part) for part in packed.split(lengths)])
            if n == len(self.layers) - 1:
                x, attended = x[wanted], attended[wanted]
            x = x + layer["out"](attended)
            both = layer["gate_up"](self._norm(x, f"model.layers.{n}.post_attention_layernorm"))
            gate, up = both.chunk(2, -1)
            x = x + layer["down"](F.silu(gate) * up)
        return self._norm(x, "model.norm")

    def adapter(self) -> dict[str, Tensor]:
        """The updates, named as PEFT names them, with the gain folded in: each is lora_B times lora_A."""
        tensors = {}
        for linear in self.modules():
            if isinstance(linear, Linear) and linear.rank:
                for name, b in zip(linear.rows, linear.b.split(list(linear.rows.values())), strict=True):
                    tensors[f"base_model.model.{name}.lora_A.weight"] = linear.a.detach().half()
                    tensors[f"base_model.model.{name}.lora_B.weight"] = (b.detach() * _GAIN).half()
        return tensors

    def load_adapter(self, tensors: Mapping[str, Tensor]) -> None:
        """The reverse of `adapter`."""
        for linear in self.modules():
            if isinstance(linear, Linear) and linear.rank:
                names = [f"base_model.model.{name}" for name in linear.rows]
                linear.a.data = tensors[f"{names[0]}.lora_A.weight"].float()
                linear.b.data = torch.cat([tensors[f"{n}.lora_B.weight"] for n in names]).float() / _GAIN

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return F.rms_norm(x, x.shape[-1:], self.weights[f"{name}.weight"], self.config["rms_norm_eps"])

    def _attend(self, packed: Tensor) -> Tensor:
        length, shared = len(packed), self.config["num_key_value_heads"]
        heads = packed.view(1, length, -1, self.head_size).transpose(1, 2)
        turning, values = heads.split([heads.shape[1] - shared, shared], 1)
        turned = turning * self.cos[:length] + turning.roll(self.head_size // 2, -1) * self.sin[:length]
        queries, keys = turned.split([turned.shape[1] - shared, shared], 1)
        attended = F.scaled_dot_product_attention(queries, keys, values, is_causal=True, enable_gqa=True)
        return attended.transpose(1, 2).reshape(length, -1)
