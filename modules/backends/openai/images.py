"""Inpainting through the OpenAI images API, or a server that copies it."""

import base64

import numpy as np
import PIL.Image

from visprog import BackendConfig, BackendError, Image, InputError, Mask

from ..loading.options import read_options
from ..vision.pixels import resized, scaled_size
from .endpoint import IMAGE_MODEL, Endpoint

_SIDE = 1024  # a square of this size is the one shape that every model takes


class EndpointInpainter:
    def __init__(self, config: BackendConfig) -> None:
        read_options(config, "inpainter")
        self._endpoint = Endpoint(config, IMAGE_MODEL)

    def inpaint(self, image: Image, mask: Mask, prompt: str) -> np.ndarray:
        width, height = scaled_size(image, _SIDE / max(image.width, image.height))
        padding = (0, _SIDE - height), (0, _SIDE - width)
        pixels = np.pad(np.asarray(resized(image, width, height)), (*padding, (0, 0)), "edge")
        drawn = PIL.Image.fromarray(mask.render(image.local(image.box))).resize((width, height))
        hole = np.pad(np.asarray(drawn), padding)
        alpha = np.where(hole, 0, 255).astype(np.uint8)  # the API paints where the mask is transparent
        files = {
            "image": ("image.png", Image(pixels).encode(), "image/png"),
            "mask": ("mask.png", Image(np.zeros_like(pixels), alpha=alpha).encode(), "image/png"),
        }
        painted = self._edit(prompt, files).pil.resize((_SIDE, _SIDE))
        return np.asarray(painted.resize((image.width, image.height), box=(0, 0, width, height)))

    def _edit(self, prompt: str, files: dict[str, tuple[str, bytes, str]]) -> Image:
        endpoint, model = self._endpoint, self._endpoint.model

        def send(**extra: str) -> str | None:
            request: dict = {"model": model, "prompt": prompt, "size": f"{_SIDE}x{_SIDE}", **files, **extra}
            return next((item.b64_json for item in endpoint.client.images.edit(**request).data or ()), None)

        # Older models send a link unless asked for the bytes, and newer ones refuse to be asked.
        data = endpoint.call(send) or endpoint.call(lambda: send(response_format="b64_json"))
        try:
            return Image.open(base64.b64decode(data or ""))
        except (InputError, ValueError) as error:
            raise BackendError(
                f"{endpoint.address} sent no usable image. Check that the model can edit images."
            ) from error
