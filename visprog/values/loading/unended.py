"""JPEG files that hold the whole picture but lack the end marker, as some phones write them.

Adding the marker is not enough: the decoder would then paint the missing half of a cut file grey.
"""

import io
import re

import PIL.Image

_END, _START_OF_SCAN, _PROGRESSIVE_FRAME = b"\xff\xd9", 0xDA, 0xC2
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # a marker that a length follows
_READ_AHEAD = 8  # bytes that the decoder takes beyond those that it uses


def completed(data: bytes) -> bytes | None:
    """Bytes that decode only if `data` holds the whole picture; None if it plainly does not."""
    padded = data + bytes(_READ_AHEAD)
    with PIL.Image.open(io.BytesIO(data), formats=["JPEG"]) as picture:
        if not picture.info.get("progressive"):
            return padded  # the decoder stops after the last row, and fails if the data ends before it
    if not _has_every_scan(data):
        return None
    # If what follows the data does not change the pixels, the last scan needed none of it.
    endings = [padded + _END, data + b"\0" + b"\xaa" * _READ_AHEAD + _END, data + _END]
    return endings[0] if len({_pixel_hash(ending) for ending in endings}) == 1 else None


def _pixel_hash(data: bytes) -> int:
    with PIL.Image.open(io.BytesIO(data), formats=["JPEG"]) as picture:
        return hash(picture.tobytes())


def _has_every_scan(data: bytes) -> bool:
    """Whether a scan was begun for the last bit of all 64 coefficients of each colour component."""
    components, finished, position = 0, set[tuple[int, int]](), 2
    while marker := _SEGMENT.search(data, position):
        start = marker.end()
        position = start + int.from_bytes(data[start : start + 2])
        body = data[start + 2 : position]
        if position >= len(data):
            return False
        if marker[0][1] == _PROGRESSIVE_FRAME:
            components = body[5]
        elif marker[0][1] == _START_OF_SCAN:
            first, last, bits = body[-3:]
            if not bits & 0x0F:
                finished |= {(component, n) for component in body[1:-3:2] for n in range(first, last + 1)}
    return len(finished) == 64 * components
