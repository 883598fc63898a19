"""Question answering with any transformers image-text-to-text model."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from visprog import BackendConfig, BackendError, Query

from ..loading.options import Number, read_options
from ..loading.pretrained import array, load_model, load_processor, tensor, tensors
from .answers import Tokens, best_sequences, ranked, shares
from .pixels import bounded
from .short_answers import MAX_ANSWER_TOKENS, choice_request, open_request, tidy

_PURPOSE = "an image-text-to-text model"


class TransformersVQA:
    def __init__(self, config: BackendConfig) -> None:
        options = read_options(config, "vqa", size=Number(768, 64, 4096), tiles=Number(0, 0, 1))
        self._size = int(options["size"])
        self._model = load_model(config, "AutoModelForImageTextToText", _PURPOSE)
        self._processor = load_processor(config, "AutoProcessor", _PURPOSE)
        if not getattr(self._processor, "chat_template", None):
            raise BackendError(f"{config.model} has no chat template. Choose its instruction-tuned version.")
        if not options["tiles"] and hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # up to 17 encodings of one photo
        self._tokenizer = self._processor.tokenizer
        ends = self._model.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id} - {None}

    def answer(self, queries: Sequence[Query], top: int = 1) -> list[dict[str, float]]:
        return [self._answer(query, top) for query in queries]

    def choose(self, queries: Sequence[Query], options: tuple[str, ...]) -> list[dict[str, float]]:
        readings = (self._read(query, choice_request(query.question, options)) for query in queries)
        return [shares(options, [self._score(reading, option) for option in options]) for reading in readings]

    def _read(self, query: Query, request: str) -> "_Reading":
        for mark in self._tokenizer.get_added_vocab():  # "<image>" in a question is only text
            request = request.replace(mark, " ") if mark.startswith(("<", "[")) else request
        picture = bounded(query.image, self._size, least=64)
        chat = [
            {
                "role": "user",
                "content": [{"type": "image", "image": picture}, {"type": "text", "text": request}],
            }
        ]
        inputs = self._processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
        return _Reading(self._model, tensors(inputs, self._model))

    def _answer(self, query: Query, top: int) -> dict[str, float]:
        reading = self._read(query, open_request(query.question))
        found = best_sequences(
            lambda prefixes: np.stack([reading.after(prefix)[-1] for prefix in prefixes]),
            self._ends,
            top,
            MAX_ANSWER_TOKENS,
        )
        return ranked(
            (tidy(self._tokenizer.decode(tokens, skip_special_tokens=True)), p) for tokens, p in found
        )

    def _score(self, reading: "_Reading", option: str) -> float:
        """The log-probability that the reply is `option`, however it is capitalised and ended."""
        stops = [*self._ends, *self._tokenizer.encode(".", add_special_tokens=False)[-1:]]
        spellings = {
            space + text for space in ("", " ") for text in (option, option[:1].upper() + option[1:])
        }
        scores = []
        for tokens in {tuple(self._tokenizer.encode(text, add_special_tokens=False)) for text in spellings}:
            predicted = reading.after(tokens)
            scores.append(
                predicted[range(len(tokens)), tokens].sum() + np.logaddexp.reduce(predicted[-1, stops])
            )
        return float(np.logaddexp.reduce(scores))


class _Reading:
    """A prompt that the model has read once, and that any number of replies can continue."""

    def __init__(self, model: Any, inputs: dict[str, Any]) -> None:
        output = model(**inputs, use_cache=True)
        self._model, self._cache = model, output.past_key_values
        self._first = array(output.logits[0, -1:].float().log_softmax(-1))

    def after(self, tokens: Tokens) -> np.ndarray:
        """Log-probabilities of the next token, before any of `tokens` and after each."""
        if not tokens:
            return self._first
        output = self._model(
            input_ids=tensor([tokens], self._model), past_key_values=copy.deepcopy(self._cache)
        )
        return np.concatenate([self._first, array(output.logits[0].float().log_softmax(-1))])
