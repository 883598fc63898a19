"""Pixels inside a trace."""

import base64
import io

import numpy as np
import PIL.Image

from ..values import Image, Mask, Video
from .linked import BLANK
from .schema import MaskRecord, Picture, VideoRecord

PICTURE_SIZE = 1024
_MASK_SIZE = 384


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
