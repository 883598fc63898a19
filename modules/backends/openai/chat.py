"""An LLM, and a model that answers questions about pictures, behind a Chat Completions endpoint."""

import base64
import io
import logging
import math
import re
from collections.abc import Sequence
from typing import Any

from visprog import BackendConfig, BackendError, Completion, Declined, Prompt, Query

from ..loading.options import Number, read_options
from ..vision.answers import choice_request, open_request, ranked, tidy
from ..vision.pixels import bounded
from .endpoint import CHAT_MODEL, NO_THINKING, Endpoint, Reply

log = logging.getLogger("visprog")

_ALTERNATIVES = 10
_UNMEASURED = 0.75  # what an answer without logprobs counts as: likelier than not, and never sure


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


class EndpointVQA:
    """Probabilities come from the server's logprobs."""

    def __init__(self, config: BackendConfig) -> None:
        options = read_options(
            config, "vqa", size=Number(1024, 64, 4096), max_tokens=Number(1024, 1, 100_000)
        )
        self._size, self._max_tokens = int(options["size"]), int(options["max_tokens"])
        self._endpoint = Endpoint(config, CHAT_MODEL)
        self._warned = False

    def answer(self, queries: Sequence[Query], top: int = 1) -> list[dict[str, float]]:
        return [self._answer(query, top) for query in queries]

    def choose(self, queries: Sequence[Query], options: tuple[str, ...]) -> list[dict[str, float]]:
        return [self._choose(query, options) for query in queries]

    def write(self, queries: Sequence[Query], max_tokens: int = 64) -> list[Completion]:
        replies = (self._chat(query, query.question, max_tokens=max_tokens) for query in queries)
        # A model that cannot stop reasoning may spend a small budget before it begins.
        whole = (
            reply
            if reply.text or not reply.truncated
            else self._chat(query, query.question, max_tokens=self._max_tokens)
            for query, reply in zip(queries, replies, strict=True)
        )
        return [Completion(reply.text, reply.truncated) for reply in whole]

    def _answer(self, query: Query, top: int) -> dict[str, float]:
        reply, tokens = self._ask(query, open_request(query.question))
        words = [token for token in tokens if tidy(token.token)]
        if not words:
            return {reply: _UNMEASURED}
        # Only when one token is the whole answer are its alternatives whole answers too.
        answers = _alternatives(words[0]) if len(words) == 1 else {}
        probability = answers.pop(reply, None) or min(math.exp(sum(token.logprob for token in words)), 1.0)
        return ranked([(reply, probability), *answers.items()][:top])

    def _choose(self, query: Query, options: tuple[str, ...]) -> dict[str, float]:
        reply, tokens = self._ask(query, choice_request(query.question, options))
        named = [o for o in options if re.search(rf"(?<!\w){re.escape(tidy(o))}(?!\w)", reply)]
        if not named:
            raise Declined(
                f"{self._endpoint.address} answered '{self._endpoint.redact(reply)[:80]}', which is none of: "
                f"{', '.join(options)}. Reword the question, or choose another model."
            )
        chosen = min(named, key=lambda option: (reply.find(tidy(option)), -len(option)))
        weights = dict.fromkeys(options, 0.0)
        first = next((token for token in tokens if tidy(token.token)), None)
        for start, probability in (
            _alternatives(first) if first and reply.startswith(tidy(chosen)) else {}
        ).items():
            fitting = [option for option in options if tidy(option).startswith(start)]
            for option in [chosen] if chosen in fitting else fitting:
                weights[option] += probability / (1 if option == chosen else len(fitting))
        if not weights[chosen]:
            rest = (1 - _UNMEASURED) / max(len(options) - 1, 1)
            weights = dict.fromkeys(options, rest) | {chosen: _UNMEASURED}
        return {option: weight / sum(weights.values()) for option, weight in weights.items()}

    def _ask(self, query: Query, request: str) -> tuple[str, tuple[Any, ...]]:
        """The tidied reply, and its tokens if the server gave them."""
        reply = self._chat(
            query, request, max_tokens=self._max_tokens, logprobs=True, top_logprobs=_ALTERNATIVES
        )
        if not tidy(reply.text):
            fix = "Raise vqa.max_tokens." if reply.truncated else "Check that the model takes images."
            raise Declined(f"{self._endpoint.address} sent an empty answer. {fix}")
        if not reply.tokens and not self._warned:
            self._warned = True
            log.warning(
                "%s gave no logprobs, so such answers count as %g likely.",
                self._endpoint.address,
                _UNMEASURED,
            )
        return tidy(reply.text), reply.tokens

    def _chat(self, query: Query, request: str, **parameters: Any) -> Reply:
        buffer = io.BytesIO()
        bounded(query.image, self._size, least=64).save(buffer, "JPEG", quality=92)
        url = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
        content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": request}]
        parameters |= {"temperature": 0, "reasoning_effort": "none"}  # with reasoning there are no logprobs
        parameters |= {} if self._endpoint.is_openai else NO_THINKING
        return self._endpoint.chat([{"role": "user", "content": content}], **parameters)


def _alternatives(token: Any) -> dict[str, float]:
    others = [other for other in token.top_logprobs or [token] if tidy(other.token)]
    return ranked((tidy(other.token), math.exp(other.logprob)) for other in others)
