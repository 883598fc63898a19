"""An LLM behind any OpenAI-compatible Chat Completions endpoint."""

from typing import Any

from visprog import BackendConfig, BackendError, Completion, Prompt

from ..loading.options import Number, read_options
from .endpoint import CHAT_MODEL, NO_THINKING, Endpoint


class EndpointLLM:
    def __init__(self, config: BackendConfig) -> None:
        options = read_options(config, "llm", thinking_tokens=Number(4096, 0, 1_000_000))
        self._thinking_tokens = int(options["thinking_tokens"])
        self._thinks = False
        self._endpoint = Endpoint(config, CHAT_MODEL)
        self._usual = self._endpoint.is_openai and not config.model

    def complete(self, prompt: Prompt) -> Completion:
        text, truncated = self._reply(prompt)
        if truncated and not text and not self._thinks and self._thinking_tokens:
            self._thinks = True  # it spent every token before its reply began
            text, truncated = self._reply(prompt)
        if truncated and not text:
            raise BackendError(
                f"{self._endpoint.model} ran out of tokens before it began its reply. "
                "Raise the LLM's option thinking_tokens, or choose a model that reasons less."
            )
        notes = (
            f"The LLM's server refused '{name}', so it was left out."
            for name in sorted(self._endpoint.dropped)
        )
        return Completion(text, truncated, notes=tuple(notes))

    def _reply(self, prompt: Prompt) -> tuple[str, bool]:
        parameters: dict[str, Any] = {
            "max_tokens": prompt.max_tokens + (self._thinking_tokens if self._thinks else 0),
            "temperature": prompt.temperature,
            "seed": prompt.seed,
        }
        if self._usual:  # a program needs no reasoning, which would also rule out a temperature
            parameters["reasoning_effort"] = "none"
        if prompt.grammar and not self._endpoint.is_openai:
            parameters["grammar"] = prompt.grammar  # llama-server
            parameters["structured_outputs"] = {"grammar": prompt.grammar}  # vLLM
            parameters |= NO_THINKING
        return self._endpoint.chat(prompt.messages(), **parameters)[:2]
