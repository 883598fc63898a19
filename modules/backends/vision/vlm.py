"""Answers and sentences from image-text-to-text models: SmolVLM as 8-bit graphs, and any in transformers."""

import copy
import functools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from visprog import BackendConfig, BackendError, Completion, Image, Query

from ..llm.chat_format import ChatFormat
from ..llm.onnx_runner import OnnxRunner
from ..loading.options import Number, read_options
from ..loading.pretrained import array, load_model, load_processor, tensor, tensors
from ..onnx import Checkpoint
from ..onnx.llama import LlamaShape
from ..onnx.smolvlm import SmolVlmEyes, language_shape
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
from .pixels import bounded, model_input

# For the start of a reply, the log-probabilities of the next token.
Predictor = Callable[[Tokens], np.ndarray]

_PURPOSE = "an image-text-to-text model"
_KEPT_AT_EACH_END = 600  # tokens of a request that is longer than both together
_IMAGE, _BORDER, _WHOLE = "<image>", "<fake_token_around_image>", "<global-img>"

_NEGLIGIBLE = 0.02  # of the best reply's probability; a lesser one is not worth more passes of the model


class GraphModel:
    """An image is encoded once, as far as the keys and values of its tokens, for any number of requests."""

    def __init__(self, checkpoint: Checkpoint, shape: LlamaShape, size: int) -> None:
        config = checkpoint.config
        self._format = ChatFormat(checkpoint.folder, config.model)
        self._settings = checkpoint.image_settings()
        self.ends: Collection[int] = self._format.ends
        self._eyes = SmolVlmEyes(checkpoint, size)
        title = f"{config.model} (language model)"
        self._runner = OnnxRunner(checkpoint.folder, shape, config.cache_dir / "llm", 8, 64, title=title)
        self._unseen = np.zeros((1, 1), np.float32)
        self._encoded = cached(LRUCache(24), key=lambda image: image.digest)(self._encode_image)

    def encode(self, text: str) -> Tokens:
        return tuple(self._format.tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Tokens) -> str:
        return self._format.tokenizer.decode(list(tokens))

    def read(self, image: Image, request: str) -> Predictor:
        """What it gives is valid until the next call."""
        cache = self._encoded(image)
        self._runner.write(cache, 0)
        words = self.encode(self._format.inert(request))
        if len(words) > 2 * _KEPT_AT_EACH_END:
            words = words[:_KEPT_AT_EACH_END] + words[-_KEPT_AT_EACH_END:]
        prompt = self._chat(self.decode(words))[1]
        held: list[int] = []  # the tokens after the image whose keys and values are in the runner

        def predict(reply: Tokens) -> np.ndarray:
            tokens = [*prompt, *reply]
            same = next((n for n, (a, b) in enumerate(zip(held, tokens)) if a != b), len(held))  # noqa: B905
            same = min(same, len(tokens) - 1)
            logits = self._runner.forward(tokens[same:], cache.shape[3] + same, 1, self._unseen)[0]
            held[:] = tokens
            logits -= logits.max()
            return logits - np.log(np.exp(logits).sum())

        return predict

    def _chat(self, request: str) -> tuple[Tokens, Tokens]:
        """The tokens before and after those of the image."""
        content = [{"type": "image"}, {"type": "text", "text": request}]
        before, _, after = self._format.render([{"role": "user", "content": content}]).partition(_IMAGE)
        return self.encode(before + _BORDER + _WHOLE), self.encode(_BORDER + after)

    def _encode_image(self, image: Image) -> np.ndarray:
        seen = self._eyes(model_input(image, self._eyes.size, self._eyes.size, self._settings))
        opening = self._chat("")[0]
        tokens = [*opening, *self.encode(_IMAGE) * len(seen)]
        self._runner.forward(tokens, 0, 1, np.pad(seen, ((len(opening), 0), (0, 0))))
        return self._runner.read(0, len(tokens))


class TransformersModel:
    def __init__(self, config: BackendConfig, size: int, tiles: bool) -> None:
        self._size = size
        self._model = load_model(config, "AutoModelForImageTextToText", _PURPOSE)
        self._processor = load_processor(config, "AutoProcessor", _PURPOSE)
        if not getattr(self._processor, "chat_template", None):
            raise BackendError(f"{config.model} has no chat template. Choose its instruction-tuned version.")
        if not tiles and hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # up to 17 encodings of one photo
        self._tokenizer = self._processor.tokenizer
        ends = self._model.generation_config.eos_token_id
        listed = ends if isinstance(ends, list) else [ends]
        self.ends: Collection[int] = {*listed, self._tokenizer.eos_token_id} - {None}

    def encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: Tokens) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=True)

    def read(self, image: Image, request: str) -> Predictor:
        for mark in self._tokenizer.get_added_vocab():  # "<image>" in a question is only text
            request = request.replace(mark, " ") if mark.startswith(("<", "[")) else request
        picture = bounded(image, self._size, least=64)
        content = [{"type": "image", "image": picture}, {"type": "text", "text": request}]
        inputs = self._processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        prompt = self._model(**tensors(inputs, self._model), use_cache=True)
        name = "cache" if "cache" in prompt.keys() else "past_key_values"  # noqa: SIM118  (renamed in 5.x)
        held: dict[Tokens, Any] = {}  # the cache of the last reply, so that a long one grows token by token

        def predict(reply: Tokens) -> np.ndarray:
            output = prompt
            if reply:
                cache = held.pop(reply[:-1], None)
                new = reply if cache is None else reply[-1:]
                cache = copy.deepcopy(prompt[name]) if cache is None else cache
                output = self._model(input_ids=tensor([new], self._model), **{name: cache})
                held.clear()
                held[reply] = output[name]
            return array(output.logits[0, -1].float().log_softmax(-1))

        return predict


class TransformersVLM:
    def __init__(self, config: BackendConfig, role: str = "vlm") -> None:
        options = read_options(config, role, size=Number(768, 64, 4096), tiles=Number(0, 0, 1))
        size, checkpoint = int(options["size"]), Checkpoint(config)
        shape = None if options["tiles"] else language_shape(checkpoint)
        self._model = (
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
