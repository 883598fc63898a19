"""Traces whose pictures lie in a neighbouring file, so that a batch stores each picture once.

In such a trace, a picture's `data` is {"file": a path from the trace's folder, "start": ..., "length": ...}:
the bytes of that file that hold its data URI.
"""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from ..limits import MAX_IMAGE_BYTES
from .schema import Trace

BLANK = (  # one grey pixel
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGM4AQAAygDJmcpdfgAAAABJRU5ErkJggg=="
)


def linked_json(trace: Trace, file: str, content: bytes) -> bytes:
    """The trace, with a link in place of each picture that `content`, the bytes of `file`, holds."""
    data = trace.model_dump()
    for picture in data["pictures"].values():
        if (start := content.find(picture["data"].encode())) >= 0:
            picture["data"] = {"file": file, "start": start, "length": len(picture["data"])}
    # Not pydantic's encoder, which fails on half characters.
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode(errors="replace") + b"\n"


def with_pictures(text: str, path: str | Path) -> str:
    """The text of the trace at `path`, with its links followed. A picture that is not there becomes blank."""
    # Whatever is not a trace is left for the parser to explain.
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        data = json.loads(text)
        linked = [picture for picture in data["pictures"].values() if isinstance(picture["data"], dict)]
        for picture in linked:
            picture["data"] = _follow(picture["data"], Path(os.path.realpath(path)).parent)
            if picture["data"] is None:
                picture["data"] = BLANK
                picture["notes"].append("Its picture is in the batch's gallery folder, which was not found.")
        return json.dumps(data) if linked else text
    return text


def _follow(link: dict[str, Any], folder: Path) -> str | None:
    file = Path(os.path.realpath(folder / link["file"]))
    if not (file.is_relative_to(folder.parent) and file.is_file() and 0 < link["length"] < MAX_IMAGE_BYTES):
        return None
    with contextlib.suppress(OSError, ValueError), file.open("rb") as stream:
        stream.seek(link["start"] - 1)
        quoted = stream.read(link["length"] + 2).decode()
        if quoted.startswith('"data:image/') and quoted.endswith('"'):
            return quoted[1:-1]
    return None
