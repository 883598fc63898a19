"""What a report draws of a video's objects: each one's path, and a timeline with its crops."""

import math
from dataclasses import dataclass

import numpy as np

from ..trace import ObjectRecord, Trace
from ..trace.schema import CropRecord
from ..values import Box, clock
from ..values.tracks import spans_text, within

_TICKS = (0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)  # seconds
_MOST_TICKS = 6
_ARROW = 0.018  # of the picture's longer side


@dataclass(frozen=True)
class Path:
    lines: list[str]  # the points of an SVG polyline for each span
    arrow: str  # and of a polygon at its end; empty if it stays where it is
    box: Box  # on the picture's own frame if it is in view then, or else a dot where it starts


@dataclass(frozen=True)
class Row:
    bars: list[tuple[float, float]]  # the start and the length of each span, in percent
    when: str
    crops: list[CropRecord]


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


def row(trace: Trace, item: ObjectRecord) -> Row:
    length = _length(trace)
    bars = [(100 * start / length, max(100 * (end - start) / length, 0.4)) for start, end in item.spans]
    crops = [crop for crop in trace.tracks[item.id].crops if within(item.spans, crop.time + 1e-3)]
    return Row(bars, spans_text(item.spans, 3), crops)


def ticks(trace: Trace) -> list[tuple[float, str]]:
    """Round times, each with its place in percent."""
    length = _length(trace)
    step = next((each for each in _TICKS if length / each <= _MOST_TICKS), length / _MOST_TICKS)
    return [(100 * time / length, clock(time)) for time in np.arange(0, 0.95 * length, step)]


def _length(trace: Trace) -> float:
    return next((picture.video.duration for picture in trace.pictures.values() if picture.video), 1.0)


def _points(points: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
