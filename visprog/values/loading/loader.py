"""The one image loader: any source to upright 8-bit sRGB pixels, and when and where the photo was taken."""

import contextlib
import io
import os
import re
import stat
from dataclasses import dataclass
from datetime import datetime
from typing import IO

import numpy as np
import PIL.Image
from PIL.ExifTags import IFD, Base

from ...errors import InputError, VisprogError, describe_os_error, nearest
from .conversion import array_to_bytes
from .decoders import IMAGE_SUFFIXES, decode_file, decode_picture, read_exif
from .unreadable import Unreadable, check_bytes, check_size

ImageSource = str | os.PathLike[str] | bytes | IO[bytes] | PIL.Image.Image | np.ndarray
Decoded = tuple[np.ndarray, datetime | None]
_DATE_TAGS = (
    *(Base.DateTimeOriginal, Base.OffsetTimeOriginal, Base.SubsecTimeOriginal),
    *(Base.DateTimeDigitized, Base.OffsetTimeDigitized, Base.OffsetTime),
)


@dataclass(frozen=True)
class Loaded:
    array: np.ndarray
    name: str
    notes: tuple[str, ...] = ()
    taken: datetime | None = None


def load(source: ImageSource, name: str | None = None) -> Loaded:
    """Decode `source` into an array of its own. `name`, if given, stands for it in messages."""
    path = os.fsdecode(source) if isinstance(source, str | os.PathLike) else None
    shown = name or path
    subject = f"the image {shown if len(shown) < 500 else shown[:60] + '...'}" if shown else "the image"
    notes: list[str] = []
    try:
        array, taken = _from_memory(source, notes, name or "") if path is None else _from_path(path, notes)
    except Unreadable as error:
        raise InputError(f"Cannot read {subject}: {error}") from error
    except MemoryError as error:
        raise VisprogError(f"Cannot read {subject}: out of memory. Scale it down first.") from error
    return Loaded(array, storable(name or os.path.basename(path or "image")), tuple(notes), taken)


def storable(name: str) -> str:
    """A name in a legacy encoding holds surrogates, which no JSON or HTML file could store."""
    return name.encode("utf-8", "replace").decode()


def _from_memory(source: object, notes: list[str], name: str) -> Decoded:
    if isinstance(source, bytes | bytearray | memoryview):
        check_bytes(memoryview(source).nbytes)
        return _from_file(io.BytesIO(source), notes, name)
    if isinstance(source, PIL.Image.Image):
        return decode_picture(source, notes), read_exif(source, _date_taken)
    if isinstance(source, np.ndarray):
        return _from_array(source, notes), None
    if isinstance(source, io.BufferedIOBase | io.RawIOBase):
        return _from_stream(source, notes, name)
    raise Unreadable(
        "expected a path, bytes, a binary file, a PIL image or a NumPy array, "
        f"but got {type(source).__name__}."
    )


def _from_file(file: IO[bytes], notes: list[str], name: str) -> Decoded:
    return decode_file(file, notes, name), read_exif(file, _date_taken)


def _from_stream(stream: io.BufferedIOBase | io.RawIOBase, notes: list[str], name: str) -> Decoded:
    data = io.BytesIO()
    try:
        if stream.isatty():
            raise Unreadable("it is a terminal. Pipe an image into the command, or name a file.")
        while chunk := stream.read(1 << 20):  # a pipe's size is known only by reading it
            data.write(chunk)
            check_bytes(data.tell())
    except (OSError, ValueError) as error:
        raise Unreadable(f"reading it failed ({error}). Save the image to a file first.") from error
    if not data.tell():
        raise Unreadable("nothing came (0 bytes). Check the command that should write the image.")
    return _from_file(data, notes, name)


def _from_path(path: str, notes: list[str]) -> Decoded:
    if not path:
        raise Unreadable("the path is empty.")
    try:
        path = path if os.path.lexists(path) else os.path.expanduser(path)
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise Unreadable("it is a folder. Name one image in it, or use visprog batch for them all.")
        if stat.S_ISFIFO(status.st_mode):
            # Opened in the usual way, a pipe that has no writer would be waited on for ever.
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
                os.set_blocking(pipe.fileno(), True)
                return _from_stream(pipe, notes, path)
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("it is a device, not a file. Save the image to a file first.")
        check_bytes(status.st_size)
        with open(path, "rb") as file:
            return _from_file(file, notes, path)
    except OSError as error:
        # Path() folds the two slashes of a URL into one.
        if re.match(r"(https?|ftp|file|s3|gs):[/\\]|data:\w+/", path, re.IGNORECASE):
            raise Unreadable("it is a URL. Save the image to a file and give that file's path.") from error
        if isinstance(error, FileNotFoundError):
            raise Unreadable(f"no such file. {_missing_hint(path)}") from error
        raise Unreadable(f"{describe_os_error(error)}.") from error
    except ValueError as error:
        raise Unreadable("that is not a valid path. Pass a file's content as bytes, not text.") from error


def _missing_hint(path: str) -> str:
    folder, name = os.path.split(path)
    try:
        others = os.listdir(folder or ".")[:2000]
    except OSError:
        others = []
    images = [
        other for other in others if other != name and os.path.splitext(other)[1].lower() in IMAGE_SUFFIXES
    ]
    # Stems alone are compared, as a shared suffix would make any two short names look alike.
    by_stem = {os.path.splitext(other)[0]: other for other in images}
    match = nearest(os.path.splitext(name)[0], by_stem)
    return f"Did you mean {by_stem[match]}?" if match else "Check the path."


def _from_array(array: np.ndarray, notes: list[str]) -> np.ndarray:
    if array.dtype.kind not in "buif":
        raise Unreadable(f"the array holds {array.dtype} values, but must hold real numbers or truth values.")
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        channels_first = array.ndim == 3 and array.shape[0] in (1, 3, 4)
        raise Unreadable(
            f"the array's shape is {array.shape}, but must be (height, width) or (height, width, 1 to 4)."
            + (" Put the channels last with array.transpose(1, 2, 0)." if channels_first else "")
        )
    check_size(array.shape[1], array.shape[0])
    array = np.atleast_3d(np.asarray(array))
    channels = array.shape[2]
    if channels in (2, 4) and array.dtype != np.uint8:  # opacity has a range of its own
        samples = np.dstack([array_to_bytes(array[..., :-1], notes), array_to_bytes(array[..., -1], [])])
    else:
        samples = array_to_bytes(array, notes)
    if channels == 3:
        return np.array(samples, order="C", copy=True if samples is array else None)
    return decode_picture(PIL.Image.fromarray(samples[..., 0] if channels == 1 else samples), notes)


def _date_taken(exif: PIL.Image.Exif) -> datetime | None:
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
