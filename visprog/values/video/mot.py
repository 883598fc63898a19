"""Tracks in the text format of MOTChallenge."""

from collections.abc import Iterable

import numpy as np

from ..objects import Object
from .footage import Video


def mot_text(items: Iterable[Object], video: Video) -> str:
    """Lines of frame (from 1), id, x, y, width, height, score and three unused -1s, in order of frame."""
    tracked = sorted(((item.track, item) for item in items if item.track), key=lambda pair: pair[0].spans)
    numbers = [item.number for _, item in tracked]
    if 0 in numbers or len(set(numbers)) < len(numbers):  # drawn, or from several searches
        numbers = list(range(1, len(tracked) + 1))
    rows = []
    for number, (track, item) in zip(numbers, tracked, strict=True):
        frames = np.concatenate([np.arange(*np.searchsorted(video.times, span)) for span in track.spans])
        for frame, (x0, y0, x1, y1) in zip(frames.tolist(), track.boxes_at(video.times[frames]), strict=True):
            box = f"{x0:.1f},{y0:.1f},{x1 - x0:.1f},{y1 - y0:.1f}"
            rows.append((frame, number, f"{frame + 1},{number},{box},{item.score:.3f},-1,-1,-1\n"))
    return "".join(line for _, _, line in sorted(rows))
