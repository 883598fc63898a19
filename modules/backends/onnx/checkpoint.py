"""A transformers model, read without transformers."""

import hashlib
from typing import Any

from tokenizers import Tokenizer

from visprog import BackendConfig

from ..loading.devices import torch_device
from ..loading.hub import fetch
from .weights import Weights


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
