"""Measures the range of each layer of the default detector's backbone, which its 8-bit graph needs.

    python -m training.resnet_ranges examples/photos/*.jpg

After a change, raise the format in modules/backends/onnx/store.py, so that the graph is converted again.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from visprog import BackendConfig, Image
from visprog_modules.backends.declarations import transformers_detector
from visprog_modules.backends.onnx import Checkpoint, open_graph
from visprog_modules.backends.onnx.builder import Graph
from visprog_modules.backends.onnx.resnet import RANGES, resnet
from visprog_modules.backends.vision.pixels import model_input, scaled_size

_SIDE = 512
_CLIPPED = 1e-5  # the share of values at either end that may fall outside the range


def measure(checkpoint: Checkpoint, photos: list[Path]) -> dict[str, list[float]]:
    names: list[str] = []

    def every_layer(g: Graph, weights: Checkpoint) -> None:
        _, outputs = resnet(g, weights, g.input("pixels", 4, channels=3))
        names.extend(outputs)
        g.output(*outputs.values())

    session, ends = open_graph(checkpoint, every_layer), []
    for image in map(Image.open, photos):
        size = scaled_size(image, _SIDE / min(image.width, image.height))
        layers = session(pixels=model_input(image, *size, checkpoint.image_settings())[None])
        ends.append([np.quantile(layer, [_CLIPPED, 1 - _CLIPPED]) for layer in layers])
    lows, highs = np.min(ends, 0)[:, 0].clip(max=0), np.max(ends, 0)[:, 1].clip(min=1e-3)
    return {n: [round(float(end), 4) for end in pair] for n, *pair in zip(names, lows, highs, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path)
    photos, model = parser.parse_args().photos, transformers_detector.model
    with tempfile.TemporaryDirectory() as cache:
        ranges = measure(Checkpoint(BackendConfig(model, Path(cache), "cpu")), photos)
    RANGES.write_text(json.dumps({model: ranges}).replace("], ", "],\n") + "\n")


if __name__ == "__main__":
    main()
