"""Boxes and masks, in pixels, with the origin at the top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import PIL.Image


class Box(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def width(self) -> float:
        return max(self.x1 - self.x0, 0.0)

    @property
    def height(self) -> float:
        return max(self.y1 - self.y0, 0.0)

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def center(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    def __and__(self, other: "BoxLike") -> "Box":
        """The part that both cover; it has no area when they are apart."""
        other = Box(*other)
        x0, y0 = max(self.x0, other.x0), max(self.y0, other.y0)
        return Box(x0, y0, max(x0, min(self.x1, other.x1)), max(y0, min(self.y1, other.y1)))

    def __or__(self, other: "BoxLike") -> "Box":
        """The smallest box around both."""
        other = Box(*other)
        return Box(
            min(self.x0, other.x0), min(self.y0, other.y0), max(self.x1, other.x1), max(self.y1, other.y1)
        )

    def iou(self, other: "BoxLike") -> float:
        shared = (self & other).area
        return shared / (self.area + Box(*other).area - shared) if shared else 0.0

    def share_inside(self, other: "BoxLike") -> float:
        """The share of this box that lies in `other`."""
        return (self & other).area / self.area if self.area else 0.0

    def gap(self, other: "BoxLike") -> float:
        """The distance between the nearest edges; 0 when the boxes touch."""
        other = Box(*other)
        return math.hypot(
            max(other.x0 - self.x1, self.x0 - other.x1, 0), max(other.y0 - self.y1, self.y0 - other.y1, 0)
        )

    def scaled(self, factor: float) -> "Box":
        """Grown or shrunk about its centre."""
        return self.padded(self.width * (factor - 1) / 2, self.height * (factor - 1) / 2)

    def padded(self, dx: float, dy: float) -> "Box":
        return Box(self.x0 - dx, self.y0 - dy, self.x1 + dx, self.y1 + dy)

    def shifted(self, dx: float, dy: float) -> "Box":
        return Box(self.x0 + dx, self.y0 + dy, self.x1 + dx, self.y1 + dy)

    def pixels(self) -> tuple[int, int, int, int]:
        """Whole-pixel edges, at least one pixel apart."""
        x0, y0 = round(self.x0), round(self.y0)
        return x0, y0, max(round(self.x1), x0 + 1), max(round(self.y1), y0 + 1)


BoxLike = Sequence[float]  # a Box, or its four numbers


def overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of boxes from two tables: their IoU, and the share of the first within the second."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    own, other = ((box[..., 2:] - box[..., :2]).clip(0).prod(-1) for box in (a, b))
    return shared / np.maximum(own + other - shared, 1e-9), shared / np.maximum(own, 1e-9)


def suppress(xyxy: np.ndarray, scores: np.ndarray, iou: float) -> np.ndarray:
    """The positions of the boxes that overlap no better one by more than `iou`, best first."""
    left, kept = np.argsort(-np.asarray(scores), kind="stable"), []
    while len(left):
        kept.append(left[0])
        left = left[1:][overlaps(xyxy[left[0]], xyxy[left[1:]])[0][0] <= iou]
    return np.array(kept, int)


@dataclass(frozen=True, eq=False)
class Mask:
    """A boolean bitmap stretched over a box, so its size does not grow with the photo's."""

    box: Box
    bitmap: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "box", Box(*self.box))

    @classmethod
    def from_bitmap(cls, bitmap: np.ndarray, over: BoxLike) -> "Mask | None":
        """Trim a bitmap that covers `over` to its set pixels. None when there are none."""
        rows, columns = np.flatnonzero(bitmap.any(1)), np.flatnonzero(bitmap.any(0))
        if not len(rows):
            return None
        x0, y0, x1, y1 = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
        over = Box(*over)
        sx, sy = over.width / bitmap.shape[1], over.height / bitmap.shape[0]
        box = Box(x0 * sx, y0 * sy, x1 * sx, y1 * sy).shifted(over.x0, over.y0)
        return cls(box, bitmap[y0:y1, x0:x1].astype(bool))

    @property
    def area(self) -> float:
        return float(self.bitmap.mean()) * self.box.area

    def shifted(self, dx: float, dy: float) -> "Mask":
        return Mask(self.box.shifted(dx, dy), self.bitmap)

    def render(self, window: BoxLike) -> np.ndarray:
        """The mask as a boolean array with one entry for each pixel of `window`."""
        wx0, wy0, wx1, wy1 = Box(*window).pixels()
        x0, y0, x1, y1 = self.box.pixels()
        canvas = PIL.Image.new("L", (wx1 - wx0, wy1 - wy0))
        shown = Box(x0, y0, x1, y1) & Box(wx0, wy0, wx1, wy1)
        if shown.area:  # only this part is stretched, so a strip of a huge mask costs little
            source = (
                np.array(shown.shifted(-x0, -y0)) * (self.bitmap.shape[::-1] * 2) / ([x1 - x0, y1 - y0] * 2)
            )
            stretched = PIL.Image.fromarray(self.bitmap.astype(np.uint8) * 255).resize(
                (int(shown.width), int(shown.height)), PIL.Image.Resampling.BILINEAR, tuple(source)
            )
            canvas.paste(stretched, (int(shown.x0) - wx0, int(shown.y0) - wy0))
        return np.asarray(canvas) > 127
