"""What an item leaves in the folder: its row and its files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from ...engine import Result
from ...trace import Trace
from ...values import Image
from ..items import Item, Panel, Row, file_stem
from .folder import trace_name
from .gallery import item_files

PICTURE_SIZE = 512  # for `Engine.picture_size`: thousands of traces should not outweigh their photos


@dataclass(frozen=True)
class Record:
    """Plain data, so that it can be made on one machine and written on another."""

    row: Row
    files: dict[str, bytes]  # by path within the folder
    suspect: bool = False  # a model failed on it, through a fault of the item or of the model


def make_record(
    item: Item, result: Result | Trace, fields: Row, panels: Sequence[Panel] = (), suspect: bool = False
) -> Record:
    trace = result if isinstance(result, Trace) else result.trace
    row: Row = {
        "id": item.id,
        "status": trace.status,
        "answer": trace.answer,
        "confidence": trace.confidence,
        "seconds": round(trace.seconds.get("total", 0.0) - trace.seconds.get("load", 0.0), 4),
        "error": trace.error,
        "question": item.question or trace.question,
        "images": image_paths(item),
        "trace": trace_name(item.id),
        "notes": trace.notes if isinstance(result, Trace) else result.notes,
    }
    if trace.plan and trace.plan.fallback:
        row["fallback"] = True
    files = {row["trace"]: trace.model_dump_json().encode() + b"\n"}
    if isinstance(result, Result) and result.image:
        suffix = _suffix(item, result.image)
        row["output"] = f"images/{file_stem(item.id)}{suffix}"
        files[row["output"]] = result.image.encode(suffix)
    return Record(row | fields, files | item_files(item.id, trace, panels), suspect)


def image_paths(item: Item) -> list[str]:
    return [str(path) if "://" in str(path) else os.path.abspath(path) for path in item.images]


def _suffix(item: Item, edited: Image) -> str:
    """An edited photo stays a JPEG, where a PNG would be many times its size."""
    photo = all(PurePath(path).suffix.lower() in (".jpg", ".jpeg", ".heic", ".heif") for path in item.images)
    return ".jpg" if photo and edited.alpha is None else ".png"
