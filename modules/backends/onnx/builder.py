"""Writes an ONNX graph op by op. Values are the names that ONNX knows them by."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

Linear = tuple[np.ndarray, np.ndarray]  # a matrix (inputs x outputs) and a bias

_CONTRIB = {
    "FastGelu",
    "GroupQueryAttention",
    "MatMulIntegerToFloat",
    "MatMulNBits",
    "MultiHeadAttention",
    "QLinearAdd",
    "QuickGelu",
}
_LARGE = 1 << 14  # bytes
_PAGE = 1 << 16  # the runtime maps only what starts on a page boundary, and this is the largest page
# Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which overflows for weights past 64.
_WEIGHT_LEVELS = 64
_UNIT_RANGE = 4.5  # standard deviations
_ZERO = np.uint8(128)
_BLOCK = 64
_ROWS = 256  # quantised at a time, so that the work stays in the processor's cache


class Graph:
    """Large constants go straight to the file `weights`, so a conversion needs little memory."""

    def __init__(self, weights: BinaryIO) -> None:
        import onnx  # slow to import, and needed only for a conversion

        self._onnx = onnx
        self._weights = weights
        self._graph = onnx.GraphProto(name="graph")

    def input(
        self,
        name: str,
        shape: int | Sequence[int | None],
        dtype: type = np.float32,
        channels: int | None = None,
    ) -> str:
        """`shape` may be only a rank. `channels` fixes axis 1, for the fast path of convolutions."""
        if isinstance(shape, int):
            shape = [channels if axis == 1 else None for axis in range(shape)]
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(self._onnx.helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, *values: str) -> None:
        for value in values:
            self._graph.output.append(self._onnx.helper.make_tensor_value_info(value, 1, None))

    def op(self, kind: str, *inputs: Any, name: str = "", also: Sequence[str] = (), **attributes: Any) -> str:
        """Add a node. An input that is not a value's name becomes a constant. `also` names more outputs."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = name or f"{kind}{len(self._graph.node)}"
        domain = "com.microsoft" if kind in _CONTRIB else None
        self._graph.node.append(
            self._onnx.helper.make_node(kind, names, [output, *also], domain=domain, **attributes)
        )
        return output

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype({"d": np.float32}.get(array.dtype.char, array.dtype), order="C", copy=False)
        name = f"constant{len(self._graph.initializer)}"
        if array.nbytes < _LARGE:
            self._graph.initializer.append(self._onnx.numpy_helper.from_array(array, name))
            return name
        file, kind = self._weights, self._onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        file.write(bytes(-file.tell() % _PAGE))
        tensor = self._graph.initializer.add(name=name, dims=array.shape, data_type=kind)
        tensor.data_location = tensor.EXTERNAL
        place = {"location": Path(file.name).name, "offset": file.tell(), "length": array.nbytes}
        for key, entry in place.items():
            tensor.external_data.add(key=key, value=str(entry))
        file.write(array.data)
        return name

    def serialize(self) -> bytes:
        helper = self._onnx.helper
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=10).SerializeToString()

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

    def rms_norm(self, x: str, gain: np.ndarray, epsilon: float) -> str:
        return self.op("SimplifiedLayerNormalization", x, gain, epsilon=epsilon, axis=-1)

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
        return self.add(self.matmul_blocks(x, layer[0]), layer[1])

    def matmul_blocks(self, x: str, matrix: np.ndarray, bits: int = 8, block: int = _BLOCK) -> str:
        """With a scale for each short block of weights: the most exact form, and the fastest for few rows."""
        inputs, outputs = matrix.shape
        parts = [_quantize(matrix.T[n : n + _ROWS], bits, block) for n in range(0, outputs, _ROWS)]
        levels, scales = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        layout = {"K": inputs, "N": outputs, "bits": bits, "block_size": block}
        return self.op("MatMulNBits", x, levels, scales, accuracy_level=4, **layout)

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
        levels, scales = integer_weights(matrix)
        return self.op("MatMulIntegerToFloat", x, levels, scale, scales, _ZERO, "", *bias)


def integer_weights(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels of an inputs x outputs matrix, and a scale for each output."""
    scales = np.abs(matrix).max(0).clip(1e-12) / _WEIGHT_LEVELS
    return np.rint(matrix / scales).astype(np.int8), scales


def _quantize(rows: np.ndarray, bits: int, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Packed levels and a scale for each block of a row, symmetric about the middle level."""
    middle = 1 << (bits - 1)
    blocks = np.pad(rows.astype(np.float32), ((0, 0), (0, -rows.shape[1] % block)))
    blocks = blocks.reshape(len(rows), -1, block)
    # The weight of largest size lands on the lowest level, the one that has no positive twin.
    peaks = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=2, keepdims=True), axis=2)
    scales = peaks / -middle
    blocks /= np.where(scales == 0, 1, scales)
    levels = np.minimum(np.rint(blocks) + middle, 2 * middle - 1).astype(np.uint8)
    if bits == 4:
        levels = levels[..., 0::2] | (levels[..., 1::2] << 4)
    return levels, scales[..., 0]
