"""An LLM in this process, decoding under a grammar, with the start of its prompt cached."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from visprog import BackendConfig, BackendError, Completion, DiskCache, Prompt, require

from ..loading.devices import torch_device
from ..loading.hub import fetch
from ..loading.options import Number, OneOf, read_options
from ..onnx.llama import llama_shape
from .chat_format import ChatFormat, Sections, read_settings
from .decoding import Decoder
from .runner import PASS_TOKENS, PromptCache, Runner


class LocalLLM:
    def __init__(self, config: BackendConfig) -> None:
        options = read_options(
            config,
            "llm",
            bits=OneOf(8, (4,)),
            block=OneOf(128, (32, 64, 256)),
            disk_mb=Number(1024, 0, 1e7),
        )
        folder = fetch(config.model)
        self._model = config.model
        self._format = ChatFormat(folder, config.model)
        self.runner = _runner(folder, config, options)
        disk = DiskCache(config.cache_dir / "kv", int(options["disk_mb"] * 2**20))
        self._cache = PromptCache(self.runner, disk)
        self._decoder = Decoder(self.runner, self._format.definition, self._format.ends)
        self._lock = threading.Lock()  # there is one KV cache

    def complete(self, prompt: Prompt) -> Completion:
        sections = self._sections(prompt)
        with self._lock:
            self._cache.place(sections.fixed)
            start, tail = len(sections.fixed), sections.tail
            while len(tail) > PASS_TOKENS:
                self.runner.forward(tail[:PASS_TOKENS], start, 1)
                start, tail = start + PASS_TOKENS, tail[PASS_TOKENS:]
            return self._decoder.decode(prompt, tail, start)

    def prepare(self, prompt: Prompt) -> None:
        """Encode the prompt's instructions and core now, so that no request waits for them."""
        with self._lock:
            self._cache.place(self._sections(prompt).fixed)

    def _sections(self, prompt: Prompt) -> Sections:
        sections = self._format.sections(prompt)
        if sections.length >= self.runner.context:
            raise BackendError(
                f"The prompt has {sections.length:,} tokens, but {self._model} takes "
                f"{self.runner.context:,}. Use fewer examples or modules, or an LLM with a longer context."
            )
        return sections


def load(config: BackendConfig) -> LocalLLM:
    return LocalLLM(config)


def _runner(folder: Path, config: BackendConfig, options: Mapping[str, Any]) -> Runner:
    if (
        config.precision == "auto"
        and torch_device(config) == "cpu"
        and any(folder.glob("model*.safetensors"))
    ):
        shape = llama_shape(read_settings(folder, "config.json"))
        if shape is not None:
            from .onnx_runner import OnnxRunner

            return OnnxRunner(folder, shape, config.cache_dir / "llm", options["bits"], options["block"])
    require("transformers", "torch", f"The model {config.model}")
    from .torch_runner import TorchRunner

    return TorchRunner(folder, config)
