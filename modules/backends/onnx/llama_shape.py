"""What a Llama checkpoint's configuration says about its graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

_LONGEST_CONTEXT = 16_384  # it bounds the KV cache's memory, and no prompt here comes near it


@dataclass(frozen=True, eq=False)
class LlamaShape:
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    epsilon: float
    tied: bool  # the embeddings double as the output matrix
    frequencies: np.ndarray  # radians per position, for each pair of a head's channels
    prefix: str = "model"  # of its tensors' names
    image_token: int | None = None  # in a model that sees, the token whose embedding is given as an input


def llama_shape(config: Mapping[str, Any]) -> LlamaShape | None:
    """The shape in a config.json; None for any model that the graph would not compute faithfully."""
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    scaling = rope.get("rope_type", rope.get("type", "default"))
    if (
        config.get("model_type") != "llama"
        or config.get("hidden_act", "silu") != "silu"
        or any(config.get(name) for name in ("attention_bias", "mlp_bias", "quantization_config"))
        or scaling not in ("default", "llama3")
    ):
        return None
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    if head_size % 16:  # the attention kernel's rotation needs it
        return None
    theta = rope.get("rope_theta", config.get("rope_theta", 10_000))
    frequencies = float(theta) ** -(np.arange(0, head_size, 2) / head_size)
    if scaling == "llama3":  # slow waves are stretched, fast ones kept, and those between blended
        turns = frequencies * rope["original_max_position_embeddings"] / (2 * np.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        frequencies *= kept + (1 - kept) / rope["factor"]
    return LlamaShape(
        layers=config["num_hidden_layers"],
        heads=heads,
        kv_heads=config.get("num_key_value_heads") or heads,
        head_size=head_size,
        vocabulary=config["vocab_size"],
        context=min(config.get("max_position_embeddings", 2048), _LONGEST_CONTEXT),
        epsilon=config.get("rms_norm_eps", 1e-6),
        tied=config.get("tie_word_embeddings", False),
        frequencies=frequencies,
    )
