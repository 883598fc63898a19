"""BLIP for question answering, in 8 bits."""

from collections.abc import Callable

import numpy as np

from ..vision.pixels import patches, resize_positions
from .builder import Graph, Linear
from .checkpoint import Checkpoint
from .rotated import RotatedStream, split
from .store import open_graph

_EMBEDDINGS = "vision_model.embeddings"


class BlipGraph:
    @staticmethod
    def suits(checkpoint: Checkpoint) -> bool:
        return checkpoint.suits_graph(
            "blip", "text_encoder.embeddings.LayerNorm.weight", "text_decoder.cls.predictions.bias"
        )

    def __init__(self, checkpoint: Checkpoint, size: int) -> None:
        self._patch = checkpoint[f"{_EMBEDDINGS}.patch_embedding.weight"].shape[-1]
        table, side = checkpoint[f"{_EMBEDDINGS}.position_embedding"][0, 1:], size // self._patch
        self._positions = resize_positions(table, side, side)
        self._image = open_graph(checkpoint, image_encoder)
        self._question = open_graph(checkpoint, question_encoder)
        self._answer = open_graph(checkpoint, answer_decoder)

    def encode_image(self, pixels: np.ndarray) -> np.ndarray:
        return self._image(patches=patches(pixels[None], self._patch), positions=self._positions)[0]

    def encode_question(self, image: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        return self._question(image=image, tokens=tokens)[0]

    def next_tokens(self, question: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        return self._answer(question=question, tokens=tokens)[0]


def image_encoder(g: Graph, weights: Checkpoint) -> None:
    """Its output stays in the rotated coordinates, which the question encoder reads."""
    stream = _image_stream(g, weights)
    x = g.add(
        g.linear(g.input("patches", 3), weights.linear(f"{_EMBEDDINGS}.patch_embedding")),
        g.input("positions", 2),
    )
    summary = weights[f"{_EMBEDDINGS}.class_embedding"] + weights[f"{_EMBEDDINGS}.position_embedding"][:, :1]
    x = stream.enter(g.op("Concat", summary, x, axis=1))
    heads = weights.settings["vision_config"].get("num_attention_heads", 12)
    for n in range(weights.count("vision_model.encoder.layers.{}.layer_norm1.weight")):
        name = f"vision_model.encoder.layers.{n}"
        projections = split(weights.linear(f"{name}.self_attn.qkv"), 3)
        q, k, v = stream.read(x, weights.norm(f"{name}.layer_norm1"), *projections)
        x = stream.write(x, g.attention(q, k, v, heads), weights.linear(f"{name}.self_attn.projection"))
        up, down = weights.linear(f"{name}.mlp.fc1"), weights.linear(f"{name}.mlp.fc2")
        x = stream.feed_forward(x, weights.norm(f"{name}.layer_norm2"), up, down)
    g.output(x)


def question_encoder(g: Graph, weights: Checkpoint) -> None:
    stream, image = _image_stream(g, weights), g.input("image", 3)
    norm = weights.norm("vision_model.post_layernorm")
    g.output(
        _bert(g, weights, "text_encoder", lambda layer: stream.read(image, norm, layer)[0], causal=False)
    )


def answer_decoder(g: Graph, weights: Checkpoint) -> None:
    """Log-probabilities of the token that follows each of a batch of `tokens`, for one `question`."""
    question, head = g.input("question", 3), "text_decoder.cls.predictions"
    x = _bert(g, weights, "text_decoder.bert", lambda layer: g.linear_blocks(question, layer), causal=True)
    x = g.op("Gelu", g.linear_blocks(x, weights.linear(f"{head}.transform.dense")))
    x = g.layer_norm(x, weights.norm(f"{head}.transform.LayerNorm"), 1e-12)
    words = "text_decoder.bert.embeddings.word_embeddings.weight"
    table = weights[f"{head}.decoder.weight" if f"{head}.decoder.weight" in weights else words]
    g.output(g.op("LogSoftmax", g.linear_blocks(x, (table.T, weights[f"{head}.bias"]))))


def _image_stream(g: Graph, weights: Checkpoint) -> RotatedStream:
    width = weights[f"{_EMBEDDINGS}.class_embedding"].size
    return RotatedStream(g, width, weights.settings["vision_config"].get("layer_norm_eps", 1e-5))


def _bert(g: Graph, weights: Checkpoint, prefix: str, context: Callable[[Linear], str], causal: bool) -> str:
    """`context` applies a layer to the sequence that cross-attention looks at."""

    def finish(name: str, x: str, update: str) -> str:
        x = g.add(x, g.linear_blocks(update, weights.linear(f"{name}.dense")))
        return g.layer_norm(x, weights.norm(f"{name}.LayerNorm"), 1e-12)

    heads = weights.settings["text_config"].get("num_attention_heads", 8)
    tokens = g.input("tokens", 2, np.int64)
    positions = weights[f"{prefix}.embeddings.position_embeddings.weight"]
    x = g.lookup(weights[f"{prefix}.embeddings.word_embeddings.weight"], tokens)
    x = g.add(x, g.op("Slice", positions, [0], g.op("Shape", tokens, start=1), [0]))
    x = g.layer_norm(x, weights.norm(f"{prefix}.embeddings.LayerNorm"), 1e-12)
    for n in range(weights.count(prefix + ".encoder.layer.{}.output.dense.weight")):
        name, parts = f"{prefix}.encoder.layer.{n}", ("query", "key", "value")
        q, k, v = (g.linear_blocks(x, weights.linear(f"{name}.attention.self.{part}")) for part in parts)
        x = finish(f"{name}.attention.output", x, g.attention(q, k, v, heads, causal=causal))
        query, key, value = (weights.linear(f"{name}.crossattention.self.{part}") for part in parts)
        # The whole batch looks at one context, so it can go in as one long sequence.
        q = g.reshape(g.linear_blocks(x, query), 1, -1, positions.shape[1])
        seen = g.op("Reshape", g.attention(q, context(key), context(value), heads), g.op("Shape", x))
        x = finish(f"{name}.crossattention.output", x, seen)
        hidden = g.op("Gelu", g.linear_blocks(x, weights.linear(f"{name}.intermediate.dense")))
        x = finish(f"{name}.output", x, hidden)
    return x
