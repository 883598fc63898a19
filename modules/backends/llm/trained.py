"""The trained planner: a small LLM with an adapter that knows the language. It always runs on the CPU."""

import heapq
import math
import threading
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from visprog import BackendConfig, BackendError, Completion, Prompt

from ..declarations import ADAPTER
from ..loading.hub import fetch
from ..loading.options import read_options
from ..onnx.llama_shape import llama_shape
from .chat_format import ChatFormat, read_settings
from .decoding import Decoder
from .onnx_runner import OnnxRunner

BACKWARDS = "Say"  # the heading under which the adapter has learnt to give a program's request
_BLOCK = 64  # weights that share a scale
_RIVALS, _LEAST_RIVAL = 2, 0.05  # how many other programs are tried, and the least probability of one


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
        """Of a few likely programs, the one that is likeliest given the request and the request given it."""
        prompt = replace(prompt, drafts=tuple(map(spaced, prompt.drafts)))
        weight = 0 if prompt.temperature else self._calibration.get("backwards", 0)
        with self._lock:
            replies = self._replies(prompt, _RIVALS if weight else 0)
            recalls = [self._recall(r.text, prompt.request) for r in replies] if replies[1:] else [0.0]
        chances = np.array([reply.probability for reply in replies])
        scores = chances * np.exp(weight * (np.array(recalls) - max(recalls)))
        # They share out anew the probability that they had between them.
        probability = chances.sum() * scores.max() / max(scores.sum(), 1e-300)
        return replace(replies[scores.argmax()], probability=self._calibrated(float(probability)))

    def _replies(self, prompt: Prompt, rivals: int) -> list[Completion]:
        """The likeliest reply, and those that part from it where the model was least sure."""
        fixed, tail = self._format.sections(prompt)
        if (length := len(fixed + tail)) >= self._runner.context:
            raise BackendError(f"The planner's prompt has {length:,} tokens. Use shorter examples.")
        first, passed_over = self._decoder.decode(prompt, fixed + tail, 0)
        openings = [each for each in heapq.nlargest(rivals, passed_over) if each.probability >= _LEAST_RIVAL]
        replies = [first]
        # The latest first, since each overwrites the KV cache from where it parts.
        for opening in sorted(openings, key=lambda each: -len(each.tokens)):
            start = length + len(opening.tokens) - 1
            replies.append(self._decoder.decode(prompt, [opening.tokens[-1]], start, opening)[0])
        chances: dict[tuple[str, bool], float] = defaultdict(float)
        for reply in replies:  # one program can be spelt with different tokens
            chances[reply.text.replace('find(" ', 'find("'), reply.truncated] += reply.probability or 0
        return [Completion(text, truncated, chance) for (text, truncated), chance in chances.items()]

    def _recall(self, program: str, request: str) -> float:
        """The log probability of the request, given only the program."""
        fixed, tail = self._format.sections(Prompt(program, BACKWARDS))
        wanted = self._format.tokenizer.encode(self._format.inert(request), add_special_tokens=False).ids
        logits = self._runner.forward([*fixed, *tail, *wanted], 0, len(wanted) + 1)
        logits -= logits.max(1, keepdims=True)
        chosen = logits[np.arange(len(logits)), [*wanted, self._format.ends[0]]]
        return float((chosen - np.log(np.exp(logits).sum(1))).sum())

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
