"""A Llama checkpoint as an ONNX graph with blockwise-quantised weights."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes  # noqa: F401  (it teaches numpy bfloat16, which most checkpoints are stored in)
import numpy as np
from onnx import TensorProto, helper
from safetensors import SafetensorError, safe_open

from visprog import BackendError

from .llama_shape import LlamaShape
from .tensors import stored_tensor

_ALIGNMENT = 1 << 16
_ROWS = 256  # quantised at a time, so that the work stays in the processor's cache
_CONTRIB = "com.microsoft"


def write_graph(source: Path, target: Path, shape: LlamaShape, bits: int, block: int) -> None:
    """Write `model.onnx` and its weights into the folder `target`."""
    with (target / "weights.bin").open("wb") as weights:
        graph = _Graph(source, weights, bits, block)
        model = _llama(graph, shape)
    (target / "model.onnx").write_bytes(model.SerializeToString())


def quantise(matrix: np.ndarray, bits: int, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Packed levels and a scale for each block of a row, symmetric about the middle level."""
    middle = 1 << (bits - 1)
    blocks = np.pad(matrix.astype(np.float32), ((0, 0), (0, -matrix.shape[1] % block)))
    blocks = blocks.reshape(len(matrix), -1, block)
    # The weight of largest size lands on the lowest level, the one that has no positive twin.
    peaks = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=2, keepdims=True), axis=2)
    scales = peaks / -middle
    blocks /= np.where(scales == 0, 1, scales)
    levels = np.minimum(np.rint(blocks) + middle, 2 * middle - 1).astype(np.uint8)
    if bits == 4:
        levels = levels[..., 0::2] | (levels[..., 1::2] << 4)
    return levels, scales[..., 0]


class _Graph:
    """Collects nodes, and streams their weights to a file so that few are in memory at once."""

    def __init__(self, source: Path, weights: BinaryIO, bits: int, block: int) -> None:
        self.source, self.weights, self.bits, self.block = source, weights, bits, block
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        index = source / "model.safetensors.index.json"
        self.shards: Mapping[str, str] = (
            json.loads(index.read_bytes())["weight_map"] if index.exists() else {}
        )

    def read(self, name: str) -> np.ndarray:
        path = self.source / self.shards.get(f"{name}.weight", "model.safetensors")
        try:
            with safe_open(path, "numpy") as shard:
                return shard.get_tensor(f"{name}.weight")
        except (SafetensorError, OSError) as error:
            raise BackendError(
                f"Cannot read {path}: {error}. Delete it and fetch the model again."
            ) from error

    def constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(stored_tensor(name, array, self.weights, _ALIGNMENT, _ALIGNMENT))
        return name

    def node(self, operator: str, *inputs: str, also: tuple[str, ...] = (), **attributes: Any) -> str:
        """Add a node and name its first output. `also` names its others."""
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output, *also], **attributes))
        return output

    def linear(self, x: str, *names: str) -> str:
        """`x` times the named matrices, side by side."""
        matrix = np.concatenate([self.read(name) for name in names])
        parts = [quantise(matrix[i : i + _ROWS], self.bits, self.block) for i in range(0, len(matrix), _ROWS)]
        levels, scales = (self.constant(np.concatenate(arrays)) for arrays in zip(*parts, strict=True))
        rows, columns = matrix.shape
        layout = {"N": rows, "K": columns, "bits": self.bits, "block_size": self.block}
        return self.node("MatMulNBits", x, levels, scales, domain=_CONTRIB, accuracy_level=4, **layout)

    def norm(self, x: str, name: str, epsilon: float) -> str:
        weight = self.constant(self.read(name).astype(np.float32))
        return self.node("SimplifiedLayerNormalization", x, weight, axis=-1, epsilon=epsilon)


def _llama(graph: _Graph, shape: LlamaShape) -> Any:
    angles = np.outer(np.arange(shape.context), shape.frequencies)
    cos, sin = (graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin))
    embeddings = graph.constant(graph.read("model.embed_tokens").astype(np.float16))
    x = graph.node("Cast", graph.node("Gather", embeddings, "tokens"), to=TensorProto.FLOAT)
    past, present = [], []
    for layer in range(shape.layers):
        name = f"model.layers.{layer}"
        past += [f"past{2 * layer}", f"past{2 * layer + 1}"]
        present += [f"present{2 * layer}", f"present{2 * layer + 1}"]
        normed = graph.norm(x, f"{name}.input_layernorm", shape.epsilon)
        packed = graph.linear(normed, *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        attended = graph.node(
            "GroupQueryAttention",
            *(packed, "", "", *past[-2:], "last", "length", cos, sin),
            also=tuple(present[-2:]),
            domain=_CONTRIB,
            num_heads=shape.heads,
            kv_num_heads=shape.kv_heads,
            do_rotary=1,
        )
        if layer == shape.layers - 1:  # the other positions have given their keys and values by now
            x, attended = (graph.node("Gather", value, "wanted", axis=1) for value in (x, attended))
        x = graph.node("Add", x, graph.linear(attended, f"{name}.self_attn.o_proj"))
        normed = graph.norm(x, f"{name}.post_attention_layernorm", shape.epsilon)
        both, up = graph.linear(normed, f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"), f"up{layer}"
        gate = graph.node("Split", both, also=(up,), axis=-1, num_outputs=2)
        gated = graph.node("Mul", graph.node("QuickGelu", gate, domain=_CONTRIB, alpha=1.0), up)  # SiLU
        x = graph.node("Add", x, graph.linear(gated, f"{name}.mlp.down_proj"))
    graph.linear(
        graph.norm(x, "model.norm", shape.epsilon), "model.embed_tokens" if shape.tied else "lm_head"
    )
    graph.nodes[-1].output[0] = "logits"

    port = helper.make_tensor_value_info
    cache = [1, shape.kv_heads, "capacity", shape.head_size]
    inputs = [
        port("tokens", TensorProto.INT64, [1, "new"]),
        port("wanted", TensorProto.INT64, ["kept"]),
        port("last", TensorProto.INT32, [1]),
        port("length", TensorProto.INT32, []),
        *(port(name, TensorProto.FLOAT, cache) for name in past),
    ]
    outputs = [port(name, TensorProto.FLOAT, None) for name in ("logits", *present)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "llama", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=10,
    )
