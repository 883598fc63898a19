"""Writes an ONNX graph op by op. Values are the names that ONNX knows them by."""

from typing import Any, BinaryIO

import numpy as np

from .tensors import stored_tensor

Linear = tuple[np.ndarray, np.ndarray]  # a matrix (inputs x outputs) and a bias

_CONTRIB = {"FastGelu", "MatMulIntegerToFloat", "MatMulNBits", "MultiHeadAttention"}
# Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which overflows for weights past 64.
_WEIGHT_LEVELS = 64
_UNIT_RANGE = 4.5  # standard deviations
_ZERO = np.uint8(128)
_BLOCK = 64


class Graph:
    """Large constants go straight to the file `weights`, so a conversion needs little memory."""

    def __init__(self, weights: BinaryIO) -> None:
        import onnx  # needed only for a conversion

        self._onnx = onnx
        self._weights = weights
        self._graph = onnx.GraphProto(name="graph")

    def input(self, name: str, rank: int, dtype: type = np.float32, channels: int | None = None) -> str:
        """An input of any size. `channels` fixes axis 1, which convolutions need to pick their fast path."""
        shape = [channels if axis == 1 else None for axis in range(rank)]
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(self._onnx.helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, *values: str) -> None:
        for value in values:
            self._graph.output.append(self._onnx.helper.make_tensor_value_info(value, 1, None))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is not a value's name becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"{kind}{len(self._graph.node)}"
        domain = "com.microsoft" if kind in _CONTRIB else None
        self._graph.node.append(
            self._onnx.helper.make_node(kind, names, [output], domain=domain, **attributes)
        )
        return output

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype({"d": np.float32}.get(array.dtype.char, array.dtype), order="C", copy=False)
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(
            stored_tensor(name, array, self._weights, least=1 << 14, alignment=4096)
        )
        return name

    def serialize(self) -> bytes:
        helper = self._onnx.helper
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def add(self, a: Any, b: Any) -> str:
        return self.op("Add", a, b)

    def reshape(self, x: str, *shape: int) -> str:
        """0 keeps an axis as it is."""
        return self.op("Reshape", x, shape)

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, perm=order)

    def slice(self, x: str, axis: int, start: int, stop: int) -> str:
        return self.op("Slice", x, [start], [stop], [axis])

    def lookup(self, table: np.ndarray, indices: str) -> str:
        return self.op("Cast", self.op("Gather", table.astype(np.float16), indices), to=1)

    def layer_norm(self, x: str, norm: tuple[np.ndarray, np.ndarray], epsilon: float) -> str:
        return self.op("LayerNormalization", x, *norm, epsilon=epsilon)

    def attention(
        self, query: str, key: str, value: str, heads: int, bias: str = "", causal: bool = False
    ) -> str:
        """Over batch x tokens x channels."""
        extra = ("", "", bias) if bias else ()
        return self.op(
            "MultiHeadAttention", query, key, value, *extra, num_heads=heads, unidirectional=int(causal)
        )

    def linear(self, x: str, layer: Linear) -> str:
        return self.add(self.op("MatMul", x, layer[0]), layer[1])

    def linear_blocks(self, x: str, layer: Linear) -> str:
        """8 bits with a scale for each short block: the most exact form, and the fastest for few rows."""
        inputs, outputs = layer[0].shape
        if inputs % _BLOCK:
            return self.linear(x, layer)
        blocks = layer[0].T.reshape(outputs, -1, _BLOCK)
        scales = np.abs(blocks).max(2, keepdims=True).clip(1e-12) / 127
        levels = (np.rint(blocks / scales) + 128).astype(np.uint8)
        settings = {"K": inputs, "N": outputs, "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        return self.add(self.op("MatMulNBits", x, levels, scales[..., 0], **settings), layer[1])

    def quantize_unit(self, x: str) -> str:
        """8 bits for `linear_unit`, of rows that are spread like a standard normal variable."""
        return self.op("QuantizeLinear", x, _UNIT_RANGE / 127, _ZERO)

    def linear_unit(self, quantized: str, layer: Linear) -> str:
        return self._integer_product(quantized, _UNIT_RANGE / 127, *layer)

    def linear_rows(self, x: str, layer: Linear) -> str:
        """8 bits with a scale for each row, so that no row depends on its batch."""
        peak = self.op("Max", self.op("ReduceMax", self.op("Abs", x), [-1]), 1e-6)
        quantized = self.op("QuantizeLinear", self.op("Div", x, peak), 1 / 127, _ZERO)
        return self.add(self.op("Mul", self._integer_product(quantized, 1 / 127, layer[0]), peak), layer[1])

    def _integer_product(self, x: str, scale: float, matrix: np.ndarray, *bias: np.ndarray) -> str:
        scales = np.abs(matrix).max(0).clip(1e-12) / _WEIGHT_LEVELS
        levels = np.rint(matrix / scales).astype(np.int8)
        return self.op("MatMulIntegerToFloat", x, levels, scale, scales, _ZERO, "", *bias)
