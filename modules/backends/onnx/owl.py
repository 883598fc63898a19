"""OWL-ViT's two towers. Each is converted and loaded when it is first needed."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from ..vision.pixels import patches
from .builder import Graph
from .checkpoint import Checkpoint
from .rotated import RotatedStream, encoder_layers
from .store import Session, open_graph

_VISION, _TEXT = "owlvit.vision_model", "owlvit.text_model"
_EPSILON = 1e-5
_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"  # where CLIP's tokenizer splits text


class OwlGraph:
    @staticmethod
    def suits(checkpoint: Checkpoint) -> bool:
        return checkpoint.suits_graph("owlvit", "vocab.json", "merges.txt", "class_head.dense0.weight")

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        vision = checkpoint.settings["vision_config"]
        self.size, self._patch = vision.get("image_size", 768), vision.get("patch_size", 32)
        self._length = checkpoint.settings["text_config"].get("max_position_embeddings", 16)

    def image(self, pixels: np.ndarray) -> list[np.ndarray]:
        """For each patch: its box as a centre and a size, its embedding, its shift and its scale."""
        return [part[0] for part in self._image_tower(patches=patches(pixels[None], self._patch))]

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        start, end = (self._tokenizer.token_to_id(f"<|{at}oftext|>") or 0 for at in ("start", "end"))
        rows = [[start, *self._tokenizer.encode(text).ids[: self._length - 2], end] for text in texts]
        tokens = np.zeros((len(rows), max(map(len, rows))), np.int64)  # no token sees the padding after it
        for padded, row in zip(tokens, rows, strict=True):
            padded[: len(row)] = row
        return self._text_tower(tokens=tokens, last=np.array([[len(row) - 1] for row in rows]))[0]

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        files = (str(self._checkpoint.folder / name) for name in ("vocab.json", "merges.txt"))
        tokenizer = Tokenizer(models.BPE.from_file(*files, end_of_word_suffix="</w>"))
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
        words = pre_tokenizers.Split(Regex(_WORDS), "removed", invert=True)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False)])
        return tokenizer

    @cached_property
    def _image_tower(self) -> Session:
        return open_graph(self._checkpoint, box_encoder)

    @cached_property
    def _text_tower(self) -> Session:
        return open_graph(self._checkpoint, phrase_encoder)


def box_encoder(g: Graph, weights: Checkpoint) -> None:
    positions = weights[f"{_VISION}.embeddings.position_embedding.weight"]
    stream = RotatedStream(g, positions.shape[1], _EPSILON, quick_gelu=True)
    x = g.op("MatMul", g.input("patches", 3), weights.matrix(f"{_VISION}.embeddings.patch_embedding"))
    x = g.op("Concat", weights[f"{_VISION}.embeddings.class_embedding"][None, None], x, axis=1)
    x = g.layer_norm(g.add(x, positions), weights.norm(f"{_VISION}.pre_layernorm"), _EPSILON)
    heads = weights.settings["vision_config"].get("num_attention_heads", 12)
    x = encoder_layers(g, weights, stream, _VISION, stream.enter(x), heads)
    x = stream.leave(x, np.eye(positions.shape[1], dtype=np.float32))
    x = g.layer_norm(x, weights.norm(f"{_VISION}.post_layernorm"), _EPSILON)
    x = g.op("Mul", g.slice(x, 1, 1, len(positions)), g.slice(x, 1, 0, 1))
    x = g.layer_norm(x, weights.norm("layer_norm"), _EPSILON)

    box = x
    for n in range(2):
        box = g.op("Gelu", g.linear(box, weights.linear(f"box_head.dense{n}")))
    box = g.add(g.linear(box, weights.linear("box_head.dense2")), _box_bias(math.isqrt(len(positions))))
    embeddings, shift, scale = (
        g.linear(x, weights.linear(f"class_head.{name}")) for name in ("dense0", "logit_shift", "logit_scale")
    )
    g.output(g.op("Sigmoid", box), embeddings, shift, g.add(g.op("Elu", scale), 1.0))


def phrase_encoder(g: Graph, weights: Checkpoint) -> None:
    positions = weights[f"{_TEXT}.embeddings.position_embedding.weight"]
    stream = RotatedStream(g, positions.shape[1], _EPSILON, quick_gelu=True)
    tokens = g.input("tokens", 2, np.int64)
    used = g.op("Slice", positions, [0], g.op("Shape", tokens, start=1))
    x = g.add(g.lookup(weights[f"{_TEXT}.embeddings.token_embedding.weight"], tokens), used)
    heads = weights.settings["text_config"].get("num_attention_heads", 8)
    x = encoder_layers(g, weights, stream, _TEXT, stream.enter(x), heads, causal=True)
    x = stream.normalize(g.op("GatherND", x, g.input("last", 2, np.int64), batch_dims=1))
    matrix = weights.matrix("owlvit.text_projection")
    projection = matrix, np.zeros(matrix.shape[1], np.float32)
    g.output(g.linear(x, stream.reader(weights.norm(f"{_TEXT}.final_layer_norm"), projection)))


def _box_bias(side: int) -> np.ndarray:
    """In log odds: a box starts out at the corner of its patch, and as large as the patch."""
    corners = np.stack(np.meshgrid(*[np.arange(1, side + 1) / side] * 2), -1).reshape(-1, 2)
    boxes = np.hstack([corners, np.full_like(corners, 1 / side)])
    return np.log(boxes + 1e-4) - np.log1p(1e-4 - boxes)
