"""When and where a photo was taken, from its EXIF data."""

import contextlib
import os
import re
from datetime import datetime

import PIL.Image
from PIL.ExifTags import IFD, Base

from .decoders import read_exif

_DATE_TAGS = (
    *(Base.DateTimeOriginal, Base.OffsetTimeOriginal, Base.SubsecTimeOriginal),
    *(Base.DateTimeDigitized, Base.OffsetTimeDigitized, Base.OffsetTime),
)


def date_taken(exif: PIL.Image.Exif) -> datetime | None:
    """By the camera's own clock, so with no time zone."""
    for written in (exif.get_ifd(IFD.Exif).get(Base.DateTimeOriginal), exif.get(Base.DateTime)):
        # The standard is "2024:05:03 14:02:11", but programs write dashes and slashes too.
        numbers = [int(digits) for digits in re.findall(r"\d{1,4}", str(written))[:6]]
        with contextlib.suppress(ValueError, TypeError):  # a camera with no clock writes zeros or blanks
            return datetime(*numbers)  # type: ignore[arg-type]
    return None


def kept_exif(path: str | os.PathLike[str]) -> bytes:
    """A photo's date and place, for Pillow's `save(exif=...)`. Empty if the file gives neither."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return read_exif(file, _date_and_place) or b""
    return b""


def _date_and_place(exif: PIL.Image.Exif) -> bytes:
    """An EXIF block with nothing else in it: a thumbnail or a maker's note can hold the unedited picture."""
    kept = PIL.Image.Exif()
    if Base.DateTime in exif:
        kept[Base.DateTime] = exif[Base.DateTime]
    if dates := {tag: value for tag, value in exif.get_ifd(IFD.Exif).items() if tag in _DATE_TAGS}:
        kept[IFD.Exif] = dates
    if place := exif.get_ifd(IFD.GPSInfo):
        kept[IFD.GPSInfo] = place
    if not kept:
        return b""
    kept[Base.Orientation] = 1  # the loader has turned the pixels upright
    return kept.tobytes()
