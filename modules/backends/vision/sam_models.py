"""SAM in torch, from transformers or from Meta's segment-anything, run below its trained resolution."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from visprog import BackendConfig, BackendError, require

from ..loading.devices import torch_device, torch_dtype
from ..loading.pretrained import array, load_model, tensor
from ..onnx.sam import PATCH

_VARIANTS = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}  # by the encoder's width


class _TorchSam(ABC):
    """As in the graph, an image takes the top left corner of SAM's square, so each position table is cut."""

    def __init__(self, model: Any, encoder: Any, layers: Any) -> None:
        self._model, self._encoder = model, encoder
        self._table = encoder.pos_embed.data
        self.max_size = self._table.shape[1] * PATCH
        wide = [layer.attn for layer in layers if not layer.window_size]
        self._offsets = [(a, a.rel_pos_h.data, a.rel_pos_w.data) for a in wide]

    def encode(self, pixels: np.ndarray) -> Any:
        rows, columns = pixels.shape[1] // PATCH, pixels.shape[2] // PATCH
        self._encoder.pos_embed.data = self._table[:, :rows, :columns]
        for attention, down, across in self._offsets:
            middle = len(down) // 2
            attention.rel_pos_h.data = down[middle - rows + 1 : middle + rows]
            attention.rel_pos_w.data = across[middle - columns + 1 : middle + columns]
        return self._features(tensor(pixels[None], self._model))

    def decode(self, encoding: Any, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_box, (rows, columns) = points.shape[1] == 2, encoding.shape[2:]
        positions, sparse, dense = self._prompts(points, is_box)
        positions, dense = positions[..., :rows, :columns], dense[..., :rows, :columns]
        outputs = [
            self._model.mask_decoder(encoding, positions, sparse, dense, multimask_output=several)
            for several in ((False, True) if is_box else (True,))
        ]
        masks = [array(mask).reshape(len(points), -1, rows * 4, columns * 4) for mask, _ in outputs]
        qualities = [array(quality).reshape(len(points), -1) for _, quality in outputs]
        return np.concatenate(masks, 1), np.concatenate(qualities, 1)

    @abstractmethod
    def _features(self, pixels: Any) -> Any: ...

    @abstractmethod
    def _prompts(self, points: np.ndarray, is_box: bool) -> tuple[Any, Any, Any]:
        """The embeddings of the square's positions, of the prompts, and of having no earlier mask."""


class TransformersSam(_TorchSam):
    def __init__(self, config: BackendConfig) -> None:
        model = load_model(config, "SamModel", "SAM")
        super().__init__(model, model.vision_encoder, model.vision_encoder.layers)
        self._positions = model.get_image_wide_positional_embeddings()

    def _features(self, pixels: Any) -> Any:
        self._encoder.patch_embed.image_size = pixels.shape[2:]  # it refuses any other
        return self._encoder(pixels)[0]

    def _prompts(self, points: np.ndarray, is_box: bool) -> tuple[Any, Any, Any]:
        prompts = tensor(points[None], self._model).float()
        if is_box:
            return self._positions, *self._model.prompt_encoder(None, None, prompts.flatten(2), None)
        return self._positions, *self._model.prompt_encoder(
            prompts, prompts.new_ones(prompts.shape[:3]), None, None
        )


class MetaSam(_TorchSam):
    def __init__(self, config: BackendConfig) -> None:
        import torch

        library = require("segment_anything", "sam", "The segment-anything segmenter")
        path = Path(config.model).expanduser()
        if not path.is_file():
            raise BackendError(
                f"There is no SAM checkpoint at '{config.model}'. Download one from the segment-anything "
                "project, then use --model segmenter=segment-anything:FILE.pth"
            )
        try:
            weights = torch.load(path, map_location="cpu", weights_only=True)  # never runs the file's code
            model = library.sam_model_registry[_VARIANTS[weights["image_encoder.pos_embed"].shape[-1]]]()
            model.load_state_dict(weights)
        except Exception as error:  # unpickling a foreign file can raise anything
            raise BackendError(
                f"{path} is not a SAM model ({type(error).__name__}). Use a .pth file of ViT-B, L or H."
            ) from error
        # Its prompt encoder always computes in fp32, so only the image encoder can be halved.
        model.to(torch_device(config)).eval().requires_grad_(False).image_encoder.to(torch_dtype(config))
        super().__init__(model, model.image_encoder, model.image_encoder.blocks)
        self._positions = model.prompt_encoder.get_dense_pe()

    def _features(self, pixels: Any) -> Any:
        return self._encoder(pixels).float()

    def _prompts(self, points: np.ndarray, is_box: bool) -> tuple[Any, Any, Any]:
        encoder = self._model.prompt_encoder
        prompts = tensor(points, encoder)
        if is_box:
            return self._positions, *encoder(None, prompts.flatten(1), None)
        return self._positions, *encoder((prompts, prompts.new_ones(prompts.shape[:2])), None, None)
