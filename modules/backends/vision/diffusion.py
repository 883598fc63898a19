"""Inpainting with any diffusers pipeline that can inpaint."""

import numpy as np
import PIL.Image

from visprog import BackendConfig, BackendError, Image, Mask, require

from ..loading.devices import torch_device, torch_dtype
from ..loading.hub import fetch, weights_variant
from ..loading.options import Number, read_options
from ..loading.pretrained import loading
from .pixels import resized, scaled_size

_MULTIPLE = 8  # of the autoencoder's stride


class DiffusersInpainter:
    def __init__(self, config: BackendConfig) -> None:
        self._options = read_options(
            config,
            "inpainter",
            size=Number(512, 32, 2048),
            steps=Number(25, 1, 500),
            guidance=Number(7.5, 0, 50),
            seed=Number(0, 0, 2**32),
        )
        diffusers = require("diffusers", "inpaint", "Inpainting")
        diffusers.logging.set_verbosity_error()
        diffusers.logging.disable_progress_bar()
        folder = fetch(config.model)
        with loading(config, "an inpainter"):
            pipeline = diffusers.AutoPipelineForInpainting.from_pretrained(
                folder, torch_dtype=torch_dtype(config), variant=weights_variant(folder)
            )
        self._pipeline = pipeline.to(torch_device(config))

    def inpaint(self, image: Image, mask: Mask, prompt: str) -> np.ndarray:
        import torch

        zoom = self._options["size"] / max(image.width, image.height)
        width, height = (side * _MULTIPLE for side in scaled_size(image, zoom / _MULTIPLE))
        output = self._pipeline(
            prompt=prompt,
            image=resized(image, width, height),
            mask_image=PIL.Image.fromarray(mask.render(image.local(image.box)))
            .convert("L")
            .resize((width, height)),
            width=width,
            height=height,
            num_inference_steps=int(self._options["steps"]),
            guidance_scale=self._options["guidance"],
            generator=torch.Generator().manual_seed(int(self._options["seed"])),
        )
        if any(getattr(output, "nsfw_content_detected", None) or ()):  # the pipeline then gives plain black
            raise BackendError("The model's safety filter withheld the picture. Reword the prompt.")
        return np.asarray(output.images[0].convert("RGB").resize((image.width, image.height)))
