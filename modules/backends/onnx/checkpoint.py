"""A transformers model folder, read without transformers."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from visprog import BackendConfig, BackendError

from ..loading.devices import torch_device
from ..loading.hub import fetch


class Checkpoint:
    def __init__(self, config: BackendConfig) -> None:
        self.config = config
        self.folder = fetch(config.model)
        self.settings = self.read("config.json")
        self._weights = self.folder / "model.safetensors"

    def read(self, name: str) -> dict[str, Any]:
        with self._reading(name):
            return json.loads((self.folder / name).read_text("utf-8"))

    def image_settings(self) -> dict[str, Any]:
        """How the model wants its images sized and normalised."""
        combined = (
            self.read("processor_config.json") if (self.folder / "processor_config.json").exists() else {}
        )
        return combined.get("image_processor") or self.read("preprocessor_config.json")

    def tokenizer(self) -> Tokenizer:
        with self._reading("tokenizer.json"):
            return Tokenizer.from_str((self.folder / "tokenizer.json").read_text("utf-8"))

    def suits_graph(self, model_type: str, *needed: str) -> bool:
        """Whether to run it as a graph: on the CPU, with the `needed` files and tensors (name.suffix)."""
        if self.config.precision == "fp32" or self.settings.get("model_type") != model_type:
            return False
        if not self._weights.is_file() or "BF16" in self._types.values():  # numpy cannot read bfloat16
            return False
        present = all(name in self or (self.folder / name).is_file() for name in needed)
        return present and torch_device(self.config) == "cpu"

    @property
    def fingerprint(self) -> str:
        """Changes when the weights or their settings do."""
        file = self._weights.resolve()
        state = (str(file), file.stat().st_size, file.stat().st_mtime_ns, self.settings)
        return hashlib.sha256(repr(state).encode()).hexdigest()[:12]

    def count(self, pattern: str) -> int:
        """How many numbered layers there are; `pattern` names a tensor with {} for the number."""
        return next(n for n in range(len(self._types) + 1) if pattern.format(n) not in self)

    def linear(self, *names: str) -> tuple[np.ndarray, np.ndarray]:
        """The matrix (inputs x outputs) and bias of a layer, or of several side by side."""
        weights = np.concatenate([self[f"{name}.weight"] for name in names])
        return weights.reshape(len(weights), -1).T, np.concatenate([self[f"{name}.bias"] for name in names])

    def norm(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def __contains__(self, name: str) -> bool:
        return name in self._types

    def __getitem__(self, name: str) -> np.ndarray:
        # Opened for each tensor, so that the pages read do not pile up in memory.
        with self._reading(self._weights.name), safe_open(self._weights, "numpy") as file:
            return file.get_tensor(name).astype(np.float32, copy=False)

    @cached_property
    def _types(self) -> dict[str, str]:
        with self._reading(self._weights.name), safe_open(self._weights, "numpy") as file:
            names = file.keys()
            return {name: file.get_slice(name).get_dtype() for name in names}

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, SafetensorError) as error:
            raise BackendError(
                f"Cannot read {name} of {self.config.model} ({error}). "
                f"Check that {self.folder} holds a whole transformers model, or download it again."
            ) from error
