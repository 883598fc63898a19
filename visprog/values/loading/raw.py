"""Cameras' raw files, developed by LibRaw, which the `raw` extra installs."""

import importlib.util
import os
import re
import struct
from typing import IO, BinaryIO, cast

import numpy as np
import PIL.Image
from PIL.ExifTags import IFD, Base

from .unreadable import DAMAGED, Unreadable, check_size

RAW_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in re.findall(
        r"\w+", "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw"
    )
)
INSTALL_RAW = 'In the visprog checkout, run: pip install ".[raw]"'
_SIGNATURES = rb"....ftypcrx|FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|II\x1a\0\0\0HEAP"
_TIFF = rb"II\*\0|MM\0\*"
_RENAMED_TIFF = rb"IIR[OS]|MMOR|IIU\0"  # ORF and RW2 differ from TIFF in their third and fourth bytes
_TAG_BYTES = 2**18
_SRGB = (2.4, 12.92)  # the power and the slope near black


def can_develop() -> bool:
    return importlib.util.find_spec("rawpy") is not None


def read_tags(file: IO[bytes], head: bytes) -> PIL.Image.Exif:
    """The tags of a TIFF or raw file, read without opening the picture, which Pillow can do for few."""
    tags = PIL.Image.Exif()
    if re.match(_TIFF + b"|" + _RENAMED_TIFF, head):
        tags.endian = "<" if head.startswith(b"II") else ">"
        tags.load_from_fp(file, *struct.unpack(f"{tags.endian}L", head[4:8]))
    elif head.startswith(b"FUJIFILM"):  # its preview, a JPEG, has them
        file.seek(int.from_bytes(head[84:88]))
        if block := file.read(_TAG_BYTES).partition(b"Exif\0\0")[2]:
            tags.load(block)
    elif head[4:11] == b"ftypcrx":  # CR3 has a box for each group of tags
        start, groups = file.read(_TAG_BYTES), PIL.Image.Exif()
        for box, group in ((b"CMT2", IFD.Exif), (b"CMT4", IFD.GPSInfo)):
            part = PIL.Image.Exif()
            part.load(start.partition(box)[2])
            groups[group] = dict(part)
        tags.load(groups.tobytes())
    file.seek(0)
    return tags


def is_raw(head: bytes, tags: PIL.Image.Exif, name: str) -> bool:
    """Most raw formats are TIFF files, and only the name tells some of those from an ordinary one."""
    if not re.match(_TIFF, head):
        return bool(re.match(_SIGNATURES, head, re.DOTALL))
    return (
        head[8:10] == b"CR"
        or Base.DNGVersion in tags
        or (tags.get(Base.NewSubfileType) == 1 and Base.Make in tags)  # a camera's preview comes first
        or os.path.splitext(name)[1].lower() in RAW_SUFFIXES
    )


def develop(file: IO[bytes]) -> np.ndarray | None:
    """Upright sRGB pixels as exposed, with the camera's white balance; None if LibRaw lacks the format."""
    import rawpy

    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(cast(BinaryIO, file))
            check_size(raw.sizes.width, raw.sizes.height)
            pixels = raw.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=_SRGB)
            return pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)  # a monochrome sensor
    except rawpy.LibRawFileUnsupportedError:
        return None
    except rawpy.LibRawError as error:
        raise Unreadable(DAMAGED) from error
