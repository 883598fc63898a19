"""A transformers model, read without transformers: its settings, and its tensors one at a time."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from visprog import BackendConfig, BackendError

from ..loading.devices import torch_device
from ..loading.hub import fetch

_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"


class Weights:
    def __init__(self, folder: Path, model: str = "the model") -> None:
        self.folder, self._model = folder, model

    def read(self, name: str) -> dict[str, Any]:
        """One of the folder's JSON files."""
        with self._reading(name):
            return json.loads((self.folder / name).read_text("utf-8"))

    @cached_property
    def files(self) -> list[Path]:
        """The safetensors files; none for a model in another format."""
        if (self.folder / _WHOLE).is_file():
            return [self.folder / _WHOLE]
        shards = self.read(_INDEX).get("weight_map", {}) if (self.folder / _INDEX).is_file() else {}
        return [self.folder / name for name in sorted(set(shards.values()))]

    def count(self, pattern: str) -> int:
        """How many numbered layers there are; `pattern` names a tensor with {} for the number."""
        return next(n for n in range(len(self._places) + 1) if pattern.format(n) not in self)

    def linear(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.matrix(name), self[f"{name}.bias"]

    def matrix(self, name: str) -> np.ndarray:
        """A layer's weights, as inputs x outputs."""
        weights = self[f"{name}.weight"]
        return weights.reshape(len(weights), -1).T

    def norm(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> np.ndarray:
        path = self._places[name]
        # Opened for each tensor, so that the pages read do not pile up in memory.
        with self._reading(path.name), safe_open(path, "numpy") as file:
            if file.get_slice(name).get_dtype() == "BF16":
                import ml_dtypes  # noqa: F401  (it teaches numpy bfloat16, which takes half a second)
            return file.get_tensor(name).astype(np.float32, copy=False)

    @cached_property
    def _places(self) -> dict[str, Path]:
        places: dict[str, Path] = {}
        for path in self.files:
            with self._reading(path.name), safe_open(path, "numpy") as file:
                places |= dict.fromkeys(file.keys(), path)
        return places

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, SafetensorError) as error:
            raise BackendError(
                f"Cannot read {name} of {self._model} ({error}). "
                f"Check that {self.folder} holds a whole transformers model, or download it again."
            ) from error


class Checkpoint(Weights):
    def __init__(self, config: BackendConfig) -> None:
        super().__init__(fetch(config.model), config.model)
        self.config = config
        self.settings = self.read("config.json")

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
        if self.config.precision == "fp32" or self.settings.get("model_type") != model_type or not self.files:
            return False
        present = all(name in self or (self.folder / name).is_file() for name in needed)
        return present and torch_device(self.config) == "cpu"

    @property
    def fingerprint(self) -> str:
        """Changes when the weights or their settings do."""
        files = [file.resolve() for file in self.files]
        state = [part for file in files for part in (str(file), file.stat().st_size, file.stat().st_mtime_ns)]
        return hashlib.sha256(repr((*state, self.settings)).encode()).hexdigest()[:12]
