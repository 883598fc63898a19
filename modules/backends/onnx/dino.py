"""DINOv2's patch features, in 8 bits."""

import math

import numpy as np

from ..vision.pixels import patches, resize_positions
from .builder import Graph, Linear
from .checkpoint import Checkpoint
from .rotated import RotatedStream
from .store import open_graph

_PATCHES = "embeddings.patch_embeddings.projection"
_POSITIONS = "embeddings.position_embeddings"


def layers_read(depth: int) -> tuple[int, ...]:
    """After how many layers the features are read: early ones hold shape and colour, late ones meaning."""
    return tuple(math.ceil(depth * quarters / 4) for quarters in (1, 2, 3, 4))


class DinoGraph:
    @staticmethod
    def suits(checkpoint: Checkpoint) -> bool:
        return checkpoint.suits_graph("dinov2", _POSITIONS, "encoder.layer.0.mlp.fc1.weight")

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._patch = checkpoint.settings["patch_size"]
        self._positions = checkpoint[_POSITIONS][0, 1:]
        self._session = open_graph(checkpoint, patch_encoder)

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        """For one image: the patches x channels after each of `layers_read`."""
        rows, columns = (side // self._patch for side in pixels.shape[1:])
        positions = resize_positions(self._positions, rows, columns)
        states = self._session(patches=patches(pixels[None], self._patch), positions=positions)
        return [state[0, 1:] for state in states]


def patch_encoder(g: Graph, weights: Checkpoint) -> None:
    settings = weights.settings
    stream = RotatedStream(g, settings["hidden_size"], settings["layer_norm_eps"])
    x = g.linear(g.input("patches", 3), stream.writer(weights.linear(_PATCHES)))
    x = g.add(x, stream.enter(g.input("positions", 2)))
    first = g.constant(weights["embeddings.cls_token"] + weights[_POSITIONS][:, :1])
    x = g.op("Concat", stream.enter(first), x, axis=1)
    depth = settings["num_hidden_layers"]
    for n in range(depth):
        name = f"encoder.layer.{n}"
        projections = (weights.linear(f"{name}.attention.attention.{p}") for p in ("query", "key", "value"))
        q, k, v = stream.read(x, weights.norm(f"{name}.norm1"), *projections)
        out = _scaled(
            weights.linear(f"{name}.attention.output.dense"), weights[f"{name}.layer_scale1.lambda1"]
        )
        x = stream.write(x, g.attention(q, k, v, settings["num_attention_heads"]), out)
        down = _scaled(weights.linear(f"{name}.mlp.fc2"), weights[f"{name}.layer_scale2.lambda1"])
        x = stream.feed_forward(x, weights.norm(f"{name}.norm2"), weights.linear(f"{name}.mlp.fc1"), down)
        for _ in range(layers_read(depth).count(n + 1)):
            g.output(stream.leave(x, np.eye(settings["hidden_size"], dtype=np.float32)))


def _scaled(layer: Linear, scale: np.ndarray) -> Linear:
    return layer[0] * scale, layer[1] * scale
