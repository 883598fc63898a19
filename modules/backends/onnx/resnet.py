"""DETR's ResNet backbone, in full precision and in 8 bits."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .builder import Graph, integer_weights
from .checkpoint import Weights

BACKBONE = "model.backbone.conv_encoder.model"
RANGES = Path(__file__).with_name("resnet_ranges.json")

Ranges = Mapping[str, tuple[float, float]]  # the lowest and highest value of each layer's output
Quantized = tuple[str, float, np.uint8]  # a value, its scale and its zero


def known_ranges() -> dict[str, Ranges]:
    """By model, as `python -m training.resnet_ranges` measured them."""
    return json.loads(RANGES.read_bytes())


def resnet(g: Graph, weights: Weights, pixels: str) -> tuple[str, dict[str, str]]:
    """The features, and each layer's output under its name in the ranges."""
    x = _stem(g, weights, pixels)
    outputs = {"stem": x}

    def convolve(x: str, name: str, stride: int = 1, relu: bool = False) -> str:
        kernel, shift, layout = _convolution(weights, name, stride)
        y = g.op("Conv", x, kernel, shift, **layout)
        outputs[name] = g.op("Relu", y) if relu else y
        return outputs[name]

    for name, stride in _blocks(weights):
        y = convolve(convolve(x, f"{name}.conv1", relu=True), f"{name}.conv2", stride, relu=True)
        skip = convolve(x, f"{name}.downsample.0", stride) if name.endswith(".0") else x
        x = outputs[name] = g.op("Relu", g.add(convolve(y, f"{name}.conv3"), skip))
    return x, outputs


def resnet_in_8_bits(g: Graph, weights: Weights, pixels: str, ranges: Ranges) -> str:
    """It needs no ReLU: where one stood the range starts at 0, and what falls below it is clipped."""

    def levels(name: str) -> tuple[float, np.uint8]:
        low, high = ranges[name]
        return (high - low) / 255, np.uint8(round(-low / (high - low) * 255))

    def convolve(x: Quantized, name: str, stride: int = 1) -> Quantized:
        kernel, shift, layout = _convolution(weights, name, stride)
        matrix, scales = integer_weights(kernel.reshape(len(kernel), -1).T)
        scales = np.maximum(scales, np.abs(shift) / x[1] / 2**30)  # a dead channel's bias must fit 32 bits
        bias = np.rint(shift / (scales * x[1])).astype(np.int32)
        filters = matrix.T.reshape(kernel.shape), scales, np.zeros(len(kernel), np.int8)
        return g.op("QLinearConv", *x, *filters, *levels(name), bias, **layout), *levels(name)

    x: Quantized = g.op("QuantizeLinear", _stem(g, weights, pixels), *levels("stem")), *levels("stem")
    for name, stride in _blocks(weights):
        y = convolve(convolve(x, f"{name}.conv1"), f"{name}.conv2", stride)
        skip = convolve(x, f"{name}.downsample.0", stride) if name.endswith(".0") else x
        x = g.op("QLinearAdd", *convolve(y, f"{name}.conv3"), *skip, *levels(name)), *levels(name)
    return g.op("DequantizeLinear", *x)


def _stem(g: Graph, weights: Weights, pixels: str) -> str:
    kernel, shift, layout = _convolution(weights, "conv1", 2)
    x = g.op("Relu", g.op("Conv", pixels, kernel, shift, **layout))
    return g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)


def _blocks(weights: Weights) -> Iterator[tuple[str, int]]:
    """Each block's name and stride."""
    for stage in range(1, 5):
        for block in range(weights.count(f"{BACKBONE}.layer{stage}.{{}}.conv1.weight")):
            yield f"layer{stage}.{block}", 2 if stage > 1 and not block else 1


def _convolution(weights: Weights, name: str, stride: int) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Its kernel and bias, with its batch norm folded in, and the attributes of its node."""
    norm = f"{BACKBONE}.{name.replace('conv', 'bn').replace('downsample.0', 'downsample.1')}"
    kernel, (gain, shift) = weights[f"{BACKBONE}.{name}.weight"], weights.norm(norm)
    gain = gain / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    layout = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
    return kernel * gain[:, None, None, None], shift - gain * weights[f"{norm}.running_mean"], layout
