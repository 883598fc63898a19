"""Text files as people save them."""

import logging
import os
from pathlib import Path
from typing import BinaryIO

from .. import limits
from ..errors import InputError, describe_os_error

log = logging.getLogger("visprog")

# Other legacy encodings cannot be told from Windows-1252 in a file of a few lines.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def read_text(path: str | Path, kind: str = "file") -> str:
    """The text of a file or pipe, with "\\n" line ends. `kind` names it in errors ("program", "manifest")."""
    name = f"the {kind} {path}"
    try:
        found = path if os.path.lexists(path) else os.path.expanduser(path)
        if os.path.isdir(found):
            raise InputError(f"Cannot read {name}: it is a folder. Name a file.")
        with open(found, "rb") as file:
            return read_stream(file, name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {describe_os_error(error)}.") from error
    except ValueError as error:
        raise InputError(f"Cannot read the {kind} {str(path)!r}: that is not a valid path.") from error


def read_stream(stream: BinaryIO, name: str) -> str:
    """Like `read_text`, for a stream that is already open. `name` stands for it in errors."""
    data = bytearray()
    read = getattr(stream, "read1", stream.read)  # on a terminal, a buffered read needs Ctrl-D twice
    while len(data) <= limits.MAX_TEXT_FILE_BYTES and (chunk := read(1 << 20)):
        data += chunk
    return decode_text(data, name)


def decode_text(data: bytes | bytearray, name: str) -> str:
    """The text in `data`, with "\\n" line ends. `name` stands for it in errors."""
    if len(data) > limits.MAX_TEXT_FILE_BYTES:
        raise InputError(
            f"Cannot read {name}: it is over the limit of {limits.MAX_TEXT_FILE_BYTES:,} bytes. Split it up."
        )
    import chardet  # slow, and most commands read no text file

    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    try:
        text = data.decode(encoding or "undefined")  # chardet names none for a binary file
    except UnicodeError:
        raise InputError(
            f"Cannot read {name}: it is not a text file, or it is damaged. "
            "Save it as plain text in UTF-8, or as CSV if it is a spreadsheet."
        ) from None
    if encoding == "Windows-1252":
        log.warning("Read %s as Windows-1252. If letters look wrong, save it as UTF-8.", name)
    return text.rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")  # DOS tools end a file with \x1a
