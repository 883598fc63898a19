"""A LoRA adapter in PEFT's layout, merged into a model's weights as they are converted."""

import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from visprog import BackendError


class Adapter:
    def __init__(self, folder: Path) -> None:
        try:
            settings = json.loads((folder / "adapter_config.json").read_bytes())
            self._gain = settings["lora_alpha"] / settings["r"]
            self._tensors = load_file(folder / "adapter_model.safetensors")
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise BackendError(
                f"Cannot read the adapter in {folder}: {error}. Train it again, or reinstall visprog."
            ) from error

    def merged(self, name: str, weight: np.ndarray) -> np.ndarray:
        a, b = (self._tensors.get(f"base_model.model.{name}.lora_{part}.weight") for part in "AB")
        if a is None or b is None:
            return weight
        return weight.astype(np.float32) + self._gain * (b.astype(np.float32) @ a.astype(np.float32))
