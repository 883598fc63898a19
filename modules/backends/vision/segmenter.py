"""The segmenter: SAM's masks for boxes, and for everything in an image."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import cachetools
import numpy as np
import PIL.Image

from visprog import BackendConfig, Box, Image, Mask, Region

from ...painting.shapes import without_holes
from ..loading.options import Number, read_options
from ..onnx import Checkpoint
from ..onnx.sam import PATCH, SamGraph
from .pixels import model_input, resized, scaled_size
from .proposals import find_masks
from .sam_models import MetaSam, TransformersSam

_NORMALIZATION = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_STRIDE = 4  # input pixels for each of a mask's
_MAX_BITMAP_SIDE = 1536
_PINHOLE = 0.01  # of the mask's area: SAM leaves specks in plain objects, and a ring's hole is larger
_CLOSE_UP_SIZE = 224  # one attention window


class Sam(Protocol):
    max_size: int

    def encode(self, pixels: np.ndarray) -> Any:
        """For 3 x height x width pixels, both multiples of `PATCH`."""

    def decode(self, encoding: Any, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Logits (prompts x masks x height/4 x width/4) and their predicted quality.

        A prompt is a point, which gives three masks from part to whole, or a box's corners, which give four.
        """


class _View(NamedTuple):
    """An encoded image, and the size that it was stretched to."""

    encoding: Any
    width: int
    height: int


def load_transformers(config: BackendConfig) -> "SamSegmenter":
    def network(config: BackendConfig) -> Sam:
        checkpoint = Checkpoint(config)
        return SamGraph(checkpoint) if SamGraph.suits(checkpoint) else TransformersSam(config)

    return SamSegmenter(config, network)


def load_segment_anything(config: BackendConfig) -> "SamSegmenter":
    return SamSegmenter(config, MetaSam)


class SamSegmenter:
    def __init__(self, config: BackendConfig, network: Callable[[BackendConfig], Sam]) -> None:
        self._options = read_options(
            config,
            "segmenter",
            size=Number(448, 128, 1024),
            close_up=Number(32, 0, 1024),
            points=Number(48, 2, 128),
            max_points=Number(128, 1, 16384),
            quality=Number(0.7, 0, 1),
            stability=Number(0.8, 0, 1),
        )
        self._network = network(config)
        recent = cachetools.cached(cachetools.LRUCache(8), key=lambda image: image.digest)
        self._view = recent(lambda image: self._encode(image, int(self._options["size"])))

    def segment(self, boxes: Sequence[Box], image: Image) -> list[Region | None]:
        return [self._segment(box & _frame(image), image) for box in boxes]

    def propose(self, images: Sequence[Image]) -> list[list[Region]]:
        return [self._propose(image) for image in images]

    def _encode(self, image: Image, size: int) -> _View:
        size = min(size, self._network.max_size)
        across, down = scaled_size(image, size // PATCH / max(image.width, image.height))
        pixels = model_input(image, across * PATCH, down * PATCH, _NORMALIZATION)
        return _View(self._network.encode(pixels), across * PATCH, down * PATCH)

    def _segment(self, box: Box, image: Image) -> Region | None:
        if not box.area:
            return None
        seen_side = max(box.width, box.height) * self._options["size"] / max(image.width, image.height)
        if seen_side < self._options["close_up"]:  # too few cells for a shape, so look at it alone
            reach = max(box.width, box.height, 8)
            part = image.crop(Box(*box.center, *box.center).padded(reach, reach).shifted(*image.offset))
            view, window = self._encode(part, _CLOSE_UP_SIZE), image.local(part.box)
        else:
            view, window = self._view(image), _frame(image)
        corners = (np.reshape(box, (1, 2, 2)) - window[:2]) * (
            view.width / window.width,
            view.height / window.height,
        )
        logits, quality = self._network.decode(view.encoding, corners.astype(np.float32))
        # Each reading of a box tends to drop a part that differs in colour, such as a handle or a shirt.
        return _region(logits[0].max(0), quality[0].max(), window, box.scaled(1.1).padded(1, 1))

    def _propose(self, image: Image) -> list[Region]:
        view, frame = self._view(image), _frame(image)
        found = find_masks(
            lambda cells: self._network.decode(
                view.encoding, (cells[:, None] * _STRIDE + 1.5).astype(np.float32)
            ),
            np.asarray(resized(image, view.width // _STRIDE, view.height // _STRIDE)),
            self._options,
        )
        scale = np.array([image.width / view.width, image.height / view.height] * 2) * _STRIDE
        regions = (_region(m.logits, m.quality, frame, Box(*m.box.padded(1, 1) * scale)) for m in found)
        return [region for region in regions if region]


def _frame(image: Image) -> Box:
    return Box(0, 0, image.width, image.height)


def _region(logits: np.ndarray, quality: float, window: Box, within: Box) -> Region | None:
    """The mask that `logits` draw over `window`, inside `within`. Enlarging the logits keeps edges smooth."""
    part = Box(*(within & window).pixels()) & window
    if not part.area:
        return None
    zoom = min(1, _MAX_BITMAP_SIDE / max(part.width, part.height))
    size = max(round(part.width * zoom), 1), max(round(part.height * zoom), 1)
    relative = np.array(part.shifted(-window.x0, -window.y0)) / ([window.width, window.height] * 2)
    source = tuple(relative * (logits.shape[::-1] * 2))
    enlarged = PIL.Image.fromarray(logits).resize(size, PIL.Image.Resampling.BILINEAR, source)
    mask = Mask.from_bitmap(np.asarray(enlarged) > 0, part)
    return Region(without_holes(mask, _PINHOLE), min(max(float(quality), 0.0), 1.0)) if mask else None
