"""The geometry of what is drawn: masks as polygons, heat maps, zones, and a video's paths and timeline."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import PIL.Image

from ..trace import ObjectRecord, Trace
from ..trace.schema import CropRecord, HeatMap, MaskRecord
from ..values import Box, clock
from ..values.tracks import spans_text, within

T = TypeVar("T")

_LARGEST = 2048  # a trace's own masks are far smaller, so a larger one is damaged
_TOLERANCE = 0.7  # in the bitmap's pixels
_FAINT = 0.05  # a loss of probability below this is not stretched to look strong
_TICKS = (0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)  # seconds
_MOST_TICKS = 5
_ARROW = 0.018  # of the picture's longer side


@dataclass(frozen=True)
class Path:
    lines: list[str]  # the points of an SVG polyline for each span
    arrow: str  # and of a polygon at its end; empty if it stays where it is
    box: Box  # on the picture's own frame if it is in view then, or else a dot where it starts


@dataclass(frozen=True)
class Lane:
    bars: list[tuple[float, float]]  # the start and the length of each span, in percent
    when: str
    crops: list[CropRecord]


def outline(mask: MaskRecord) -> str | None:
    """SVG path data, which is smaller than a bitmap and stays sharp. None for an empty mask."""
    rings = polygons(bitmap_of(mask), mask, holes=True)
    return "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in ring) + "Z" for ring in rings) or None


def bitmap_of(mask: MaskRecord) -> np.ndarray:
    """Empty for a mask that cannot be read."""
    try:
        with PIL.Image.open(io.BytesIO(base64.b64decode(mask.png)), formats=["PNG"]) as picture:
            if max(picture.size) <= _LARGEST:
                return np.asarray(picture.convert("L")) > 127
    except Exception:  # Pillow reports damage with errors of many types
        pass
    return np.zeros((1, 1), bool)


def polygons(bitmap: np.ndarray, mask: MaskRecord, holes: bool) -> list[np.ndarray]:
    """The points of each edge of the mask's bitmap, in the picture's coordinates."""
    import cv2  # slow to import, and many runs have no mask

    corner, size = np.array(mask.box[:2]), np.subtract(mask.box[2:], mask.box[:2])
    # Contours pass through the centres of the edge pixels, so the last centre is put on the box's edge.
    scale = size / np.maximum(np.array(bitmap.shape[::-1]) - 1, 1)
    mode = cv2.RETR_LIST if holes else cv2.RETR_EXTERNAL
    contours, _ = cv2.findContours(bitmap.astype(np.uint8), mode, cv2.CHAIN_APPROX_SIMPLE)
    rings = (cv2.approxPolyDP(contour, _TOLERANCE, True)[:, 0] for contour in contours)
    return [corner + ring * scale for ring in rings if len(ring) > 2]


def heat_cells(heat: HeatMap) -> list[tuple[Box, float, float]]:
    """Each with its loss of probability, and its strength from 0 to 1."""
    view, cells = Box(*heat.image.box), []
    for row, losses in enumerate(heat.grid):
        for column, loss in enumerate(losses):
            width, height = view.width / len(losses), view.height / len(heat.grid)
            box = Box(0, 0, width, height).shifted(view.x0 + column * width, view.y0 + row * height)
            cells.append((box, loss))
    return with_strength(cells)


def with_strength(losses: Sequence[tuple[T, float]]) -> list[tuple[T, float, float]]:
    bounded = [(what, min(max(loss, 0.0), 1.0)) for what, loss in losses]
    peak = max([_FAINT, *(loss for _, loss in bounded)])
    return [(what, loss, loss / peak) for what, loss in bounded]


def path(trace: Trace, item: ObjectRecord) -> Path:
    picture, track = trace.pictures[item.picture], trace.tracks[item.id]
    times, boxes = np.array([time for time, _ in track.path]), np.array([box for _, box in track.path])
    size = _ARROW * max(Box(*picture.box).width, Box(*picture.box).height)

    def box_at(time: float) -> Box:
        return Box(*(float(np.interp(time, times, edge)) for edge in boxes.T))

    spans = [[start, *times[(start < times) & (times < end)], end] for start, end in item.spans]
    lines = [np.array([box_at(time).center for time in span]) for span in spans]
    tip, back = lines[-1][-1], lines[-1][::-1] - lines[-1][-1]
    far = back[np.hypot(*back.T) > 2 * size]
    arrow = ""
    if len(far):
        x, y = far[0] / math.hypot(*far[0]) * size
        arrow = _points(tip + np.array([(-x / 2, -y / 2), (x - y / 2, y + x / 2), (x + y / 2, y - x / 2)]))
    dot = Box(*lines[0][0], *lines[0][0]).padded(size / 3, size / 3)
    shown = picture.video and within(item.spans, picture.video.time)
    return Path([*map(_points, lines)], arrow, box_at(picture.video.time) if picture.video and shown else dot)


def zones(trace: Trace, slot: str) -> list[tuple[str, str, tuple[float, float]]]:
    """Each zone's name, the points of its polygon on an input, and a place for the name."""
    whole = next((Box(*i.box) for i in trace.inputs.values() if trace.pictures[i.picture].slot == slot), None)
    shapes = {
        name: np.reshape(points[: len(points) // 2 * 2], (-1, 2)) * (whole.width, whole.height)
        for name, points in trace.zones.items()
        if whole and len(points) >= 4
    }
    return [
        (name, _points(corners), tuple(0.8 * corners[0] + 0.2 * corners.mean(0)))
        for name, corners in shapes.items()
    ]


def lane(trace: Trace, item: ObjectRecord) -> Lane:
    length = _length(trace)
    bars = [(100 * start / length, max(100 * (end - start) / length, 0.4)) for start, end in item.spans]
    crops = [crop for crop in trace.tracks[item.id].crops if within(item.spans, crop.time + 1e-3)]
    return Lane(bars, spans_text(item.spans, 3), crops)


def ticks(trace: Trace) -> list[tuple[float, str]]:
    """Round times, each with its place in percent."""
    length = _length(trace)
    step = next((each for each in _TICKS if length / each <= _MOST_TICKS), length / _MOST_TICKS)
    return [(100 * time / length, clock(time)) for time in np.arange(0, 0.95 * length, step)]


def _length(trace: Trace) -> float:
    return next((picture.video.duration for picture in trace.pictures.values() if picture.video), 1.0)


def _points(points: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
