"""A quantised Llama model on ONNX Runtime, for CPUs. It needs neither torch nor transformers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from ..loading.conversions import kept
from ..onnx.llama import LlamaShape, write_graph
from ..onnx.store import session_options
from .runner import fingerprint

_GRAPH_VERSION = 1
_SPARE = 256  # positions of KV cache beyond those needed, as growing it means copying it


class OnnxRunner:
    storable = True

    def __init__(
        self,
        source: Path,
        shape: LlamaShape,
        cache_dir: Path,
        bits: int,
        block: int,
        adapter: Path | None = None,
        title: str = "the LLM",
    ) -> None:
        merged = [fingerprint(adapter)] if adapter else []
        self.identity = fingerprint(source, _GRAPH_VERSION, bits, block, *merged)
        self.vocabulary, self.context = shape.vocabulary, shape.context

        def write(target: Path) -> None:
            write_graph(source, target, shape, bits, block, adapter)

        with kept(cache_dir / self.identity, title, write) as folder:
            self._session = _session(folder / "model.onnx")

        self._binding = self._session.io_binding()
        empty = np.empty((2, shape.kv_heads, 0, shape.head_size), np.float32)
        self._layers = [empty] * shape.layers  # the keys and values of each

    def _reserve(self, length: int) -> None:
        for index, old in enumerate(self._layers):
            if old.shape[2] >= length:
                continue
            new = np.zeros((*old.shape[:2], length + _SPARE, old.shape[3]), np.float32)
            new[:, :, : old.shape[2]] = old
            self._layers[index] = new

    def forward(
        self, tokens: Sequence[int], start: int, wanted: int, seen: np.ndarray | None = None
    ) -> np.ndarray:
        """A model that sees takes `seen`: an embedding for each token, read where it is the image token."""
        length = start + len(tokens)
        self._reserve(length)
        for index, part in enumerate(part for layer in self._layers for part in layer):
            # Past and present are the same memory, so a pass appends in place.
            place = ("cpu", 0, np.float32, (1, *part.shape), part.ctypes.data)
            self._binding.bind_input(f"past{index}", *place)
            self._binding.bind_output(f"present{index}", *place)
        inputs = {
            "tokens": np.array([tokens], np.int64),
            "wanted": np.arange(len(tokens) - wanted, len(tokens), dtype=np.int64),
            "last": np.array([length - 1], np.int32),
            "length": np.array(length, np.int32),
        }
        if seen is not None:
            inputs["seen"] = seen
        for name, value in inputs.items():
            self._binding.bind_cpu_input(name, value)
        logits = np.empty((1, wanted, self.vocabulary), np.float32)
        self._binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        self._session.run_with_iobinding(self._binding)
        return logits[0]

    def read(self, start: int, stop: int) -> np.ndarray:
        return np.stack([layer[:, :, start:stop] for layer in self._layers], dtype=np.float16)

    def write(self, cache: np.ndarray, start: int) -> None:
        stop = start + cache.shape[3]
        self._reserve(stop)
        for layer, stored in zip(self._layers, cache, strict=True):
            layer[:, :, start:stop] = stored


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = session_options()
    # The graph is written already fused, and looking for more only slows loading.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
