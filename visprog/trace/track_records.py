"""Tracks inside a trace: an outline of each path, and a strip of crops."""

import threading
from collections.abc import Iterable

import numpy as np
from cachetools import LRUCache, cached

from ..values import Object
from .pictures import data_uri
from .schema import CropRecord, TrackRecord

_PATH_POINTS = 48
_STRIPS, _CROPS, _CROP_SIZE = 60, 5, 96


def record_tracks(items: Iterable[Object], strips: bool) -> dict[str, TrackRecord]:
    """Kept objects get a strip before rejected ones do, and those get a single crop."""
    records, wanted = {}, []
    for rank, item in enumerate(sorted(items, key=lambda item: not item.kept)):
        assert item.track
        times, boxes = item.track.times.round(3).tolist(), item.track.boxes.round(1).tolist()
        points = np.unique(np.linspace(0, len(times) - 1, _PATH_POINTS).round().astype(int))
        records[item.id] = TrackRecord(number=item.number, path=[(times[n], boxes[n]) for n in points])
        if strips and rank < _STRIPS:
            wanted += [(time, item) for time in item.track.views(_CROPS if item.kept else 1)]
    for time, item in sorted(wanted, key=lambda pair: pair[0]):  # a video is quickest to read in order
        records[item.id].crops.append(CropRecord(time=round(time, 3), data=_crop(item, time)))
    return records


@cached(LRUCache(1000), lambda item, time: (item.image.digest, item.id, time), threading.Lock())
def _crop(item: Object, time: float) -> str:
    """Remembered, so that a correction decodes nothing again."""
    return data_uri(item.at(time).crop(1.15), _CROP_SIZE)
