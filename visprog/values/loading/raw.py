"""Cameras' raw files, developed by LibRaw, which the `raw` extra installs."""

import importlib.util
import os
import re
from typing import IO, BinaryIO, cast

import numpy as np
import PIL.Image
from PIL.ExifTags import Base

from .refusals import DAMAGED, Unreadable, check_size

RAW_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in re.findall(
        r"\w+", "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw"
    )
)
INSTALL_RAW = 'In the visprog checkout, run: pip install ".[raw]"'
_SIGNATURES = rb"....ftypcrx|FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|II\x1a\0\0\0HEAP"
TIFF = rb"II\*\0|MM\0\*"


def can_develop() -> bool:
    return importlib.util.find_spec("rawpy") is not None


def is_raw(head: bytes, tags: PIL.Image.Exif, name: str) -> bool:
    """Most raw formats are TIFF files, and only the name tells some of those from an ordinary one."""
    if not re.match(TIFF, head):
        return bool(re.match(_SIGNATURES, head, re.DOTALL))
    return (
        head[8:10] == b"CR"
        or Base.DNGVersion in tags
        or (tags.get(Base.NewSubfileType) == 1 and Base.Make in tags)  # a camera's preview comes first
        or os.path.splitext(name)[1].lower() in RAW_SUFFIXES
    )


def develop(file: IO[bytes]) -> np.ndarray | None:
    """Upright sRGB pixels with the camera's white balance; None if LibRaw does not know the format."""
    import rawpy

    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(cast(BinaryIO, file))
            check_size(raw.sizes.width, raw.sizes.height)
            pixels = raw.postprocess(use_camera_wb=True)
            return pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)  # a monochrome sensor
    except rawpy.LibRawFileUnsupportedError:
        return None
    except rawpy.LibRawError as error:
        raise Unreadable(DAMAGED) from error
