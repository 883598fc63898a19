"""Any causal transformers model: for accelerators, for fp32, and for architectures other than Llama."""

import inspect
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import DynamicCache

from visprog import BackendConfig, BackendError

from ..loading.pretrained import array, load_model
from .runner import fingerprint

_STORABLE = ("llama", "mistral", "qwen2", "qwen3")


class TorchRunner:
    def __init__(self, source: Path, config: BackendConfig) -> None:
        self._model = load_model(config, "AutoModelForCausalLM", "an LLM")
        device, dtype = self._model.device.type, self._model.dtype
        if getattr(self._model, "_is_stateful", False):  # its state cannot be taken back after a wrong draft
            raise BackendError(f"{config.model} has recurrent layers. Serve it, and pass --llm-url.")
        settings = self._model.config.get_text_config()
        self.identity = fingerprint(source, device, str(dtype))
        self.vocabulary: int = settings.vocab_size
        self.context: int = getattr(settings, "max_position_embeddings", 2048)
        self.storable = settings.model_type in _STORABLE
        self._cache = DynamicCache()  # without a configuration it keeps every position, so it can be cut back
        renamed = "cache" in inspect.signature(self._model.forward).parameters  # during transformers 5
        self._arguments = {"cache" if renamed else "past_key_values": self._cache, "use_cache": True}

    @torch.inference_mode()
    def forward(self, tokens: Sequence[int], start: int, wanted: int) -> np.ndarray:
        self._cut(start)
        ids = torch.tensor([tokens], device=self._model.device)
        output = self._model(ids, logits_to_keep=wanted, **self._arguments)
        return array(output.logits[0, -wanted:])

    def read(self, start: int, stop: int) -> np.ndarray:
        pairs = [(layer.keys, layer.values) for layer in self._cache.layers]
        layers = [torch.cat([part[:, :, start:stop] for part in pair]) for pair in pairs]
        return torch.stack(layers).half().cpu().numpy()

    @torch.inference_mode()
    def write(self, cache: np.ndarray, start: int) -> None:
        self._cut(start)
        device, dtype = self._model.device, self._model.dtype
        for layer, (keys, values) in enumerate(torch.tensor(cache, device=device)):
            self._cache.update(keys[None].to(dtype), values[None].to(dtype), layer)

    def _cut(self, length: int) -> None:
        for layer in self._cache.layers:  # one by one, as an interrupted pass leaves them uneven
            if (extra := layer.get_seq_length() - length) > 0:
                layer.crop(-extra)
