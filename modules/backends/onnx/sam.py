"""SAM at any resolution and shape: an 8-bit image encoder, and a full-precision mask decoder.

A small image takes the top left corner of the square that SAM was trained on, and the rest is left out. That
gives better masks than interpolating the position embeddings does.
"""

import math
from typing import NamedTuple

import numpy as np

from ..vision.pixels import patches
from .builder import Graph, Linear
from .checkpoint import Checkpoint
from .rotated import RotatedStream, split
from .store import open_graph

PATCH = 16
_DECODER = "mask_decoder.transformer"


class _Encoding(NamedTuple):
    features: np.ndarray  # 1 x cells x channels
    positions: np.ndarray
    rows: int
    columns: int


class SamGraph:
    @staticmethod
    def suits(checkpoint: Checkpoint) -> bool:
        return checkpoint.suits_graph(
            "sam",
            "vision_encoder.pos_embed",
            "vision_encoder.layers.0.attn.rel_pos_h",
            "shared_image_embedding.positional_embedding",
        )

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._encoder = open_graph(checkpoint, image_encoder)
        self._decoder = open_graph(checkpoint, mask_decoder)
        self._window, wide_layers = _layout(checkpoint)
        self._table = checkpoint["vision_encoder.pos_embed"][0]
        self.max_size = len(self._table) * PATCH
        self._offsets = {
            f"{axis}{n}": checkpoint[f"vision_encoder.layers.{n}.attn.rel_pos_{axis}"]
            for n in wide_layers
            for axis in "hw"
        }
        self._frequencies = checkpoint["shared_image_embedding.positional_embedding"]

        def stacked(owner: str, *names: str) -> np.ndarray:
            return np.concatenate([checkpoint[f"{owner}.{name}.weight"] for name in names])

        self._point = stacked("prompt_encoder", "point_embed.1", "not_a_point_embed")
        self._corners = stacked("prompt_encoder", "point_embed.2", "point_embed.3")
        self._outputs = stacked("mask_decoder", "iou_token", "mask_tokens")

    def encode(self, pixels: np.ndarray) -> _Encoding:
        rows, columns = pixels.shape[1] // PATCH, pixels.shape[2] // PATCH
        windows, cells = _windows(rows, columns, self._window)
        (features,) = self._encoder(
            patches=patches(pixels[None], PATCH).reshape(1, rows, columns, -1),
            positions=self._table[:rows, :columns],
            windows=windows,
            cells=cells,
            **{
                name: _by_offset(table, rows if name[0] == "h" else columns)
                for name, table in self._offsets.items()
            },
        )
        centres = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).reshape(1, -1, 2) + 0.5
        return _Encoding(features, self._place(centres * PATCH), rows, columns)

    def decode(self, encoding: _Encoding, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        prompts, is_box = self._place(points + 0.5), points.shape[1] == 2
        prompts = prompts + self._corners if is_box else np.hstack([prompts, 0 * prompts]) + self._point
        tokens = np.concatenate([np.repeat(self._outputs[None], len(points), 0), prompts], 1)
        masks, quality = self._decoder(image=encoding.features, positions=encoding.positions, tokens=tokens)
        wanted = slice(0 if is_box else 1, None)
        masks, quality = masks[:, wanted], quality[:, wanted]
        # Each of the two upscalings split every cell in four.
        masks = masks.reshape(len(points), -1, encoding.rows, encoding.columns, 2, 2, 2, 2)
        return masks.transpose(0, 1, 2, 4, 6, 3, 5, 7).reshape(*quality.shape, encoding.rows * 4, -1), quality

    def _place(self, points: np.ndarray) -> np.ndarray:
        angles = (2 * np.pi * (2 * points / self.max_size - 1) @ self._frequencies).astype(np.float32)
        return np.concatenate([np.sin(angles), np.cos(angles)], -1)


def _layout(weights: Checkpoint) -> tuple[int, list[int]]:
    """The side of an attention window, and the layers that see the whole image instead."""
    vision = weights.settings["vision_config"]
    return vision.get("window_size", 14), vision.get("global_attn_indexes", [2, 5, 8, 11])


def _by_offset(table: np.ndarray, count: int) -> np.ndarray:
    """From one embedding for each offset to query position x channels x key position."""
    steps = np.arange(count)
    return np.ascontiguousarray(table[steps[:, None] - steps + len(table) // 2].transpose(0, 2, 1))


def _windows(rows: int, columns: int, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells of each window, with one past the last for padding; and where each cell went."""
    count = rows * columns
    padding = (0, -rows % window), (0, -columns % window)
    grid = np.pad(np.arange(count, dtype=np.int64).reshape(rows, columns), padding, constant_values=count)
    windows = (
        grid.reshape(len(grid) // window, window, -1, window)
        .transpose(0, 2, 1, 3)
        .reshape(-1, window, window)
    )
    return windows, np.argsort(windows, axis=None)[:count].reshape(1, rows, columns)


def image_encoder(g: Graph, weights: Checkpoint) -> None:
    """Values are 1 x rows x columns x channels. Windows are padded only for attention itself."""
    vision, (window, wide_layers) = weights.settings["vision_config"], _layout(weights)
    width, heads = vision.get("hidden_size", 768), vision.get("num_attention_heads", 12)
    stream = RotatedStream(g, width, vision.get("layer_norm_eps", 1e-6), keep_mean=True)
    windows, cells = g.input("windows", 3, np.int64), g.input("cells", 3, np.int64)
    x = g.linear(g.input("patches", 4), weights.linear("vision_encoder.patch_embed.projection"))
    x = stream.enter(g.add(x, g.input("positions", 3)))
    for n in range(weights.count("vision_encoder.layers.{}.layer_norm1.weight")):
        name = f"vision_encoder.layers.{n}"
        projections = split(weights.linear(f"{name}.attn.qkv"), 3)
        qkv = stream.read(x, weights.norm(f"{name}.layer_norm1"), *projections)
        if n in wide_layers:
            seen = _attend_by_offset(g, qkv, [g.input(f"{axis}{n}", 3) for axis in "hw"], heads)
        else:
            # Padding is zeros after the norm, so its projections are the biases.
            padded = (
                g.op("Concat", g.reshape(part, -1, width), bias[None], axis=0)
                for part, (_, bias) in zip(qkv, projections, strict=True)
            )
            offsets = [
                g.constant(_by_offset(weights[f"{name}.attn.rel_pos_{axis}"], window)) for axis in "hw"
            ]
            seen = _attend_by_offset(g, [g.op("Gather", part, windows) for part in padded], offsets, heads)
            seen = g.op("Gather", g.reshape(seen, -1, width), cells)
        x = stream.write(x, seen, weights.linear(f"{name}.attn.proj"))
        up, down = weights.linear(f"{name}.mlp.lin1"), weights.linear(f"{name}.mlp.lin2")
        x = stream.feed_forward(x, weights.norm(f"{name}.layer_norm2"), up, down)
    g.output(_neck(g, weights, stream, x))


def _attend_by_offset(g: Graph, qkv: list[str], offsets: list[str], heads: int) -> str:
    """Attention within each batch x rows x columns grid, biased by how far apart two cells are."""
    query = g.transpose(g.reshape(qkv[0], 0, 0, 0, heads, -1), 0, 3, 1, 2, 4)
    down = g.op("MatMul", query, offsets[0])
    across = g.transpose(g.op("MatMul", g.transpose(query, 0, 1, 3, 2, 4), offsets[1]), 0, 1, 3, 2, 4)
    bias = g.add(g.op("Unsqueeze", down, [5]), g.op("Unsqueeze", across, [4]))
    shape = g.op("Shape", qkv[0])
    count = g.op("Mul", g.slice(shape, 0, 1, 2), g.slice(shape, 0, 2, 3))
    q, k, v = (g.op("Reshape", part, g.op("Concat", [0], count, [-1], axis=0)) for part in qkv)
    bias = g.op("Reshape", bias, g.op("Concat", [0, 0], count, count, axis=0))
    return g.op("Reshape", g.attention(q, k, v, heads, bias), shape)


def _neck(g: Graph, weights: Checkpoint, stream: RotatedStream, x: str) -> str:
    neck = "vision_encoder.neck"
    reduction = weights[f"{neck}.conv1.weight"][..., 0, 0].T
    x = g.layer_norm(stream.leave(x, reduction), weights.norm(f"{neck}.layer_norm1"), 1e-6)
    x = g.op("Conv", g.transpose(x, 0, 3, 1, 2), weights[f"{neck}.conv2.weight"], pads=[1] * 4)
    x = g.transpose(g.reshape(x, 0, 0, -1), 0, 2, 1)
    x = g.layer_norm(x, weights.norm(f"{neck}.layer_norm2"), 1e-6)
    return g.add(x, weights["prompt_encoder.no_mask_embed.weight"])


def mask_decoder(g: Graph, weights: Checkpoint) -> None:
    """Until the prompts first change the image, it has a batch of 1, so its work is done once."""
    settings = weights.settings["mask_decoder_config"]
    heads, epsilon = settings.get("num_attention_heads", 8), settings.get("layer_norm_eps", 1e-6)

    def attend(name: str, query: str, key: str, value: str) -> str:
        layers = [weights.linear(f"{name}.{part}_proj") for part in "qkv"]
        q, k, v = (
            g.reshape(g.linear(x, layer), 0, 0, heads, -1)
            for x, layer in zip((query, key, value), layers, strict=True)
        )
        scores = g.op("MatMul", g.transpose(q, 0, 2, 1, 3), g.transpose(k, 0, 2, 3, 1))
        scores = g.op("Softmax", g.op("Mul", scores, math.sqrt(heads / len(layers[0][1]))))
        seen = g.transpose(g.op("MatMul", scores, g.transpose(v, 0, 2, 1, 3)), 0, 2, 1, 3)
        return g.linear(g.reshape(seen, 0, 0, -1), weights.linear(f"{name}.out_proj"))

    def perceptron(name: str, x: str) -> str:
        hidden = [f"layers.{n}" for n in range(weights.count(name + ".layers.{}.weight"))]
        for layer in ("proj_in", *hidden):
            x = g.op("Relu", g.linear(x, weights.linear(f"{name}.{layer}")))
        return g.linear(x, weights.linear(f"{name}.proj_out"))

    image, positions, tokens = g.input("image", 3), g.input("positions", 3), g.input("tokens", 3)
    x, keys = tokens, g.add(image, positions)
    for n in range(weights.count(_DECODER + ".layers.{}.layer_norm1.weight")):
        name = f"{_DECODER}.layers.{n}"
        norms = [weights.norm(f"{name}.layer_norm{k}") for k in range(1, 5)]
        placed = g.add(x, tokens) if n else x
        update = attend(f"{name}.self_attn", placed, placed, x)
        x = g.layer_norm(g.add(x, update) if n else update, norms[0], epsilon)
        update = attend(f"{name}.cross_attn_token_to_image", g.add(x, tokens), keys, image)
        x = g.layer_norm(g.add(x, update), norms[1], epsilon)
        hidden = g.op("Relu", g.linear(x, weights.linear(f"{name}.mlp.lin1")))
        x = g.layer_norm(g.add(x, g.linear(hidden, weights.linear(f"{name}.mlp.lin2"))), norms[2], epsilon)
        update = attend(f"{name}.cross_attn_image_to_token", keys, g.add(x, tokens), x)
        image = g.layer_norm(g.add(image, update), norms[3], epsilon)
        keys = g.add(image, positions)
    x = g.add(x, attend(f"{_DECODER}.final_attn_token_to_image", g.add(x, tokens), keys, image))
    x = g.layer_norm(x, weights.norm(f"{_DECODER}.layer_norm_final_attn"), 1e-5)

    first, second = (_upscaling(weights, f"mask_decoder.upscale_conv{n}") for n in (1, 2))
    fine = g.reshape(g.linear(image, first), 0, -1, len(second[0]))
    fine = g.op("FastGelu", g.layer_norm(fine, weights.norm("mask_decoder.upscale_layer_norm"), 1e-6))
    fine = g.reshape(g.op("FastGelu", g.linear(fine, second)), 0, -1, len(second[1]) // 4)
    kernels = [
        perceptron(f"mask_decoder.output_hypernetworks_mlps.{n}", g.slice(x, 1, n + 1, n + 2))
        for n in range(len(weights["mask_decoder.mask_tokens.weight"]))
    ]
    masks = g.op("MatMul", g.op("Concat", *kernels, axis=1), g.transpose(fine, 0, 2, 1))
    g.output(masks, perceptron("mask_decoder.iou_prediction_head", g.op("Gather", x, 0, axis=1)))


def _upscaling(weights: Checkpoint, name: str) -> Linear:
    """A transposed 2 x 2 convolution of stride 2, as a layer that gives the four new cells side by side."""
    kernel, bias = weights.norm(name)
    return kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1), np.tile(bias, 4)
