"""The tensors in a model's folder, read one at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from visprog import BackendError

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

    def linear(self, *names: str) -> tuple[np.ndarray, np.ndarray]:
        """The matrix (inputs x outputs) and bias of a layer, or of several side by side."""
        return self.matrix(*names), np.concatenate([self[f"{name}.bias"] for name in names])

    def matrix(self, *names: str) -> np.ndarray:
        weights = np.concatenate([self[f"{name}.weight"] for name in names])
        return weights.reshape(len(weights), -1).T

    def norm(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> np.ndarray:
        import ml_dtypes  # noqa: F401  (it teaches numpy bfloat16, which many checkpoints are stored in)

        path = self._places[name]
        # Opened for each tensor, so that the pages read do not pile up in memory.
        with self._reading(path.name), safe_open(path, "numpy") as file:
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
