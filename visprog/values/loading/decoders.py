"""Pillow's decoders, held to known formats, the pixel limit and little memory."""

import contextlib
import mmap
import re
import threading
import warnings
from typing import IO, Any

import numpy as np
import PIL.Image
import PIL.ImageFile

from ... import limits
from .conversion import Converter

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

_HEIF = rb"....ftyp(hei[cmsx]|hev[cmsx]|mif1|msf1)"
_IMAGE = rb"\xff\xd8|\x89PNG|GIF8|RIFF....WEBP|II[*+]\0|MM\0[*+]|BM....\0{4}|....ftypavi[fs]|" + _HEIF
_OTHER_FILES = {
    rb"%PDF": "a PDF document",
    rb"%!|\xc5\xd0\xd3\xc6": "PostScript (EPS), which only an outside program can draw",
    rb"(?i:\s*<(!doctype html|html))": "a web page",
    rb"\s*<.*\bsvg\b|\s*<svg": "an SVG drawing",
    rb"\xff\x0a|....JXL ": "JPEG XL, which is not supported",
    rb"....ftypcrx|FUJIFILM|IIRO|IIU\0": "a camera's raw file",
    rb"....ftyp|\x1aE\xdf\xa3|RIFF....AVI ": "a video",
    rb"PK\x03\x04|\x1f\x8b": "an archive",
    rb"version https://git-lfs": "a Git LFS pointer (git lfs pull fetches the real file)",
}
_DAMAGED = "the file is truncated or damaged. Copy or download it again."
_HUGE_PIXELS = 16_000_000


class Unreadable(Exception):
    """Why an image cannot be used, as the end of a sentence that names it."""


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


def check_size(width: int, height: int) -> None:
    if not width or not height:
        raise Unreadable(f"it has no pixels ({width} x {height}).")
    if width * height > limits.MAX_PIXELS:
        raise _too_large(f"{width:,} x {height:,} pixels is")


def _too_large(subject: str) -> Unreadable:
    return Unreadable(f"{subject} over the limit of {limits.MAX_PIXELS:,} pixels. Scale it down first.")


def decode_file(file: IO[bytes], notes: list[str]) -> np.ndarray:
    """The pixels of an image file, recognised by its content and never by its name."""
    head = file.read(512)
    file.seek(0)
    with _settings:
        try:
            with contextlib.closing(_open(file, head)) as picture:
                check_size(*picture.size)
                _note_what_is_left_out(picture, notes)
                return _decode(picture, notes, _lend_memory(picture))
        except (Unreadable, MemoryError):
            raise
        except PIL.Image.DecompressionBombError as error:
            raise _too_large("its size is") from error
        except Exception as error:  # decoders report bad data with almost every type
            raise Unreadable(_DAMAGED) from error


def decode_picture(picture: PIL.Image.Image, notes: list[str]) -> np.ndarray:
    """The pixels of a caller's picture, at its current frame."""
    check_size(*picture.size)
    if picture.format == "EPS" and getattr(picture, "tile", None):
        raise _not_an_image(b"%!")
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
    heif = re.match(_HEIF, head, re.DOTALL)
    PIL.Image.preinit()
    try:
        return PIL.Image.open(file, formats=["AVIF"] if heif else list(_SUFFIXES))
    except PIL.UnidentifiedImageError as error:
        if not heif:
            raise _not_an_image(head) from error
    from pillow_heif import HeifImageFile  # used directly, so Pillow's registry stays as it was

    file.seek(0)
    return HeifImageFile(file)


def _not_an_image(head: bytes) -> Unreadable:
    if re.match(_IMAGE, head, re.DOTALL):
        return Unreadable(
            "the file is truncated or damaged, or is a rare variant of its format. Save it again."
        )
    for signature, kind in _OTHER_FILES.items():
        if re.match(signature, head, re.DOTALL):
            return Unreadable(f"it is {kind}. Give an image such as a JPEG or PNG.")
    return Unreadable(
        "it is not an image in a supported format (JPEG, PNG, HEIC, AVIF, WebP, TIFF, GIF, BMP)."
    )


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
