"""The trained planner: a small LLM with an adapter that knows the language. It always runs on the CPU."""

import math
import re
import threading
from dataclasses import replace
from pathlib import Path

from visprog import BackendConfig, BackendError, Completion, Prompt

from ..declarations import ADAPTER
from ..loading.hub import fetch
from ..loading.options import read_options
from ..onnx.llama import llama_shape
from .chat_format import ChatFormat, read_settings
from .decoding import Decoder
from .onnx_runner import OnnxRunner

_BLOCK = 64  # weights that share a scale
_OPENING_SPACE = re.compile(r'(?:(?<=[(=])|(?<=, ))" (?=\w)')  # at the start of a text: see `spaced`


class TrainedPlanner:
    """Its model is the shipped adapter's base, or a folder that `python -m training.planner` wrote.

    Its prompts are short, so each is encoded whole and no KV cache is stored.
    """

    def __init__(self, config: BackendConfig) -> None:
        read_options(config, "planner")
        own = Path(config.model).expanduser()
        adapter = own if (own / "adapter_config.json").is_file() else ADAPTER
        base = read_settings(adapter, "adapter_config.json").get("base_model_name_or_path", "")
        if adapter is ADAPTER and config.model != base:
            raise BackendError(
                f"{config.model} holds no planner's adapter. To plan with another LLM, use --llm."
            )
        folder = fetch(base)
        shape = llama_shape(read_settings(folder, "config.json"))
        if shape is None:
            raise BackendError(f"The adapter's base, {base}, is not a Llama model. Train it on one.")
        bits = 32 if config.precision == "fp32" else 8
        self._runner = OnnxRunner(folder, shape, config.cache_dir / "llm", bits, _BLOCK, adapter)
        self._format = ChatFormat(folder, base, adapter)
        self._decoder = Decoder(self._runner, self._format.definition, self._format.ends, fluent=True)
        self._calibration = read_settings(adapter, "calibration.json")
        self._lock = threading.Lock()  # there is one KV cache

    def complete(self, prompt: Prompt) -> Completion:
        fixed, tail = self._format.sections(prompt)
        tokens = fixed + tail
        if len(tokens) >= self._runner.context:
            raise BackendError(f"The planner's prompt has {len(tokens):,} tokens. Use shorter examples.")
        with self._lock:
            reply = self._decoder.decode(replace(prompt, drafts=tuple(map(spaced, prompt.drafts))), tokens, 0)
        text = _OPENING_SPACE.sub('"', reply.text)
        return replace(reply, text=text, probability=self._calibrated(reply.probability or 0.0))

    def _calibrated(self, probability: float) -> float:
        """From the probability of these very tokens to that of a right program, which is higher."""
        clipped = min(max(probability, 1e-6), 1 - 1e-6)
        odds = math.log(clipped / (1 - clipped))
        return 1 / (
            1 + math.exp(-self._calibration.get("slope", 1) * odds - self._calibration.get("bias", 0))
        )


def spaced(program: str) -> str:
    """As the adapter reads and writes it. After a space, a noun is the same token as in the request."""
    return program.replace('find("', 'find(" ')
