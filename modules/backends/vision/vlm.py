"""Answers and sentences from any image-text-to-text model."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from visprog import BackendConfig, Completion, Query

from ..loading.options import Number, read_options
from ..onnx import Checkpoint
from ..onnx.smolvlm import language_shape
from .answers import (
    MAX_ANSWER_TOKENS,
    Tokens,
    best_sequences,
    checked,
    choice_request,
    open_request,
    ranked,
    shares,
    tidy,
)
from .vlm_models import ChatModel, GraphModel, Predictor, TransformersModel

_NEGLIGIBLE = 0.02  # of the best reply's probability; a lesser one is not worth more passes of the model


class TransformersVLM:
    def __init__(self, config: BackendConfig, role: str = "vlm") -> None:
        options = read_options(config, role, size=Number(768, 64, 4096), tiles=Number(0, 0, 1))
        size, checkpoint = int(options["size"]), Checkpoint(config)
        shape = None if options["tiles"] else language_shape(checkpoint)
        self._model: ChatModel = (
            GraphModel(checkpoint, shape, size)
            if shape
            else TransformersModel(config, size, bool(options["tiles"]))
        )
        self._stops = [*self._model.ends, *self._model.encode(".")[-1:]]

    def answer(self, queries: Sequence[Query], top: int = 1) -> list[dict[str, float]]:
        return [self._answer(self._read(query, open_request(query.question)), top) for query in queries]

    def choose(self, queries: Sequence[Query], options: tuple[str, ...]) -> list[dict[str, float]]:
        readings = (self._read(query, choice_request(query.question, options)) for query in queries)
        return [shares(options, [self._score(each, o, options) for o in options]) for each in readings]

    def write(self, queries: Sequence[Query], max_tokens: int = 64) -> list[Completion]:
        return [self._write(query, max_tokens) for query in queries]

    def _read(self, query: Query, request: str) -> Predictor:
        predict = self._model.read(query.image, request.encode(errors="replace").decode())
        return functools.lru_cache(256)(lambda reply: checked(predict(reply)))

    def _answer(self, predict: Predictor, top: int) -> dict[str, float]:
        found = best_sequences(
            lambda prefixes: np.stack([predict(prefix) for prefix in prefixes]),
            self._model.ends,
            top,
            MAX_ANSWER_TOKENS,
            _NEGLIGIBLE,
        )
        return ranked((tidy(self._model.decode(tokens)), p) for tokens, p in found)

    def _write(self, query: Query, max_tokens: int) -> Completion:
        predict = self._read(query, query.question)
        ((tokens, probability),) = best_sequences(
            lambda prefixes: predict(prefixes[0])[None], self._model.ends, 1, max_tokens
        )
        return Completion(self._model.decode(tokens).strip(), len(tokens) == max_tokens, probability)

    def _score(self, predict: Predictor, option: str, options: Sequence[str]) -> float:
        """The log-probability that the reply starts with `option`, however it is capitalised."""
        texts = [space + text for space in (" ", "") for text in (option[:1].upper() + option[1:], option)]
        # Only an option that another one begins with has to be followed by the reply's end.
        closed = not option or any(o.lower().startswith(option.lower()) for o in options if o != option)
        scores: list[float] = []
        spellings: list[Tokens] = list(dict.fromkeys(map(self._model.encode, texts)))
        for tokens in sorted(spellings, key=lambda tokens: -predict(())[list(tokens[:1])].sum()):
            score, floor = 0.0, max(scores, default=-math.inf) + math.log(_NEGLIGIBLE)
            for n, token in enumerate(tokens):
                score += predict(tokens[:n])[token]
                if score < floor:
                    break
            else:
                scores.append(score + (np.logaddexp.reduce(predict(tokens)[self._stops]) if closed else 0))
        return float(np.logaddexp.reduce(scores))


def load_as_vqa(config: BackendConfig) -> TransformersVLM:
    return TransformersVLM(config, "vqa")
