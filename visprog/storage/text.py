"""Text files as people save them."""

import codecs
import logging
import os
import re
from pathlib import Path
from typing import BinaryIO

from .. import limits
from ..errors import InputError, describe_os_error

log = logging.getLogger("visprog")

_BOMS = {  # UTF-32's little-endian mark starts with UTF-16's, so it comes first
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
    codecs.BOM_UTF8: "UTF-8",
}
_BINARY_FILES = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a spreadsheet, document or archive",
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP": "an image",
    rb"%PDF-": "a PDF document",
    rb"\{\\rtf": "rich text (RTF)",
    rb"\x1f\x8b": "compressed",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")  # in text captured from a terminal
_SAMPLE = 8192
_FIX = "Save it as plain text in UTF-8."


def read_text(path: str | Path, kind: str = "file") -> str:
    """The text of a file or pipe, with "\\n" line ends. `kind` names it in errors ("program", "manifest")."""
    name = f"the {kind} {path}"
    try:
        found = path if os.path.lexists(path) else os.path.expanduser(path)
        if os.path.isdir(found):
            raise InputError(f"Cannot read {name}: it is a folder. Name a file.")
        with open(found, "rb", buffering=0) as file:
            _check_size(os.fstat(file.fileno()).st_size, name)
            data = _read_all(file, name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {describe_os_error(error)}.") from error
    except ValueError as error:
        raise InputError(f"Cannot read the {kind} {str(path)!r}: that is not a valid path.") from error
    return decode_text(data, name)


def read_stream(stream: BinaryIO, name: str) -> str:
    """Like `read_text`, for a stream that is already open. `name` stands for it in errors."""
    return decode_text(_read_all(stream, name), name)


def decode_text(data: bytes | bytearray, name: str) -> str:
    """The text in `data`, with "\\n" line ends. `name` stands for it in errors."""
    _check_size(len(data), name)
    for signature, kind in _BINARY_FILES.items():
        if re.match(signature, data, re.DOTALL):
            raise InputError(f"Cannot read {name}: it is {kind}, not a text file. {_FIX}")
    declared = next((encoding for bom, encoding in _BOMS.items() if data.startswith(bom)), None)
    encoding = declared or _wide_encoding(data[:_SAMPLE])
    if encoding not in (None, "UTF-8") and len(data) % 2 and data.endswith(b"\x1a"):
        data = data[:-1]  # DOS tools add their end mark as one byte, whatever the encoding
    try:
        text = data.decode(encoding or "UTF-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise InputError(
                f"Cannot read {name}: it starts as {encoding} text, but is cut short or damaged at byte "
                f"{error.start}. {_FIX}"
            ) from error
        return _legacy_text(data, name)
    return _clean(text, name)


def _read_all(stream: BinaryIO, name: str) -> bytearray:
    data = bytearray()
    read = getattr(stream, "read1", stream.read)  # on a terminal, a buffered read needs Ctrl-D twice
    while chunk := read(1 << 20):  # a pipe's size is known only by reading it
        data += chunk
        _check_size(len(data), name)
    return data


def _check_size(size: int, name: str) -> None:
    if size > limits.MAX_TEXT_FILE_BYTES:
        raise InputError(
            f"Cannot read {name}: it is over the limit of {limits.MAX_TEXT_FILE_BYTES:,} bytes. Split it up."
        )


def _wide_encoding(sample: bytes | bytearray) -> str | None:
    """UTF-16 or UTF-32 with no mark, told by the zero bytes that pad its spaces, digits and line ends."""
    if 0 not in sample:
        return None
    shares = {}
    for encoding in ("UTF-32-LE", "UTF-32-BE", "UTF-16-LE", "UTF-16-BE"):
        text = sample.decode(encoding, "replace")
        if "\0" not in text and "\ufffd" not in text[:-1]:  # the sample may end inside a character
            shares[encoding] = len(re.findall(r"[\t\n\r -~]", text)) / len(text)
    best = max(shares, key=shares.__getitem__, default=None)
    # ASCII with a stray zero byte also decodes as UTF-16, to Chinese, so it needs stronger evidence.
    enough = 0.5 if re.fullmatch(rb"[\0\t\n\r -~]*", sample) else 0.1
    return best if best and shares[best] >= enough else None


def _legacy_text(data: bytes | bytearray, name: str) -> str:
    text = _clean(data.decode("cp1252", "replace"), name)
    if "\ufffd" in text:
        raise InputError(f"Cannot read {name}: its encoding is not UTF-8, UTF-16 or Windows-1252. {_FIX}")
    log.warning(
        "Read %s as Windows-1252, since it is not UTF-8. If letters look wrong, save it as UTF-8.", name
    )
    return text


def _clean(text: str, name: str) -> str:
    text = _COLOUR_CODE.sub("", text.lstrip("\ufeff"))
    if "\x1a" in text[-3:]:
        text = text.rstrip("\r\n").rstrip("\x1a")
    sample = text[:_SAMPLE]
    if "\0" in text or len(_CONTROL.findall(sample)) > max(1, len(sample) // 50):
        raise InputError(f"Cannot read {name}: it is a binary file, not text. {_FIX}")
    return text.replace("\r\n", "\n").replace("\r", "\n")
