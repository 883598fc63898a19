"""SigLIP's two towers, in 8 bits. Each is converted and loaded when it is first needed."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..vision.pixels import patches, resize_positions
from .builder import Graph
from .checkpoint import Checkpoint
from .rotated import RotatedStream, encoder_layers, split
from .store import Session, open_graph

_PATCHES = "vision_model.embeddings.patch_embedding"
_TEXT_POSITIONS = "text_model.embeddings.position_embedding.weight"


class SiglipGraph:
    @staticmethod
    def suits(checkpoint: Checkpoint) -> bool:
        return checkpoint.suits_graph("siglip", "tokenizer.json", "vision_model.head.probe", "logit_scale")

    def __init__(self, checkpoint: Checkpoint, size: int | None) -> None:
        self._checkpoint = checkpoint
        self.logit_scale = math.exp(checkpoint["logit_scale"].item())
        self._patch = checkpoint[f"{_PATCHES}.weight"].shape[-1]
        table = checkpoint["vision_model.embeddings.position_embedding.weight"]
        side = max(size // self._patch, 1) if size else math.isqrt(len(table))
        self.size = side * self._patch
        self._positions = resize_positions(table, side, side)
        self._tokenizer = checkpoint.tokenizer()
        special = checkpoint.read("tokenizer_config.json")
        length = len(checkpoint[_TEXT_POSITIONS])  # the model was trained on text padded to this length
        self._tokenizer.enable_truncation(length)
        self._tokenizer.enable_padding(
            length=length, pad_id=self._tokenizer.token_to_id(special["pad_token"])
        )

    def images(self, pixels: np.ndarray) -> np.ndarray:
        return self._image_tower(patches=patches(pixels, self._patch), positions=self._positions)[0]

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        return self._text_tower(tokens=np.array(tokens, np.int64))[0]

    @cached_property
    def _image_tower(self) -> Session:
        return open_graph(self._checkpoint, image_encoder)

    @cached_property
    def _text_tower(self) -> Session:
        return open_graph(self._checkpoint, text_encoder)


def image_encoder(g: Graph, weights: Checkpoint) -> None:
    stream, heads, epsilon = _stream(g, weights, "vision")
    x = _patch_layers(g, weights, stream, "vision_model", heads)

    head = "vision_model.head"
    fused = weights[f"{head}.attention.in_proj_weight"].T, weights[f"{head}.attention.in_proj_bias"]
    query, *others = split(fused, 3)
    key, value = stream.read(x, weights.norm("vision_model.post_layernorm"), *others)
    probe = g.op("Expand", weights[f"{head}.probe"] @ query[0] + query[1], g.op("Shape", g.slice(x, 1, 0, 1)))
    x = g.linear(g.attention(probe, key, value, heads), weights.linear(f"{head}.attention.out_proj"))
    hidden = g.layer_norm(x, weights.norm(f"{head}.layernorm"), epsilon)
    hidden = g.op("FastGelu", g.linear_blocks(hidden, weights.linear(f"{head}.mlp.fc1")))
    g.output(g.reshape(g.add(x, g.linear_blocks(hidden, weights.linear(f"{head}.mlp.fc2"))), 0, -1))


def patch_encoder(g: Graph, weights: Checkpoint, tower: str) -> tuple[str, RotatedStream]:
    """The vision tower of a model that is built on SigLIP, up to its last norm."""
    stream, heads, _ = _stream(g, weights, "vision")
    return _patch_layers(g, weights, stream, tower, heads), stream


def text_encoder(g: Graph, weights: Checkpoint) -> None:
    stream, heads, _ = _stream(g, weights, "text")
    x = g.lookup(weights["text_model.embeddings.token_embedding.weight"], g.input("tokens", 2, np.int64))
    x = stream.enter(g.add(x, weights[_TEXT_POSITIONS]))
    x = encoder_layers(g, weights, stream, "text_model", x, heads)
    head = stream.reader(weights.norm("text_model.final_layer_norm"), weights.linear("text_model.head"))
    g.output(g.linear(stream.normalize(g.op("Gather", x, -1, axis=1)), head))


def _stream(g: Graph, weights: Checkpoint, tower: str) -> tuple[RotatedStream, int, float]:
    settings: dict[str, Any] = {"hidden_size": 768, "num_attention_heads": 12, "layer_norm_eps": 1e-6}
    settings |= weights.settings.get(f"{tower}_config", {})
    epsilon = settings["layer_norm_eps"]
    return RotatedStream(g, settings["hidden_size"], epsilon), settings["num_attention_heads"], epsilon


def _patch_layers(g: Graph, weights: Checkpoint, stream: RotatedStream, tower: str, heads: int) -> str:
    embedding = stream.writer(weights.linear(f"{tower}.embeddings.patch_embedding"))
    x = g.add(g.linear(g.input("patches", 3), embedding), stream.enter(g.input("positions", 2)))
    return encoder_layers(g, weights, stream, tower, x, heads)
