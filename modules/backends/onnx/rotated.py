"""A pre-norm transformer in 8-bit arithmetic, with no calibration data.

A few channels of a trained transformer are far larger than the rest, and plain 8-bit rounding drowns the
small ones. So the residual stream is kept centred and turned by a fixed random rotation, which is folded
into the weights on either side and costs nothing to run. After each norm every channel is then spread
like a standard normal variable, which one fixed 8-bit scale covers well.
"""

import math

import numpy as np

from .builder import Graph, Linear
from .checkpoint import Weights

Norm = tuple[np.ndarray, np.ndarray]

_MIXED = 32  # channels


class RotatedStream:
    def __init__(
        self, graph: Graph, width: int, epsilon: float, keep_mean: bool = False, quick_gelu: bool = False
    ) -> None:
        """`keep_mean` is for a stream that `leave` reads, with no norm to discard the mean."""
        self._graph, self._epsilon = graph, epsilon
        # The tanh form of GELU is within 0.001 of the exact one, far below the rounding, and faster.
        self._activation = "QuickGelu" if quick_gelu else "FastGelu"
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((width, width)))[0]
        self._rotation = rotation.astype(np.float32)
        self._inward = (rotation if keep_mean else rotation - rotation.mean(0)).astype(np.float32)
        self._mean_axis = self._rotation.sum(0) / np.float32(width**0.5) if keep_mean else None

    def enter(self, x: str) -> str:
        return self._graph.op("MatMul", x, self._inward)

    def leave(self, x: str, matrix: np.ndarray) -> str:
        """The stream in its original coordinates, times `matrix`."""
        return self._graph.op("MatMul", x, self._rotation.T @ matrix)

    def writer(self, layer: Linear) -> Linear:
        """`layer`, changed so that its output is in the stream's coordinates."""
        return layer[0] @ self._inward, layer[1] @ self._inward

    def normalize(self, x: str) -> str:
        if self._mean_axis is not None:
            mean = self._graph.op("MatMul", x, self._mean_axis[:, None])
            x = self._graph.op("Sub", x, self._graph.op("Mul", mean, self._mean_axis))
        return self._graph.rms_norm(x, np.ones(len(self._rotation), np.float32), self._epsilon)

    def reader(self, norm: Norm, layer: Linear) -> Linear:
        """`norm` then `layer`, as one layer that takes what `normalize` gives."""
        return self._rotation.T @ (norm[0][:, None] * layer[0]), norm[1] @ layer[0] + layer[1]

    def read(self, x: str, norm: Norm, *layers: Linear) -> list[str]:
        """Each of `layers` applied to `norm` of the stream."""
        quantized = self._graph.quantize_unit(self.normalize(x))
        return [self._graph.linear_unit(quantized, self.reader(norm, layer)) for layer in layers]

    def write(self, x: str, update: str, layer: Linear) -> str:
        """The stream plus `layer` of `update`."""
        return self._graph.add(x, self._graph.linear_rows(update, self.writer(layer)))

    def feed_forward(self, x: str, norm: Norm, up: Linear, down: Linear) -> str:
        g, (matrix, bias) = self._graph, down
        hidden = g.op(self._activation, *self.read(x, norm, up))
        # No rotation folds through GELU, so its spikes are spread over small groups of channels as it runs.
        mixer = _hadamard(math.gcd(len(matrix), _MIXED))
        mixed = g.op(
            "Reshape", g.op("MatMul", g.reshape(hidden, -1, len(mixer)), mixer), g.op("Shape", hidden)
        )
        return self.write(
            x, mixed, ((mixer @ matrix.reshape(-1, len(mixer), len(bias))).reshape(matrix.shape), bias)
        )


def encoder_layers(
    g: Graph, weights: Weights, stream: RotatedStream, tower: str, x: str, heads: int, causal: bool = False
) -> str:
    """The layers of a tower of CLIP or one of its relatives."""
    prefix = f"{tower}.encoder.layers"
    for n in range(weights.count(prefix + ".{}.layer_norm1.weight")):
        name = f"{prefix}.{n}"
        projections = (weights.linear(f"{name}.self_attn.{part}_proj") for part in "qkv")
        q, k, v = stream.read(x, weights.norm(f"{name}.layer_norm1"), *projections)
        attended = g.attention(q, k, v, heads, causal=causal)
        x = stream.write(x, attended, weights.linear(f"{name}.self_attn.out_proj"))
        up, down = weights.linear(f"{name}.mlp.fc1"), weights.linear(f"{name}.mlp.fc2")
        x = stream.feed_forward(x, weights.norm(f"{name}.layer_norm2"), up, down)
    return x


def _hadamard(size: int) -> np.ndarray:
    """A symmetric rotation whose entries are all equally large. `size` is a power of 2."""
    if size == 1:
        return np.ones((1, 1), np.float32)
    return np.kron(np.array([[1, 1], [1, -1]], np.float32) / 2**0.5, _hadamard(size // 2))


def split(layer: Linear, parts: int) -> list[Linear]:
    """A fused layer, such as query, key and value, as separate ones."""
    return list(zip(np.split(layer[0], parts, 1), np.split(layer[1], parts), strict=True))
