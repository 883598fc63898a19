"""Images as the arrays that models take, and the boxes that they give in pixels."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import PIL.Image

from visprog import Detections, Image

_MOST_CANDIDATES = 300
_NEGLIGIBLE = 0.003


def resized(
    image: Image, width: int, height: int, resample: int = PIL.Image.Resampling.BICUBIC
) -> PIL.Image.Image:
    """`image` stretched to a size. A huge photo is thinned first, each axis alone, so it is never copied."""
    down, across = max(1, image.height // (height * 3)), max(1, image.width // (width * 3))
    return PIL.Image.fromarray(image.array[::down, ::across]).resize((width, height), resample)


def scaled_size(image: Image, scale: float, least: int = 1) -> tuple[int, int]:
    return max(round(image.width * scale), least), max(round(image.height * scale), least)


def bounded(image: Image, longest: int, least: int) -> PIL.Image.Image:
    """`image` with no side over `longest`, nor so short that it would vanish in a model's own resizing."""
    sides = image.width, image.height
    scale = min(longest / max(sides), max(1, least / min(sides)))
    return resized(image, *scaled_size(image, scale, min(least, longest)))


def model_input(image: Image, width: int, height: int, processor: Mapping[str, Any]) -> np.ndarray:
    """3 x height x width floats, resized and normalised as the `processor` settings of a model say."""
    picture = resized(image, width, height, processor.get("resample", PIL.Image.Resampling.BILINEAR))
    mean, deviation = (
        np.array(processor[key], np.float32).reshape(-1, 1, 1) for key in ("image_mean", "image_std")
    )
    return (np.asarray(picture).transpose(2, 0, 1).astype(np.float32, order="C") / 255 - mean) / deviation


def patches(pixels: np.ndarray, side: int) -> np.ndarray:
    """A batch of images as rows of flattened square patches."""
    batch, channels, height, width = pixels.shape
    grid = pixels.reshape(batch, channels, height // side, side, width // side, side)
    return grid.transpose(0, 2, 4, 1, 3, 5).reshape(batch, -1, channels * side * side)


def resize_positions(table: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The position embeddings of a square of patches, a row each, interpolated to a grid as torch would."""
    side = math.isqrt(len(table))
    if side == rows == columns:
        return table
    import cv2

    square = table.reshape(side, side, -1)
    parts = [
        square[..., start : start + 64] for start in range(0, square.shape[2], 64)
    ]  # OpenCV limits channels
    grid = np.dstack([cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC) for part in parts])
    return grid.reshape(rows * columns, -1)


def corners(centred: np.ndarray, image: Image) -> np.ndarray:
    """Boxes in pixels, from centres and sizes relative to the image. Rounded, they store in less space."""
    bounds = np.array([image.width, image.height] * 2, np.float32)
    relative = np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])
    return (np.round(relative.clip(0, 1) * bounds * 8) / 8).astype(np.float32)


def candidates(
    centred: np.ndarray, scores: np.ndarray, labels: tuple[str, ...], image: Image, floor: float
) -> Detections:
    """A detector's boxes that score above `floor`, best first."""
    xyxy = corners(centred, image)
    best = scores.max(1, initial=0) * (xyxy[:, 2:] > xyxy[:, :2]).all(1)
    keep = np.argsort(-best, kind="stable")[: min(int((best > floor).sum()), _MOST_CANDIDATES)]
    rounded = np.where(scores > min(floor, _NEGLIGIBLE), scores, 0)[keep].astype(np.float16)
    return Detections(xyxy[keep], rounded.astype(np.float32), labels)
