"""BART as a classifier of text pairs, with 8-bit weights."""

import numpy as np

from .builder import Graph
from .checkpoint import Checkpoint
from .store import open_graph

_FIRST_POSITION = 2  # BART's position table begins with two unused rows


class BartGraph:
    @staticmethod
    def suits(checkpoint: Checkpoint) -> bool:
        settings = checkpoint.settings
        return (
            settings.get("activation_function") == "gelu"
            and not settings.get("scale_embedding")
            and checkpoint.suits_graph(
                "bart", "tokenizer.json", "model.shared.weight", "classification_head.dense.weight"
            )
        )

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._session = open_graph(checkpoint, classifier)
        self._tokenizer = checkpoint.tokenizer()
        self._tokenizer.enable_truncation(checkpoint.settings["max_position_embeddings"])
        self._start = checkpoint.settings["decoder_start_token_id"]

    def __call__(self, first: str, second: str) -> np.ndarray:
        """The logit of each label."""
        tokens = self._tokenizer.encode(first, second).ids
        (logits,) = self._session(
            encoder=np.array([tokens], np.int64),
            decoder=np.array([[self._start, *tokens[:-1]]], np.int64),
            positions=np.arange(len(tokens), dtype=np.int64) + _FIRST_POSITION,
        )
        return logits[0, 0]


def classifier(g: Graph, weights: Checkpoint) -> None:
    def linear(x: str, name: str) -> str:
        return g.linear_blocks(x, weights.linear(name))

    def merge(x: str, update: str, norm: str) -> str:
        return g.layer_norm(g.add(x, update), weights.norm(norm), 1e-5)

    def attend(name: str, x: str, source: str, heads: int, causal: bool = False) -> str:
        q, k, v = (linear(x if part == "q" else source, f"{name}.{part}_proj") for part in "qkv")
        return merge(
            x, linear(g.attention(q, k, v, heads, causal=causal), f"{name}.out_proj"), f"{name}_layer_norm"
        )

    def stack(side: str, encoded: str | None = None) -> str:
        words = g.op("Cast", g.op("Gather", table, g.input(side, 2, np.int64)), to=1)
        places = g.lookup(weights[f"model.{side}.embed_positions.weight"], positions)
        x = merge(words, places, f"model.{side}.layernorm_embedding")
        heads = weights.settings[f"{side}_attention_heads"]
        for n in range(weights.settings[f"{side}_layers"]):
            name = f"model.{side}.layers.{n}"
            x = attend(f"{name}.self_attn", x, x, heads, causal=encoded is not None)
            if encoded is not None:
                x = attend(f"{name}.encoder_attn", x, encoded, heads)
            update = linear(g.op("Gelu", linear(x, f"{name}.fc1")), f"{name}.fc2")
            x = merge(x, update, f"{name}.final_layer_norm")
        return x

    table = g.constant(weights["model.shared.weight"].astype(np.float16))
    positions = g.input("positions", 1, np.int64)
    last = g.op("Gather", stack("decoder", stack("encoder")), [-1], axis=1)
    hidden = g.op("Tanh", g.linear(last, weights.linear("classification_head.dense")))
    g.output(g.linear(hidden, weights.linear("classification_head.out_proj")))
