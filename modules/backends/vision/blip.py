"""Question answering with BLIP."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from visprog import BackendConfig, BackendError, Image, Query

from ..loading.options import Number, read_options
from ..loading.pretrained import array, load_model, tensor
from ..onnx import Checkpoint
from ..onnx.blip import BlipGraph
from .answers import MAX_ANSWER_TOKENS, Tokens, best_sequences, checked, ranked, shares
from .pixels import model_input

_MAX_QUESTION_TOKENS = 512
_OPTIONS_A_BATCH = 16


class BlipVQA:
    def __init__(self, config: BackendConfig) -> None:
        size = int(read_options(config, "vqa", size=Number(0, 64, 1024))["size"])
        checkpoint = Checkpoint(config)
        if checkpoint.settings.get("model_type") != "blip":
            raise BackendError(
                f"{config.model} is not a BLIP model. For an image-text-to-text model, "
                f"use --model vqa=transformers:{config.model}"
            )
        text, vision = checkpoint.settings["text_config"], checkpoint.settings["vision_config"]
        patch = vision.get("patch_size", 16)
        self._size = size // patch * patch or vision.get("image_size", 384)
        self._start, self._end = text.get("bos_token_id", 30522), text.get("sep_token_id", 102)
        self._settings = checkpoint.image_settings()
        self._tokenizer = checkpoint.tokenizer()
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_QUESTION_TOKENS)
        self._network = BlipGraph(checkpoint, self._size) if BlipGraph.suits(checkpoint) else _Network(config)
        self._encoded = cached(LRUCache(32), key=lambda image: image.digest)(self._encode_image)

    def answer(self, queries: Sequence[Query], top: int = 1) -> list[dict[str, float]]:
        return [self._answer(self._encode(query), top) for query in queries]

    def choose(self, queries: Sequence[Query], options: tuple[str, ...]) -> list[dict[str, float]]:
        spelled = [self._tokenizer.encode(option).ids[1:] for option in options]  # each with its end mark
        batches = [
            spelled[start : start + _OPTIONS_A_BATCH] for start in range(0, len(spelled), _OPTIONS_A_BATCH)
        ]
        return [
            shares(options, [score for batch in batches for score in self._score(question, batch)])
            for question in map(self._encode, queries)
        ]

    def _encode_image(self, image: Image) -> Any:
        return self._network.encode_image(model_input(image, self._size, self._size, self._settings))

    def _encode(self, query: Query) -> Any:
        tokens = np.array([self._tokenizer.encode(query.question).ids], np.int64)
        return self._network.encode_question(self._encoded(query.image), tokens)

    def _answer(self, question: Any, top: int) -> dict[str, float]:
        def predict(prefixes: Sequence[Tokens]) -> np.ndarray:
            tokens = np.array([(self._start, *prefix) for prefix in prefixes], np.int64)
            return checked(self._network.next_tokens(question, tokens)[:, -1])

        found = best_sequences(predict, {self._end}, top, MAX_ANSWER_TOKENS)
        return ranked((self._spell(tokens), probability) for tokens, probability in found)

    def _score(self, question: Any, answers: list[list[int]]) -> list[float]:
        # No token sees the padding after it.
        tokens = np.zeros((len(answers), max(map(len, answers))), np.int64)
        for row, answer in zip(tokens, answers, strict=True):
            row[: len(answer)] = self._start, *answer[:-1]
        predicted = checked(self._network.next_tokens(question, tokens))
        return [
            float(row[range(len(answer)), answer].sum())
            for row, answer in zip(predicted, answers, strict=True)
        ]

    def _spell(self, tokens: Tokens) -> str:
        """WordPiece puts spaces around all punctuation: "t - shirt", "10 : 30"."""
        text = re.sub(r" ?(['/-]) ?", r"\1", self._tokenizer.decode(list(tokens)))
        return re.sub(r"(?<=\d) ?([:.]) (?=\d)", r"\1", text)


class _Network:
    """The model as transformers runs it."""

    def __init__(self, config: BackendConfig) -> None:
        self._model = load_model(config, "BlipForQuestionAnswering", "BLIP for question answering")

    def encode_image(self, pixels: np.ndarray) -> Any:
        return self._model.vision_model(tensor(pixels[None], self._model), interpolate_pos_encoding=True)[0]

    def encode_question(self, image: Any, tokens: np.ndarray) -> Any:
        return self._model.text_encoder(tensor(tokens, self._model), encoder_hidden_states=image)[0]

    def next_tokens(self, question: Any, tokens: np.ndarray) -> np.ndarray:
        context = question.expand(len(tokens), -1, -1)
        output = self._model.text_decoder(
            tensor(tokens, self._model), encoder_hidden_states=context, use_cache=False
        )
        return array(output.logits.float().log_softmax(-1))
