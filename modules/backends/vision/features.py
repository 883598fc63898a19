"""The back ends that give a grid over a picture: DINOv2's features, to teach concepts on, and depth."""

import itertools
import math
from collections.abc import Iterator, Sequence

import cachetools
import numpy as np

from visprog import BackendConfig, BackendError, Image

from ..loading.options import read_options
from ..loading.pretrained import array, load_model, load_processor, tensor, tensors
from ..onnx import Checkpoint
from ..onnx.dino import DinoGraph, layers_read
from .pixels import bounded, model_input

# Attention costs the square of the cells, so a longer side is read in tiles that see a little of each other.
_TILE, _MARGIN = 40, 3
_REMEMBERED = 4  # grids, since a program often looks for several things in one photo

_DEPTH = "a depth estimator"
_METRIC = ("depth_pro", "glpn", "zoedepth")  # these predict distance; the rest predict its inverse


class DinoFeatures:
    def __init__(self, config: BackendConfig) -> None:
        checkpoint = Checkpoint(config)
        if checkpoint.settings.get("model_type") != "dinov2":
            raise BackendError(
                f"{config.model} is no DINOv2 model. Choose one, such as facebook/dinov2-small."
            )
        self._processor, self._patch = checkpoint.image_settings(), checkpoint.settings["patch_size"]
        self._encode = DinoGraph(checkpoint) if DinoGraph.suits(checkpoint) else _Encoder(config)
        remembered = cachetools.cached(cachetools.LRUCache(_REMEMBERED), lambda image, n: (image.digest, n))
        self._remembered_grid = remembered(self._grid)

    def patches(self, images: Sequence[Image], cells: int) -> list[np.ndarray]:
        return [self._remembered_grid(image, cells) for image in images]

    def _grid(self, image: Image, cells: int) -> np.ndarray:
        longer = max(image.width, image.height)
        rows, columns = (max(round(cells * side / longer), 1) for side in (image.height, image.width))
        patch = self._patch
        pixels = model_input(image, columns * patch, rows * patch, self._processor)

        def tile(down: tuple[slice, slice], across: tuple[slice, slice]) -> np.ndarray:
            y, x = (slice(seen.start * patch, seen.stop * patch) for seen in (down[0], across[0]))
            return self._tile(pixels[:, y, x])[down[1], across[1]]

        return np.vstack([np.hstack([tile(y, x) for x in _spans(columns)]) for y in _spans(rows)])

    def _tile(self, pixels: np.ndarray) -> np.ndarray:
        states = self._encode(pixels)
        rows, columns = (side // self._patch for side in pixels.shape[1:])
        centred = (state - state.mean(1, keepdims=True) for state in states)
        unit = [state / (state.std(1, keepdims=True) + 1e-6) for state in centred]
        return np.hstack(unit).reshape(rows, columns, -1).astype(np.float16)


def _spans(cells: int) -> Iterator[tuple[slice, slice]]:
    """For each tile along an axis: the cells that it sees, and which of those are its own."""
    tiles = math.ceil(cells / _TILE)
    for start, stop in itertools.pairwise(round(n * cells / tiles) for n in range(tiles + 1)):
        first = max(start - _MARGIN, 0)
        yield slice(first, min(stop + _MARGIN, cells)), slice(start - first, stop - first)


class _Encoder:
    """The model as transformers runs it."""

    def __init__(self, config: BackendConfig) -> None:
        self._model = load_model(config, "AutoModel", "a feature extractor")

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        states = self._model(tensor(pixels[None], self._model), output_hidden_states=True).hidden_states
        return [array(states[n][0, 1:]) for n in layers_read(len(states) - 1)]


class TransformersDepth:
    def __init__(self, config: BackendConfig) -> None:
        read_options(config, "depth")
        self._model = load_model(config, "AutoModelForDepthEstimation", _DEPTH)
        self._processor = load_processor(config, "AutoImageProcessor", _DEPTH)
        settings = self._model.config
        self._metric = (
            settings.model_type in _METRIC or getattr(settings, "depth_estimation_type", "") == "metric"
        )

    def nearness(self, images: Sequence[Image]) -> list[np.ndarray]:
        return [self._nearness(image) for image in images]

    def _nearness(self, image: Image) -> np.ndarray:
        picture = bounded(image, 768, least=256)
        output = self._model(**tensors(self._processor(images=picture, return_tensors="pt"), self._model))
        # Only the processor knows what padding it added; ZoeDepth's needs the picture's size to remove it.
        sizes = "source_sizes" if self._model.config.model_type == "zoedepth" else "target_sizes"
        (result,) = self._processor.post_process_depth_estimation(output, **{sizes: [picture.size[::-1]]})
        depth = array(result["predicted_depth"])
        return 1 / depth.clip(1e-3) if self._metric else depth
