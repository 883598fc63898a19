"""A Llama checkpoint as an ONNX graph with blockwise-quantised weights."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from visprog import BackendError

from .builder import Graph
from .checkpoint import Weights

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


class Adapter:
    """A LoRA adapter in PEFT's layout, merged into a model's weights as they are converted."""

    def __init__(self, folder: Path) -> None:
        try:
            settings = json.loads((folder / "adapter_config.json").read_bytes())
            self._gain = settings["lora_alpha"] / settings["r"]
            self._tensors = load_file(folder / "adapter_model.safetensors")
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise BackendError(
                f"Cannot read the adapter in {folder}: {error}. Train it again, or reinstall visprog."
            ) from error

    def merged(self, name: str, weight: np.ndarray) -> np.ndarray:
        a, b = (self._tensors.get(f"base_model.model.{name}.lora_{part}.weight") for part in "AB")
        if a is None or b is None:
            return weight
        return weight.astype(np.float32) + self._gain * (b.astype(np.float32) @ a.astype(np.float32))


def write_graph(
    source: Path, target: Path, shape: LlamaShape, bits: int, block: int, adapter: Path | None = None
) -> None:
    """Write `model.onnx` and its weights into the folder `target`, with a LoRA adapter merged in."""
    with (target / "weights.bin").open("wb") as file:
        graph = Graph(file)
        try:
            _llama(graph, Weights(source), shape, bits, block, Adapter(adapter) if adapter else None)
        except KeyError as error:
            raise BackendError(f"{source} has no weights for {error}. Fetch the model again.") from error
    (target / "model.onnx").write_bytes(graph.serialize())


def _llama(
    g: Graph, weights: Weights, shape: LlamaShape, bits: int, block: int, adapter: Adapter | None
) -> None:
    def linear(x: str, *names: str) -> str:
        """`x` times the named matrices, side by side."""
        parts = ((name, weights[f"{name}.weight"]) for name in names)
        matrix = np.concatenate([adapter.merged(name, part) if adapter else part for name, part in parts]).T
        return g.op("MatMul", x, matrix) if bits == 32 else g.matmul_blocks(x, matrix, bits, block)

    def norm(x: str, name: str) -> str:
        return g.rms_norm(x, weights[f"{name}.weight"], shape.epsilon)

    tokens, wanted = g.input("tokens", [1, None], np.int64), g.input("wanted", 1, np.int64)
    lengths = g.input("last", [1], np.int32), g.input("length", 0, np.int32)
    angles = np.outer(np.arange(shape.context), shape.frequencies)
    waves = g.constant(np.cos(angles)), g.constant(np.sin(angles))
    embeddings = f"{shape.prefix}.embed_tokens"
    x = g.lookup(weights[f"{embeddings}.weight"], tokens)
    if shape.image_token is not None:
        is_image = g.op("Equal", g.op("Unsqueeze", tokens, [-1]), shape.image_token)
        x = g.op("Where", is_image, g.input("seen", 2), x)
    for layer in range(shape.layers):
        name, pair = f"{shape.prefix}.layers.{layer}", (2 * layer, 2 * layer + 1)
        past = [g.input(f"past{n}", [1, shape.kv_heads, None, shape.head_size]) for n in pair]
        present = [f"present{n}" for n in pair]
        packed = linear(norm(x, f"{name}.input_layernorm"), *(f"{name}.self_attn.{p}_proj" for p in "qkv"))
        attended = g.op(
            "GroupQueryAttention",
            *(packed, "", "", *past, *lengths, *waves),
            also=present,
            num_heads=shape.heads,
            kv_num_heads=shape.kv_heads,
            do_rotary=1,
        )
        g.output(*present)
        if layer == shape.layers - 1:  # the other positions have given their keys and values by now
            x, attended = (g.op("Gather", value, wanted, axis=1) for value in (x, attended))
        x = g.add(x, linear(attended, f"{name}.self_attn.o_proj"))
        normed = norm(x, f"{name}.post_attention_layernorm")
        both, up = linear(normed, f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"), f"up{layer}"
        gate = g.op("Split", both, also=[up], axis=-1, num_outputs=2)
        gated = g.op("Mul", g.op("QuickGelu", gate, alpha=1.0), up)  # SiLU
        x = g.add(x, linear(gated, f"{name}.mlp.down_proj"))
    logits = linear(norm(x, f"{shape.prefix}.norm"), embeddings if shape.tied else "lm_head")
    g.output(g.op("Identity", logits, name="logits"))
