"""Carries a track to the picture's edge by the object's own pixels.

A finder often misses a thing that is only partly in view, or takes it for something else. Its track then
starts or ends in mid-picture, and would miss a line that the thing did cross.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...values import Box, Object, Track, Video, united
from .linking import cut_off

_MOST_SAMPLES = 15
_SLOWEST = 0.05  # of its size, from one sample to the next
_ALIKE = 0.7  # the least correlation between its pixels in two samples
_PATCH = 32  # pixels across, at which they are compared
_SAME_OBJECT = 0.5  # an IoU

Path = dict[float, Box]


def to_the_edges(items: Sequence[Object], video: Video, times: Sequence[float]) -> list[Object]:
    """`times` are those of the samples."""
    samples, tracks = np.array(times), [item.track for item in items if item.kept and item.track]

    def followed(track: Track, end: int, inner: int, onward: np.ndarray) -> Path:
        box, samples_apart = track.boxes[end], np.ptp(samples.searchsorted(track.times[[end, inner]]))
        step = np.subtract(Box(*box).center, Box(*track.boxes[inner]).center) / max(samples_apart, 1)
        path = _path(video, Box(*box), step, onward[:_MOST_SAMPLES].tolist())
        others = (
            (t, each.box_at(t)) for t in path for each in tracks if each.times[0] <= t <= each.times[-1]
        )
        return {} if any(path[time].iou(other) > _SAME_OBJECT for time, other in others) else path

    def longer(item: Object) -> Object:
        if not (item.kept and (track := item.track) and len(track.times) > 2):
            return item
        before = followed(track, 0, 2, samples[samples <= track.times[0]][::-1])
        after = followed(track, -1, -3, samples[samples >= track.times[-1]])
        if not (path := before | after):
            return item
        sightings = dict(sorted((dict(zip(track.times.tolist(), track.boxes, strict=True)) | path).items()))
        all_times, added = np.array(list(sightings)), (len(before), len(after))
        clarity = np.pad(track.clarity, added, constant_values=track.clarity.min())
        spans = united([*track.spans, (all_times[0], all_times[-1] + 1e-3)])
        drift = np.pad(track.drift, (added, (0, 0)), mode="edge")
        return item.following(Track(all_times, np.array(list(sightings.values())), clarity, spans, drift))

    return list(map(longer, items))


def _path(video: Video, box: Box, step: np.ndarray, times: list[float]) -> Path:
    """From `box` at the first of `times`. Empty unless it keeps its course all the way to the edge."""
    import cv2

    path: Path = {}
    size, frame = np.sqrt(box.area), video.box
    zoom = _PATCH / max(size, 1)

    def pixels(time: float, part: Box) -> np.ndarray:
        view = video.frames(video.clip.number_at(time)).crop(part)
        return np.asarray(view.pil.resize((round(view.width * zoom) or 1, round(view.height * zoom) or 1)))

    for last, time in pairwise(times):
        if cut_off(np.array(box.shifted(*step)), frame).any():
            return path
        if np.hypot(*step) < _SLOWEST * size or not video.is_readable(video.clip.number_at(time)):
            return {}
        own = box.padded(size / 12, size / 12) & frame  # a plain thing is known by its outline
        around = (own | own.shifted(*step)).padded(size / 3, size / 3) & frame
        scores = cv2.matchTemplate(pixels(time, around), pixels(last, own), cv2.TM_CCOEFF_NORMED)
        _, likeness, _, corner = cv2.minMaxLoc(scores)
        moved = np.add(around[:2], np.divide(corner, zoom)) - own[:2]
        if likeness < _ALIKE or moved @ step < step @ step / 2:
            return {}
        box = path[time] = box.shifted(*moved)
        step = moved
    return path if len(times) < _MOST_SAMPLES else {}  # it got to an end of the video instead
