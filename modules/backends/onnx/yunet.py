"""YuNet, from the weights that are compiled into libfacedetection. That library's own code is far slower."""

import ctypes
import tempfile
from pathlib import Path

import numpy as np

from visprog import suppress

from .builder import Graph
from .store import Session

_SAME_FACE_IOU = 0.45


class FaceNetwork:
    def __init__(self, library: Path, floor: float) -> None:
        self._floor = floor
        with tempfile.TemporaryDirectory() as folder:  # the graph is too small to be worth keeping
            with Path(folder, "weights.bin").open("wb") as weights:
                _build(graph := Graph(weights), ctypes.CDLL(str(library)))
            Path(folder, "graph.onnx").write_bytes(graph.serialize())
            self._session = Session(Path(folder))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """From RGB pixels to rows of x, y, width, height and score."""
        bgr, parts = pixels[None, ..., ::-1].transpose(0, 3, 1, 2).astype(np.float32, order="C"), []
        for (cells,) in self._session(pixels=bgr):
            y, x = np.nonzero(cells[4] >= self._floor)
            found, stride = cells[:, y, x].T, len(pixels) / cells.shape[1]
            centres, sides = (found[:, :2] + np.stack([x, y], 1)) * stride, np.exp(found[:, 2:4]) * stride
            parts.append(np.hstack([centres - sides / 2, sides, found[:, 4:]]))
        rows = np.concatenate(parts)
        xyxy = np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]])
        return np.asarray(rows[suppress(xyxy, rows[:, 4], _SAME_FACE_IOU)])


def _build(g: Graph, library: ctypes.CDLL) -> None:
    """From BGR pixels to three grids, each of x, y, log width, log height and score."""

    def read(name: str, *shape: int) -> np.ndarray:
        return np.array((ctypes.c_float * int(np.prod(shape))).in_dll(library, name)).reshape(shape)

    def unit(x: str, name: str, inputs: int = 64, outputs: int = 64, then: str = "Relu") -> str:
        """A convolution across channels, and then one within each."""
        across = read(f"{name}_pw_weight", outputs, inputs, 1, 1), read(f"{name}_pw_bias", outputs)
        within = read(f"{name}_dw_weight", 1, 3, 3, outputs).transpose(3, 0, 1, 2)
        x, bias = g.op("Conv", x, *across), read(f"{name}_dw_bias", outputs)
        return g.op(then, g.op("Conv", x, within, bias, group=outputs, pads=[1] * 4))

    def stage(x: str, number: int, inputs: int = 64, outputs: int = 64) -> str:
        name = f"backbone__model{number}"
        return unit(unit(x, f"{name}_dp1", inputs, inputs), f"{name}_dp2", inputs, outputs)

    def halved(x: str) -> str:
        return g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])

    stem = read("backbone__model0_pw_weight", 16, 32)[:, :27].reshape(16, 3, 3, 3).transpose(0, 3, 1, 2)
    pixels, bias = g.input("pixels", 4, channels=3), read("backbone__model0_pw_bias", 16)
    x = g.op("Relu", g.op("Conv", pixels, stem, bias, strides=[2, 2], pads=[1] * 4))
    x = stage(stage(halved(unit(x, "backbone__model0_dp", 16, 16)), 1, 16, 32), 2, 32)
    levels = [x := stage(halved(x), number) for number in (3, 4, 5)]
    maps: list[str] = []
    for level in (2, 1, 0):
        x = g.add(levels[level], g.op("Resize", x, "", [1.0, 1.0, 2.0, 2.0])) if maps else x
        x = unit(x, f"neck__lateral_convs__{level}")
        box = unit(x, f"bbox_head__multi_level_bbox__{level}", outputs=4, then="Identity")
        both = (unit(x, f"bbox_head__multi_level_{n}__{level}", 64, 1, "Sigmoid") for n in ("cls", "obj"))
        maps.append(g.op("Concat", box, g.op("Sqrt", g.op("Mul", *both)), axis=1))
    g.output(*maps)
