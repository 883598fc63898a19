"""Pillow's decoders, held to known formats, the pixel limit and little memory."""

import contextlib
import io
import mmap
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import IO, Any, TypeVar

import numpy as np
import PIL.Image
import PIL.ImageFile

from ... import limits
from .conversion import Converter
from .raw import INSTALL_RAW, can_develop, develop, is_raw, read_tags
from .unreadable import DAMAGED, HEIF, Unreadable, check_size, not_an_image, too_large

T = TypeVar("T")

# Only formats decoded in this process (for EPS, Pillow runs Ghostscript). TGA has no signature, so is last.
_SUFFIXES = {
    "JPEG": ".jpg .jpeg .jpe .jfif .mpo",
    "PNG": ".png .apng",
    "GIF": ".gif",
    "BMP": ".bmp",
    "PPM": ".pbm .pgm .ppm .pnm .pfm",
    "WEBP": ".webp",
    "TIFF": ".tif .tiff",
    "AVIF": ".avif",
    "JPEG2000": ".jp2 .j2k .jpx",
    "ICO": ".ico",
    "PSD": ".psd",
    "QOI": ".qoi",
    "PCX": ".pcx",
    "TGA": ".tga",
}
IMAGE_SUFFIXES = frozenset({".heic", ".heif", ".hif", *" ".join(_SUFFIXES.values()).split()})

_HUGE_PIXELS = 16_000_000

_END, _START_OF_SCAN, _PROGRESSIVE_FRAME = b"\xff\xd9", 0xDA, 0xC2
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # a marker that a length follows
_READ_AHEAD = 8  # bytes that the decoder takes beyond those that it uses


class _PillowSettings:
    """Pillow's limits are global. They are ours while any thread decodes, and are then put back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users > 1:
                return
            self._saved = PIL.Image.MAX_IMAGE_PIXELS, PIL.ImageFile.LOAD_TRUNCATED_IMAGES
            if PIL.Image.MAX_IMAGE_PIXELS is not None:
                PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, limits.MAX_PIXELS)
            PIL.ImageFile.LOAD_TRUNCATED_IMAGES = False
            # Not catch_warnings, which would also undo the filters that other threads add meanwhile.
            warnings.filterwarnings("ignore", module=r"PIL\.\w+$")
            self._filters: Any = warnings.filters
            self._filter = self._filters[0]

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users:
                return
            PIL.Image.MAX_IMAGE_PIXELS, PIL.ImageFile.LOAD_TRUNCATED_IMAGES = self._saved
            with contextlib.suppress(ValueError):
                self._filters.remove(self._filter)


_settings = _PillowSettings()


def decode_file(file: IO[bytes], notes: list[str], name: str = "") -> np.ndarray:
    """The pixels of an image file, recognised by its content. `name` only tells a raw file from a TIFF."""
    head = _head(file)
    with _settings, _faults():
        if is_raw(head, read_tags(file, head), name):
            return _decode_raw(file, head, notes)
        try:
            return _decode_stored(file, head, notes)
        except OSError:
            file.seek(0)
            if head.startswith(b"\xff\xd8") and (whole := _completed(file.read())):
                notes.clear()
                return _decode_stored(io.BytesIO(whole), head, notes)
            raise


def read_exif(source: IO[bytes] | PIL.Image.Image, read: Callable[[PIL.Image.Exif], T]) -> T | None:
    """What `read` makes of the EXIF data, which is parsed as it is read; None if that is damaged."""
    with _settings, contextlib.suppress(Exception):  # Pillow reports bad data with almost every type
        if isinstance(source, PIL.Image.Image):
            return read(source.getexif())
        head = _head(source)
        if tags := read_tags(source, head):
            return read(tags)
        picture = _open(source, head)
        # Asked for a PNG's EXIF data, Pillow would decode all the pixels in case the data follows them.
        return read(PIL.Image.Image.getexif(picture))
    return None


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(512)
    file.seek(0)
    return head


@contextlib.contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except PIL.Image.DecompressionBombError as error:
        raise too_large("its size is") from error
    except Exception as error:  # decoders report bad data with almost every type
        raise Unreadable(DAMAGED) from error


def _decode_stored(file: IO[bytes], head: bytes, notes: list[str]) -> np.ndarray:
    with _open(file, head) as picture:
        check_size(*picture.size)
        _note_what_is_left_out(picture, notes)
        return _decode(picture, notes, _lend_memory(picture))


def _decode_raw(file: IO[bytes], head: bytes, notes: list[str]) -> np.ndarray:
    if can_develop():
        if (pixels := develop(file)) is not None:
            return pixels
        fix = "LibRaw does not know this camera's format, or the file is damaged. Export it as a JPEG."
    else:
        fix = f"Developing it needs the 'raw' extra. {INSTALL_RAW}"
    try:
        pixels = _decode_stored(file, head, [])
    except (Unreadable, OSError) as error:
        raise Unreadable(f"it is a camera's raw file. {fix}") from error
    notes.append(f"Only the raw file's preview could be read. {fix}")
    return pixels


def decode_picture(picture: PIL.Image.Image, notes: list[str]) -> np.ndarray:
    """The pixels of a caller's picture, at its current frame."""
    check_size(*picture.size)
    if picture.format == "EPS" and getattr(picture, "tile", None):
        raise not_an_image(b"%!")
    with _settings:
        try:
            if picture.tell() == 0:
                _note_what_is_left_out(picture, notes)
            return _decode(picture, notes, None)
        except MemoryError:
            raise
        except Exception as error:
            raise Unreadable("the PIL image is closed, or its file is truncated or damaged.") from error


