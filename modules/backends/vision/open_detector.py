"""Detectors that take any phrase: OWL-ViT and OWLv2, which give looks, and Grounding DINO, which does not."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from visprog import BackendConfig, Detections, Image, InputError, Look, sigmoid, suppress

from ..loading.conversions import kept
from ..loading.options import Number, read_options
from ..loading.pretrained import array, load_model, load_processor, tensor, tensors
from ..onnx import Checkpoint
from ..onnx.owl import OwlGraph
from .pixels import bounded, candidates, corners, model_input

# The score that counts as even odds, by the type of model.
THRESHOLDS = {"owlvit": 0.1, "owlv2": 0.2, "grounding-dino": 0.3, "mm-grounding-dino": 0.3}

_PURPOSE = "a detector that takes any phrase"
_CAPTIONS = ("a photo of a {}.", "{}", "a photo of the small {}.")
_TEXTS_A_BATCH = 48
# A look keeps its likeliest boxes, about 45 KB of them, and more only where a crowd needs them.
_SAME_IOU, _USUAL_BOXES, _CROWD_SALIENCE = 0.8, 136, -3.0


def load(config: BackendConfig, role: str = "open_detector") -> "Owl | GroundingDino":
    checkpoint = Checkpoint(config)
    if (kind := checkpoint.settings.get("model_type")) not in THRESHOLDS:
        raise InputError(f"{config.model} does not take any phrase. Choose OWL-ViT, OWLv2 or Grounding DINO.")
    options = read_options(
        config, role, threshold=Number(THRESHOLDS[kind], 0.001, 0.999), floor=Number(0.02, 0, 1)
    )
    return Owl(checkpoint, **options) if kind.startswith("owl") else GroundingDino(config, **options)


class Owl:
    def __init__(self, checkpoint: Checkpoint, threshold: float, floor: float) -> None:
        self._checkpoint, self._threshold, self._floor = checkpoint, threshold, floor
        self._towers = OwlGraph(checkpoint) if OwlGraph.suits(checkpoint) else _OwlTowers(checkpoint.config)
        self._settings = checkpoint.image_settings()

    def vocabulary(self) -> None:
        return None

    def look(self, images: Sequence[Image], whole: bool = False) -> list[Look | None]:
        return [self._look(image, whole) for image in images]

    def embed_phrases(self, phrases: Sequence[str]) -> list[np.ndarray]:
        texts = [caption.replace("{}", phrase) for phrase in phrases for caption in _CAPTIONS]
        batches = (texts[n : n + _TEXTS_A_BATCH] for n in range(0, len(texts), _TEXTS_A_BATCH))
        vectors = _unit(np.concatenate([self._towers.texts(batch) for batch in batches]))
        return list(_unit(vectors.reshape(len(phrases), len(_CAPTIONS), -1).mean(1)))

    def detect(self, images: Sequence[Image], phrases: tuple[str, ...] = ()) -> list[Detections]:
        phrases, found = phrases or ("object",), []
        vectors = np.array(self.embed_phrases(phrases))
        for image in images:
            boxes, embeddings, shift, scale = self._encode(image)
            scores = sigmoid((embeddings @ vectors.T + shift) * scale)
            own = candidates(boxes, scores, phrases, image, self._floor)
            found.append(replace(own, threshold=self._threshold))
        return found

    def _look(self, image: Image, whole: bool) -> Look:
        boxes, embeddings, shift, scale = self._encode(image)
        names, vectors = self._everyday
        logits = (embeddings @ vectors.T + shift) * scale
        xyxy, salience = corners(boxes, image), logits.max(1)
        keep = np.flatnonzero((xyxy[:, 2:] > xyxy[:, :2]).all(1))
        if not whole:
            keep = keep[suppress(xyxy[keep], salience[keep], _SAME_IOU)]
            keep = keep[: max(_USUAL_BOXES, np.count_nonzero(salience[keep] > _CROWD_SALIENCE))]
        levels, called = np.rint(embeddings[keep] * 127).astype(np.int8), logits[keep].argmax(1)
        named = tuple(names[n] for n in called)
        return Look(
            xyxy[keep], levels, shift[keep, 0], scale[keep, 0], named, salience[keep], self._threshold
        )

    def _encode(self, image: Image) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        stretch: np.ndarray = np.ones(4, np.float32)
        if self._settings.get("do_pad"):  # OWLv2 sees the picture in the top left of a grey square
            picture = bounded(image, self._towers.size, least=1)
            square = PIL.Image.new("RGB", (max(picture.size),) * 2, "gray")
            square.paste(picture)
            image, stretch = Image(np.asarray(square)), stretch * square.width / (picture.size * 2)
        pixels = model_input(image, self._towers.size, self._towers.size, self._settings)
        boxes, embeddings, shift, scale = self._towers.image(pixels)
        return boxes * stretch, _unit(embeddings), shift, scale

    @cached_property
    def _everyday(self) -> tuple[list[str], np.ndarray]:
        """The names, with "" for a part's, and their vectors. Those are slow to make, so they are kept."""
        text = Path(__file__).with_name("everyday.txt").read_text("utf-8")
        things, parts = (
            [name.strip() for line in section.splitlines()[1:] for name in line.split(",")]
            for section in text.split("#")[1:]
        )
        config = self._checkpoint.config
        state = repr((text, _CAPTIONS, self._checkpoint.fingerprint, type(self._towers).__name__))
        folder = config.cache_dir / "graphs" / f"names-{hashlib.sha256(state.encode()).hexdigest()[:12]}"

        def write(draft: Path) -> None:
            np.save(draft / "names.npy", self.embed_phrases(things + parts))

        with kept(folder, f"{config.model} (everyday names)", write) as ready:
            return things + [""] * len(parts), np.load(ready / "names.npy")


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)


