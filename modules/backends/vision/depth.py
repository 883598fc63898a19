"""Depth from any transformers depth-estimation model."""

from collections.abc import Sequence

import numpy as np

from visprog import BackendConfig, Image

from ..loading.options import read_options
from ..loading.pretrained import array, load_model, load_processor, tensors
from .pixels import bounded

_PURPOSE = "a depth estimator"
_METRIC = ("depth_pro", "glpn", "zoedepth")  # these predict distance; the rest predict its inverse


class TransformersDepth:
    def __init__(self, config: BackendConfig) -> None:
        read_options(config, "depth")
        self._model = load_model(config, "AutoModelForDepthEstimation", _PURPOSE)
        self._processor = load_processor(config, "AutoImageProcessor", _PURPOSE)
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
