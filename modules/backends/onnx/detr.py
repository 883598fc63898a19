"""DETR with a ResNet backbone: in full precision, or with the backbone in 8 bits."""

import numpy as np

from .builder import Graph
from .checkpoint import Checkpoint
from .resnet import BACKBONE, known_ranges, resnet, resnet_in_8_bits
from .store import open_graph


class DetrGraph:
    @staticmethod
    def suits(checkpoint: Checkpoint) -> bool:
        usual = {"backbone": "resnet50", "position_embedding_type": "sine", "activation_function": "relu"}
        settings = checkpoint.settings
        return (
            all(settings.get(key) in (value, "resnet101") for key, value in usual.items())
            and not settings.get("dilation")
            and checkpoint.suits_graph(
                "detr",
                f"{BACKBONE}.layer1.0.conv3.weight",
                "model.encoder.layers.0.self_attn.out_proj.weight",
                "model.encoder.layers.0.fc1.weight",
                "class_labels_classifier.weight",
            )
        )

    def __init__(self, checkpoint: Checkpoint, bits: int = 32) -> None:
        self._session = open_graph(checkpoint, quick_detector if bits == 8 else detector)
        self._width = checkpoint.settings["d_model"]

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For 3 x height x width pixels: each query's class probabilities, and its centre and size."""
        rows, columns = (-(-side // 32) for side in pixels.shape[1:])
        scores, boxes = self._session(pixels=pixels[None], positions=_positions(rows, columns, self._width))
        return scores[0, :, :-1], boxes[0]  # the last class is "nothing"


def _positions(rows: int, columns: int, width: int) -> np.ndarray:
    def waves(count: int) -> np.ndarray:
        angles = np.arange(1, count + 1)[:, None] / count * 2 * np.pi / 10000 ** np.arange(0, 1, 4 / width)
        return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(count, -1)

    y, x = np.broadcast_arrays(waves(rows)[:, None], waves(columns)[None])
    return np.concatenate([y, x], -1).reshape(1, -1, width).astype(np.float32)


def detector(g: Graph, weights: Checkpoint) -> None:
    _transformer(g, weights, resnet(g, weights, g.input("pixels", 4, channels=3))[0])


def quick_detector(g: Graph, weights: Checkpoint) -> None:
    pixels = g.input("pixels", 4, channels=3)
    _transformer(g, weights, resnet_in_8_bits(g, weights, pixels, known_ranges()[weights.config.model]))


def _transformer(g: Graph, weights: Checkpoint, features: str) -> None:
    def attend(name: str, x: str, query: str, key: str, value: str, heads: int) -> str:
        inputs = zip((query, key, value), "qkv", strict=True)
        q, k, v = (g.linear(source, weights.linear(f"{name}.{part}_proj")) for source, part in inputs)
        update = g.linear(g.attention(q, k, v, heads), weights.linear(f"{name}.out_proj"))
        return g.layer_norm(g.add(x, update), weights.norm(f"{name}_layer_norm"), 1e-5)

    def feed_forward(name: str, x: str) -> str:
        hidden = g.op("Relu", g.linear(x, weights.linear(f"{name}.fc1")))
        update = g.linear(hidden, weights.linear(f"{name}.fc2"))
        return g.layer_norm(g.add(x, update), weights.norm(f"{name}.final_layer_norm"), 1e-5)

    settings = weights.settings
    features = g.op("Conv", features, *weights.norm("model.input_projection"))
    image, positions = g.transpose(g.reshape(features, 0, 0, -1), 0, 2, 1), g.input("positions", 3)
    for n in range(settings["encoder_layers"]):
        name, placed = f"model.encoder.layers.{n}", g.add(image, positions)
        image = attend(f"{name}.self_attn", image, placed, placed, image, settings["encoder_attention_heads"])
        image = feed_forward(name, image)

    queries, keys = weights["model.query_position_embeddings.weight"][None], g.add(image, positions)
    x, heads = g.constant(np.zeros_like(queries)), settings["decoder_attention_heads"]
    for n in range(settings["decoder_layers"]):
        name, placed = f"model.decoder.layers.{n}", g.add(x, queries)
        x = attend(f"{name}.self_attn", x, placed, placed, x, heads)
        x = feed_forward(name, attend(f"{name}.encoder_attn", x, g.add(x, queries), keys, image, heads))
    x = box = g.layer_norm(x, weights.norm("model.decoder.layernorm"), 1e-5)
    for n, activation in enumerate(("Relu", "Relu", "Sigmoid")):
        box = g.op(activation, g.linear(box, weights.linear(f"bbox_predictor.layers.{n}")))
    g.output(g.op("Softmax", g.linear(x, weights.linear("class_labels_classifier"))), box)
