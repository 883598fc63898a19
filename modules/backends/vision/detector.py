"""The detector: any transformers model for object detection, closed-set or zero-shot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from visprog import BackendConfig, Detections, Detector, Image, InputError

from ..loading.options import Number, OneOf, read_options
from ..loading.pretrained import array, load_model, load_processor, tensors
from ..onnx import Checkpoint
from ..onnx.detr import DetrGraph
from ..onnx.resnet import known_ranges
from .pixels import bounded, model_input, resized, scaled_size

_ZERO_SHOT = ("owlvit", "owlv2", "grounding-dino", "mm-grounding-dino")
_PURPOSE = "an object detector"
_MAX_CANDIDATES = 300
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
    if checkpoint.settings.get("model_type") in _ZERO_SHOT:
        return ZeroShotDetector(config)
    return ClosedSetDetector(checkpoint)


def candidates(
    centred: np.ndarray, scores: np.ndarray, labels: tuple[str, ...], image: Image, floor: float
) -> Detections:
    """From centres and sizes relative to the image. Best first."""
    bounds = np.array([image.width, image.height] * 2, np.float32)
    corners = np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])
    xyxy = (corners * bounds).clip(0, bounds)
    best = scores.max(1, initial=0) * (xyxy[:, 2:] > xyxy[:, :2]).all(1)
    keep = np.argsort(-best, kind="stable")[: min(int((best > floor).sum()), _MAX_CANDIDATES)]
    return Detections(xyxy[keep], scores[keep], labels)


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


class ZeroShotDetector:
    """OWL-ViT, OWLv2 and Grounding DINO."""

    def __init__(self, config: BackendConfig) -> None:
        self._floor = read_options(config, "detector", floor=Number(0.02, 0, 1))["floor"]
        self._model = load_model(config, "AutoModelForZeroShotObjectDetection", _PURPOSE)
        self._processor = load_processor(config, "AutoProcessor", _PURPOSE)

    def vocabulary(self) -> None:
        return None

    def detect(self, images: Sequence[Image], phrases: tuple[str, ...] = ()) -> list[Detections]:
        phrases = phrases or ("object",)
        kind = self._model.config.model_type
        score = self._score_queries if kind.startswith("owl") else self._score_caption
        found = []
        for image in images:
            picture = bounded(image, 1333, least=64)
            scores, boxes = score(picture, [phrase.lower() for phrase in phrases])
            if kind == "owlv2":  # its boxes are relative to the picture padded to a square
                boxes = boxes * max(picture.size) / np.array(picture.size * 2, np.float32)
            found.append(candidates(boxes, scores, phrases, image, self._floor))
        return found

    def _score_queries(self, picture: Any, phrases: list[str]) -> tuple[np.ndarray, np.ndarray]:
        length = self._model.config.text_config.max_position_embeddings
        inputs = self._processor.image_processor(images=picture, return_tensors="pt")
        inputs |= self._processor.tokenizer(
            phrases, padding="max_length", truncation=True, max_length=length, return_tensors="pt"
        )
        output = self._model(**tensors(inputs, self._model))
        return array(output.logits[0].float().sigmoid()), array(output.pred_boxes[0])

    def _score_caption(self, picture: Any, phrases: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The phrases go in as a caption, "cat. dog.", and each one scores as its best token does."""
        import torch

        tokenizer, room = self._processor.tokenizer, self._model.config.max_text_len - 2
        # The tokens of each, with the phrase that they belong to.
        captions: list[list[tuple[int, int]]] = [[]]
        for index, phrase in enumerate(phrases):
            words = tokenizer.encode(phrase.replace(".", " "), add_special_tokens=False)[: room - 1]
            if len(captions[-1]) + len(words) >= room:
                captions.append([])
            captions[-1] += [*((token, index) for token in words), (tokenizer.convert_tokens_to_ids("."), -1)]
        pixels = self._processor.image_processor(images=picture, return_tensors="pt")
        scores, boxes = [], []
        for caption in captions:
            tokens = torch.tensor(
                [[tokenizer.cls_token_id, *(t for t, _ in caption), tokenizer.sep_token_id]]
            )
            inputs = {**pixels, "input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
            output = self._model(**tensors(inputs, self._model))
            by_token = array(output.logits[0, :, 1 : len(caption) + 1].float().sigmoid())
            owners = np.array([owner for _, owner in caption])
            scores.append(
                np.stack([by_token[:, owners == i].max(1, initial=0) for i in range(len(phrases))], 1)
            )
            boxes.append(array(output.pred_boxes[0]))
        return np.concatenate(scores), np.concatenate(boxes)
