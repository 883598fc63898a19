"""The detector: any transformers model for object detection, usually one with a closed set of classes."""

from collections.abc import Sequence

import numpy as np

from visprog import BackendConfig, Detections, Detector, Image, InputError

from ..loading.options import Number, OneOf, read_options
from ..loading.pretrained import array, load_model, load_processor, tensors
from ..onnx import Checkpoint
from ..onnx.detr import DetrGraph
from ..onnx.resnet import known_ranges
from . import open_detector
from .pixels import candidates, model_input, resized, scaled_size

_PURPOSE = "an object detector"
# COCO numbers these classes (hat, door, plate, ...) but has no box of them, so no model learnt them.
_COCO_UNLABELLED = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83, 91)
# Some detectors that were trained on COCO name its classes as Pascal VOC and Darknet do.
_USUAL_NAMES = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}
_LONGEST = 1333 / 800  # DETR's limit on the longer side, relative to the shorter


def load(config: BackendConfig) -> Detector:
    checkpoint = Checkpoint(config)
    if checkpoint.settings.get("model_type") in open_detector.THRESHOLDS:
        return open_detector.load(config, "detector")
    return ClosedSetDetector(checkpoint)


def _trained_classes(names: dict[int, str]) -> dict[int, str]:
    on_coco = names.get(1) == "person" and names.get(90) == "toothbrush" and len(names) <= 92
    unused = _COCO_UNLABELLED if on_coco else ()
    usual = _USUAL_NAMES if "tvmonitor" in names.values() else {}
    kept = (index for index in sorted(names) if names[index] != "N/A" and index not in unused)
    return {index: usual.get(names[index], names[index]) for index in kept}


class ClosedSetDetector:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.config
        bits = OneOf(8, (32,)) if config.model in known_ranges() else OneOf(32, (8,))
        options = read_options(
            config, "detector", size=Number(0, 64, 2048), floor=Number(0.02, 0, 1), bits=bits
        )
        if options["bits"] == 8 and config.model not in known_ranges():
            raise InputError(f"detector.bits=8 is only for {', '.join(known_ranges())}. Leave it out.")
        self._size, self._floor = int(options["size"]), options["floor"]
        self._settings = checkpoint.image_settings()
        self._graph = DetrGraph(checkpoint, options["bits"]) if DetrGraph.suits(checkpoint) else None
        if self._graph:
            names = checkpoint.settings["id2label"]
        else:
            self._model = load_model(config, "AutoModelForObjectDetection", _PURPOSE)
            self._processor = load_processor(config, "AutoImageProcessor", _PURPOSE)
            names = self._model.config.id2label
        self._class_count = len(names)
        self._classes = _trained_classes({int(index): name for index, name in names.items()})

    def vocabulary(self) -> tuple[str, ...]:
        return tuple(self._classes.values())

    def detect(self, images: Sequence[Image], phrases: tuple[str, ...] = ()) -> list[Detections]:
        found = []
        for image in images:
            if self._graph:
                scores, boxes = self._graph(model_input(image, *self._input_size(image), self._settings))
            else:
                scores, boxes = self._run_model(image)
            found.append(
                candidates(boxes, scores[:, list(self._classes)], self.vocabulary(), image, self._floor)
            )
        return found

    def _input_size(self, image: Image) -> tuple[int, int]:
        trained = self._settings.get("size")
        trained = trained if isinstance(trained, dict) else {"shortest_edge": trained}
        if trained.get("max_height"):  # trained on images that were fitted into a frame
            frame = self._size or trained["max_width"], self._size or trained["max_height"]
            width, height = scaled_size(image, min(frame[0] / image.width, frame[1] / image.height) / 32, 2)
            return min(width, frame[0] // 32) * 32, min(height, frame[1] // 32) * 32  # whole feature cells
        if trained.get("height"):  # trained on stretched images
            side = self._size // 32 * 32
            return side or trained["width"], side or trained["height"]
        shorter = self._size or trained.get("shortest_edge") or 800
        sides = image.width, image.height
        return scaled_size(image, min(shorter / min(sides), shorter * _LONGEST / max(sides)), least=64)

    def _run_model(self, image: Image) -> tuple[np.ndarray, np.ndarray]:
        picture = resized(image, *self._input_size(image), self._settings.get("resample", 2))
        padded = bool(self._settings.get("do_pad") and self._settings.get("pad_size") and not self._size)
        inputs = self._processor(images=picture, do_resize=False, do_pad=padded, return_tensors="pt")
        height, width = inputs["pixel_values"].shape[-2:]
        output = self._model(**tensors(inputs, self._model))
        logits = output.logits[0].float()
        # DETR has a class for "nothing" and a softmax; its successors score each class alone.
        scores = logits.softmax(-1)
        if logits.shape[-1] <= self._class_count:
            # Modules add a box's scores up, so its best one is shared out among the classes by their odds.
            scores = scores * logits.sigmoid().amax(-1, keepdim=True)
        # The boxes are relative to the picture with its padding.
        stretch = np.array([width / picture.width, height / picture.height] * 2, np.float32)
        return array(scores), array(output.pred_boxes[0]) * stretch
