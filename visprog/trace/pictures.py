"""Pixels inside a trace: pictures, masks, and for each track a strip of crops."""

import base64
import io
import threading
from collections.abc import Iterable

import numpy as np
import PIL.Image
from cachetools import LRUCache, cached

from ..values import Image, Mask, Object, Video
from .linked import BLANK
from .schema import CropRecord, MaskRecord, Picture, TrackRecord, VideoRecord

PICTURE_SIZE = 1024
_MASK_SIZE = 384
_PATH_POINTS = 48
_STRIPS, _CROPS, _CROP_SIZE = 60, 5, 96


def record_picture(image: Image, longest: int = PICTURE_SIZE) -> Picture:
    name, data = image.name.encode(errors="replace").decode(), data_uri(image, longest)
    picture = Picture(name=name, slot=image.slot, box=image.box, data=data, notes=list(image.notes))
    if isinstance(image, Video):
        picture.video = VideoRecord(duration=image.duration, frames=len(image.times), time=image.time)
    return picture


def data_uri(image: Image, longest: int) -> str:
    """With a `longest` of 0 it is blank, and no pixel is read."""
    if not longest:
        return BLANK
    picture, buffer = image.thumbnail(longest), io.BytesIO()
    kind = "jpeg" if image.alpha is None else "webp"
    if image.alpha is not None:
        picture.putalpha(PIL.Image.fromarray(image.alpha).resize(picture.size))
    picture.save(buffer, kind, quality=82)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def record_mask(mask: Mask) -> MaskRecord:
    bitmap, buffer = PIL.Image.fromarray(mask.bitmap.astype(np.uint8) * 255), io.BytesIO()
    bitmap.thumbnail((_MASK_SIZE, _MASK_SIZE))
    bitmap.convert("1", dither=PIL.Image.Dither.NONE).save(buffer, "png")
    return MaskRecord(box=mask.box, png=base64.b64encode(buffer.getvalue()).decode())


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
