"""Boxes and masks from ultralytics, kept from reporting usage, installing or changing the process."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
import PIL.Image

from visprog import BackendConfig, BackendError, Box, Detections, Image, Mask, atomic_path, require

from ..loading.devices import torch_device
from ..loading.options import Number, Option, read_options
from ..loading.pretrained import array
from .pixels import bounded

_ENVIRONMENT = {
    "YOLO_OFFLINE": "1",  # no analytics and no update checks
    "YOLO_AUTOINSTALL": "0",
    "YOLO_VERBOSE": "0",  # it logs to standard output
}


class UltralyticsDetector:
    def __init__(self, config: BackendConfig, role: str = "detector", **more: Option) -> None:
        options = read_options(config, role, size=Number(640, 64, 2048), floor=Number(0.02, 0, 1), **more)
        self._options = options
        self._size = int(options["size"]) // 32 * 32
        device = torch_device(config)
        self._settings = {
            "imgsz": self._size,
            "conf": options["floor"],
            "device": device,
            "retina_masks": True,
        }
        if device != "cpu" and config.precision != "fp32":
            self._settings["quantize"] = 16
        self._folder = config.cache_dir / "ultralytics"
        with self._contained():
            library = require("ultralytics", "yolo", "The ultralytics detector")
            path = self._locate(config.model)
            try:
                # Its variable for this counts only if the user's own code has not imported it yet.
                with patch("ultralytics.nn.tasks.SAFE_LOAD", True):  # a .pt file's code is never run
                    self._model = library.YOLO(str(path))
                self._labels = tuple(self._model.names[index] for index in range(len(self._model.names)))
            except Exception as error:  # a foreign file can raise anything
                reason = " ".join(str(error).split())[:200]
                raise BackendError(
                    f"Cannot load {path} with ultralytics: {reason} Use a YOLO .pt file."
                ) from error
        if self._model.task not in ("detect", "segment", "pose"):
            raise BackendError(
                f"{config.model} is a '{self._model.task}' model. Use one that detects or segments."
            )

    def vocabulary(self) -> tuple[str, ...]:
        return self._labels

    def detect(self, images: Sequence[Image], phrases: tuple[str, ...] = ()) -> list[Detections]:
        return [self._detect(image) for image in images]

    def _detect(self, image: Image) -> Detections:
        picture = bounded(image, self._size, least=32)
        with self._contained():
            (result,) = self._model.predict(picture, save=False, verbose=False, **self._settings)
        frame = Box(0, 0, image.width, image.height)
        xyxy = (array(result.boxes.xyxyn) * np.array(frame[2:] * 2, np.float32)).clip(0, frame[2:] * 2)
        scores = np.zeros((len(xyxy), len(self._labels)), np.float32)  # it reports one class for each box
        scores[range(len(xyxy)), array(result.boxes.cls).astype(int)] = array(result.boxes.conf)
        keep = np.flatnonzero((xyxy[:, 2:] > xyxy[:, :2]).all(1))
        masks = None
        if result.masks is not None:
            masks = tuple(Mask.from_bitmap(array(result.masks.data[index]) > 0.5, frame) for index in keep)
        return Detections(xyxy[keep], scores[keep], self._labels, masks)

    def _locate(self, model: str) -> Path:
        """A user's own file, or an official model, which is downloaded to the cache folder once."""
        from ultralytics.utils import downloads

        own, name = Path(model).expanduser(), model.removesuffix(".pt") + ".pt"
        if own.is_file():
            return own.resolve()
        if name not in downloads.GITHUB_ASSETS_NAMES:
            raise BackendError(
                f"There is no file {model}, nor an official model of that name, such as yolo26n.pt."
            )
        path = self._folder / name
        if not path.is_file():
            print(f"Downloading {name} to {self._folder}", file=sys.stderr)
            with atomic_path(path) as draft, tempfile.TemporaryDirectory(dir=self._folder) as scratch:
                try:
                    shutil.move(downloads.attempt_download_asset(Path(scratch, name)), draft)
                except OSError as error:
                    raise BackendError(
                        f"Cannot download {name}. Check the network, or give the path of a .pt file."
                    ) from error
        return path

    @contextmanager
    def _contained(self) -> Iterator[None]:
        """Undo what ultralytics does to the whole process, on import and when it first predicts."""
        import torch

        with suppress(OSError):  # it then keeps its settings in a temporary folder
            self._folder.mkdir(parents=True, exist_ok=True)
        environment, threads = dict(os.environ), (torch.get_num_threads(), cv2.getNumThreads())
        owners: Any = (
            (PIL.Image, "open"),
            (torch, "save"),
            (cv2, "imread"),
            (cv2, "imwrite"),
            (cv2, "imshow"),
        )
        originals = [(owner, name, getattr(owner, name)) for owner, name in owners]
        os.environ.update(_ENVIRONMENT, YOLO_CONFIG_DIR=str(self._folder))
        try:
            with np.printoptions():
                yield
        finally:
            for owner, name, original in originals:
                setattr(owner, name, original)
            torch.set_num_threads(threads[0])
            cv2.setNumThreads(threads[1])
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ.update(environment)


class PromptedDetector(UltralyticsDetector):
    """YOLOE, which takes its phrases before it looks, and so gives no look to keep."""

    def __init__(self, config: BackendConfig) -> None:
        if not find_spec("clip"):
            raise BackendError(
                "YOLOE needs a text encoder. Run: pip install git+https://github.com/ultralytics/CLIP.git"
            )
        super().__init__(config, "open_detector", threshold=Number(0.25, 0.01, 0.99))
        if not hasattr(self._model, "set_classes"):
            raise BackendError(f"{config.model} takes no phrases. Use a model such as yoloe-26s-seg.pt.")

    def look(self, images: Sequence[Image], whole: bool = False) -> list[None]:
        return [None] * len(images)

    def detect(self, images: Sequence[Image], phrases: tuple[str, ...] = ()) -> list[Detections]:
        from ultralytics.utils import downloads

        fetch = downloads.attempt_download_asset  # which seeks the encoder's weights in the current folder
        with (
            self._contained(),
            patch.object(downloads, "attempt_download_asset", lambda name: fetch(self._folder / name)),
        ):
            self._model.set_classes(list(phrases))  # at no cost if they are the same as before
        self._labels = phrases
        return [replace(found, threshold=self._options["threshold"]) for found in super().detect(images)]
