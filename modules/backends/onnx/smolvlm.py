"""The eyes of SmolVLM (Idefics3), in 8 bits: a SigLIP tower, and a projection of its patches to tokens."""

import math
from dataclasses import replace

import numpy as np

from ..vision.pixels import patches, resize_positions
from .builder import Graph
from .checkpoint import Checkpoint
from .llama import LlamaShape, llama_shape
from .siglip import patch_encoder
from .store import open_graph

_TOWER, _TEXT = "model.vision_model", "model.text_model"
_PROJECTION = "model.connector.modality_projection.proj"


def language_shape(checkpoint: Checkpoint) -> LlamaShape | None:
    """The shape of its Llama half; None unless the whole model can run as graphs."""
    if not checkpoint.suits_graph("idefics3", "tokenizer.json", "lm_head.weight", f"{_PROJECTION}.weight"):
        return None
    settings = checkpoint.settings
    shape = llama_shape(settings["text_config"])
    return shape and replace(shape, tied=False, prefix=_TEXT, image_token=settings["image_token_id"])


class SmolVlmEyes:
    def __init__(self, checkpoint: Checkpoint, most: int) -> None:
        """`most` limits the side that images are stretched to."""
        self._patch = checkpoint.settings["vision_config"].get("patch_size", 32)
        self._group = checkpoint.settings.get("scale_factor", 2)
        (table,) = open_graph(checkpoint, position_table)()
        trained = math.isqrt(len(table))
        self._side = max(min(most // self._patch, trained) // self._group, 1)  # in tokens
        side = self._side * self._group
        self.size = side * self._patch
        self._positions = self._grouped(resize_positions(table, side, side))
        self._session = open_graph(checkpoint, image_encoder)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """The embeddings of the image's tokens, from 3 x size x size pixels."""
        grouped = self._grouped(patches(pixels[None], self._patch))
        return self._session(patches=grouped[None], positions=self._positions)[0]

    def _grouped(self, grid: np.ndarray) -> np.ndarray:
        """A square of patches makes one token. Attention ignores order, so each square goes in as a run."""
        squares = grid.reshape(self._side, self._group, self._side, self._group, -1).swapaxes(1, 2)
        return squares.reshape(-1, squares.shape[-1])


def position_table(g: Graph, weights: Checkpoint) -> None:
    """Stored as a graph, since the checkpoint's bfloat16 needs a library that is slow to import."""
    g.output(g.op("Identity", weights[f"{_TOWER}.embeddings.position_embedding.weight"]))


def image_encoder(g: Graph, weights: Checkpoint) -> None:
    x, stream = patch_encoder(g, weights, _TOWER)
    norm, matrix = weights.norm(f"{_TOWER}.post_layernorm"), weights.matrix(_PROJECTION)
    no_bias = np.zeros(matrix.shape[1], np.float32)
    parts = [stream.reader(norm, (part, no_bias)) for part in np.split(matrix, len(matrix) // len(norm[0]))]
    layer = np.concatenate([part for part, _ in parts]), np.sum([bias for _, bias in parts], 0)
    g.output(g.linear_blocks(g.reshape(stream.normalize(x), -1, len(matrix)), layer))
