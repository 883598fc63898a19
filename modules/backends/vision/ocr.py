"""Text from RapidOCR, whose package holds its models."""

from collections.abc import Sequence

import numpy as np
from rapidocr import RapidOCR

from visprog import BackendConfig, Box, Image, InputError, Reading

from ..loading.devices import thread_count
from ..loading.options import Number, read_options
from .pixels import bounded

_LEAST_SIDE = 32


class RapidReader:
    def __init__(self, config: BackendConfig) -> None:
        if config.model:
            raise InputError(f"RapidOCR has its models built in, so it cannot load {config.model}.")
        self._size = int(read_options(config, "ocr", size=Number(1600, 64, 8192))["size"])
        self._engine = RapidOCR(
            params={
                "Global.log_level": "critical",
                "EngineConfig.onnxruntime.intra_op_num_threads": thread_count() or -1,
                "Global.max_side_len": self._size,
                # By default the shorter side is enlarged to 736, which makes a thin crop enormous.
                "Det.limit_type": "min",
                "Det.limit_side_len": _LEAST_SIDE,
            }
        )

    def read(self, images: Sequence[Image]) -> list[list[Reading]]:
        return [self._read(image) for image in images]

    def _read(self, image: Image) -> list[Reading]:
        picture = bounded(image, self._size, least=_LEAST_SIDE)
        if max(picture.size) < 320:  # a small crop's letters are too small to be found
            picture = picture.resize((picture.width * 2, picture.height * 2))
        result = self._engine(np.ascontiguousarray(np.asarray(picture)[..., ::-1]))
        if not getattr(result, "txts", None):
            return []
        corners = np.asarray(result.boxes) * (image.width / picture.width, image.height / picture.height)
        return [
            Reading(text.strip(), Box(*points.min(0).tolist(), *points.max(0).tolist()), float(score))
            for text, points, score in zip(result.txts, corners, result.scores, strict=True)
            if text.strip()
        ]
