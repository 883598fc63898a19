"""The matcher: SigLIP, CLIP and other transformers models that embed images and text in one space."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from visprog import BackendConfig, Image

from ..loading.options import Number, read_options
from ..loading.pretrained import array, load_model, load_processor, tensor, tensors
from ..onnx import Checkpoint
from ..onnx.siglip import SiglipGraph
from .pixels import model_input

_PURPOSE = "an image and text matcher"
_PIXELS_A_BATCH = 4 * 224**2  # about 800 tokens, whose activations still fit in a CPU's cache
_TEXTS_A_BATCH = 12


class TransformersMatcher:
    def __init__(self, config: BackendConfig) -> None:
        size = int(read_options(config, "matcher", size=Number(0, 32, 1024))["size"]) or None
        checkpoint = Checkpoint(config)
        self._processor = checkpoint.image_settings()
        # SigLIP was trained on lower case, and the tokenizer of SigLIP 2 does not see to that.
        self._lower = checkpoint.settings.get("model_type", "").startswith("siglip")
        self._towers = (
            SiglipGraph(checkpoint, size) if SiglipGraph.suits(checkpoint) else _Towers(config, size)
        )

    def embed_images(self, images: Sequence[Image]) -> list[np.ndarray]:
        side = self._towers.size

        def embed(batch: Sequence[Image]) -> np.ndarray:
            # Stretched, never cropped: a crop's edges are part of its object.
            return self._towers.images(np.stack([model_input(i, side, side, self._processor) for i in batch]))

        return _unit_vectors(embed, images, max(_PIXELS_A_BATCH // side**2, 1))

    def embed_texts(self, texts: Sequence[str]) -> list[np.ndarray]:
        texts = [text.lower() for text in texts] if self._lower else texts
        return _unit_vectors(self._towers.texts, texts, _TEXTS_A_BATCH)

    def logit_scale(self) -> float:
        return self._towers.logit_scale


def _unit_vectors(embed: Callable[[Any], np.ndarray], items: Sequence[Any], batch: int) -> list[np.ndarray]:
    vectors = (
        vector for start in range(0, len(items), batch) for vector in embed(items[start : start + batch])
    )
    return [vector / np.linalg.norm(vector) for vector in vectors]


class _Towers:
    """The model as transformers runs it."""

    def __init__(self, config: BackendConfig, size: int | None) -> None:
        self._model = load_model(config, "AutoModelForZeroShotImageClassification", _PURPOSE)
        self._tokenizer = load_processor(config, "AutoTokenizer", _PURPOSE)
        vision = self._model.config.vision_config
        self.size = max(size // vision.patch_size, 1) * vision.patch_size if size else vision.image_size
        self._resizing = {"interpolate_pos_encoding": True} if self.size != vision.image_size else {}
        self.logit_scale = math.exp(self._model.logit_scale.item())

    def images(self, pixels: np.ndarray) -> np.ndarray:
        return array(
            self._model.get_image_features(tensor(pixels, self._model), **self._resizing).pooler_output
        )

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        length = self._model.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            list(texts), padding="max_length", truncation=True, max_length=length, return_tensors="pt"
        )
        return array(self._model.get_text_features(**tensors(tokens, self._model)).pooler_output)