def _open(file: IO[bytes], head: bytes) -> PIL.Image.Image:
    heif = re.match(HEIF, head, re.DOTALL)
    PIL.Image.preinit()
    try:
        return PIL.Image.open(file, formats=["AVIF"] if heif else list(_SUFFIXES))
    except PIL.UnidentifiedImageError as error:
        if not heif:
            raise not_an_image(head) from error
    from pillow_heif import HeifImageFile  # used directly, so Pillow's registry stays as it was

    file.seek(0)
    return HeifImageFile(file)


def _note_what_is_left_out(picture: PIL.Image.Image, notes: list[str]) -> None:
    if getattr(picture, "tag_v2", {}).get(254, 0) & 1:  # TIFF's flag for a reduced copy, as in raw files
        notes.append("Only the file's small preview could be read. Export the photo as JPEG for full detail.")
    try:
        several = picture.format != "PSD" and getattr(picture, "is_animated", False)  # PSD counts layers
    except (OSError, IndexError, ValueError):  # a later frame is damaged
        several = True
    if several and picture.tell():  # HEIF names the image that viewers show
        notes.append("The file holds several images; its primary one is used as the first frame.")
    elif several:
        notes.append("The file has several frames or pages; only the first frame is used.")


def _decode(picture: PIL.Image.Image, notes: list[str], lent: mmap.mmap | None) -> np.ndarray:
    converter = Converter(picture, notes)
    picture.load()
    if lent is None:
        return converter.convert(lambda shape: np.empty(shape, np.uint8), lambda rows: None)

    def allocate(shape: tuple[int, int, int]) -> np.ndarray:
        return np.frombuffer(_pages(shape[0] * shape[1] * shape[2]), np.uint8).reshape(shape)

    def release(rows: int) -> None:
        lent.madvise(mmap.MADV_DONTNEED, 0, rows * picture.width * 4 // mmap.PAGESIZE * mmap.PAGESIZE)

    return converter.convert(allocate, release)


def _lend_memory(picture: PIL.Image.Image) -> mmap.mmap | None:
    """Have a huge photo decoded into memory that can be given back row by row, as it is converted.

    Pillow's own, four bytes a pixel, is freed only as a whole, so both copies would be held at once.
    """
    if (
        picture.width * picture.height < _HUGE_PIXELS
        or picture.format not in ("JPEG", "MPO", "PNG")
        or picture.mode not in ("RGB", "RGBA", "CMYK")
        or not hasattr(mmap, "MADV_NOHUGEPAGE")  # Linux
    ):
        return None
    memory = _pages(picture.width * picture.height * 4)
    picture.im = PIL.Image.core.map_buffer(memory, picture.size, "raw", 0, (picture.mode, 0, 1))
    return memory


def _pages(size: int) -> mmap.mmap:
    """Memory that costs nothing until written, in pages small enough to fill a turned image by columns."""
    try:
        memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError from error
    with contextlib.suppress(OSError):  # the kernel may have no huge pages to turn off
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return memory


def _completed(data: bytes) -> bytes | None:
    """For a JPEG with no end marker, as some phones write: bytes that decode only if it is whole, or None.

    Adding the marker is not enough: the decoder would then paint the missing half of a cut file grey.
    """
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