class _OwlTowers:
    """The model as transformers runs it."""

    def __init__(self, config: BackendConfig) -> None:
        self._model = load_model(config, "AutoModelForZeroShotObjectDetection", _PURPOSE)
        self._tokenizer = load_processor(config, "AutoTokenizer", _PURPOSE)
        self.size = self._model.config.vision_config.image_size

    def image(self, pixels: np.ndarray) -> list[np.ndarray]:
        model, head = self._model, self._model.class_head
        grid = model.image_embedder(tensor(pixels[None], model))[0]
        x = grid.flatten(1, 2)
        parts = model.box_predictor(x, grid), head.dense0(x), head.logit_shift(x), head.logit_scale(x)
        return [array(part[0]) for part in (*parts[:3], head.elu(parts[3]) + 1)]

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        length = self._model.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            list(texts), padding="max_length", truncation=True, max_length=length, return_tensors="pt"
        )
        inner = getattr(self._model, self._model.config.model_type)
        return array(inner.get_text_features(**tensors(tokens, self._model)).pooler_output)


class GroundingDino:
    def __init__(self, config: BackendConfig, threshold: float, floor: float) -> None:
        self._threshold, self._floor = threshold, floor
        self._model = load_model(config, "AutoModelForZeroShotObjectDetection", _PURPOSE)
        self._processor = load_processor(config, "AutoProcessor", _PURPOSE)

    def vocabulary(self) -> None:
        return None

    def look(self, images: Sequence[Image], whole: bool = False) -> list[Look | None]:
        return [None] * len(images)

    def detect(self, images: Sequence[Image], phrases: tuple[str, ...] = ()) -> list[Detections]:
        phrases, found = phrases or ("object",), []
        for image in images:
            scores, boxes = self._score(bounded(image, 1333, least=64), [each.lower() for each in phrases])
            own = candidates(boxes, scores, phrases, image, self._floor)
            found.append(replace(own, threshold=self._threshold))
        return found

    def _score(self, picture: Any, phrases: list[str]) -> tuple[np.ndarray, np.ndarray]:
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
