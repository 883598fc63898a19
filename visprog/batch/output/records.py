"""What an item leaves in the folder: its row and its files."""

import base64
import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import PIL.Image

from ...engine import Engine, Result
from ...trace import Trace
from ...trace.linked import BLANK
from ...trace.schema import Picture
from ...values import Image, Images
from ..items import Item, Panel, Row, file_stem
from .folder import trace_name
from .found import is_edit
from .gallery import item_files

PICTURE_SIZE = 512  # thousands of traces should not outweigh their photos
_PICTURE_QUALITY = 50


@dataclass(frozen=True)
class Record:
    """Plain data, so that it can be made on one machine and written on another."""

    row: Row
    files: dict[str, bytes]  # by path within the folder
    suspect: bool = False  # it failed, through its own fault or through one that every item will meet
    stuck: bool = False  # it ran out of time inside a model, which no other item can now use


@contextlib.contextmanager
def small_pictures(engine: Engine) -> Iterator[None]:
    """Within the block, the engine's traces have pictures of the size that a folder stores."""
    size, engine.picture_size = engine.picture_size, PICTURE_SIZE
    try:
        yield
    finally:
        engine.picture_size = size


def make_record(
    item: Item,
    result: Result | Trace,
    fields: Row,
    panels: Sequence[Panel] = (),
    suspect: bool = False,
    pictures: bool = True,
) -> Record:
    trace = result if isinstance(result, Trace) else result.trace
    stored = {name: _stored(picture, pictures) for name, picture in trace.pictures.items()}
    trace, edits = trace.model_copy(update={"pictures": stored}), edited_images(result)
    misfits = trace.plan.misfits if trace.plan and not trace.program_edited else []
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
    row |= {"fallback": True} if trace.plan and trace.plan.fallback else {}
    row |= {"misfits": misfits} if misfits else {}
    row |= {} if item.time is None else {"time": item.time}
    row |= {} if pictures else {"pictures": False}
    files, outputs, slots = {}, [], list(trace.inputs)
    for number, image in enumerate(edits, 1):
        suffix = _suffix(item, image)
        name = f"images/{file_stem(item.id)}{f'-{number}' if number > 1 else ''}{suffix}"
        files[name] = image.encode(suffix)
        outputs.append({"image": slots.index(image.slot) if image.slot in slots else 0, "file": name})
    row |= {"output": outputs[0]["file"]} if outputs else {}
    row |= {"outputs": outputs} if outputs and len(slots) > 1 else {}
    return Record(row | fields, files | item_files(item.id, trace, panels, pictures), suspect)


def edited_images(result: Result | Trace) -> list[Image]:
    if isinstance(result, Trace):
        return []
    if isinstance(result.value, Images) and is_edit(result.trace):
        return list(result.value)
    return [result.image] if result.image else []


def image_paths(item: Item) -> list[str]:
    return [str(path) if "://" in str(path) else os.path.abspath(path) for path in item.images]


def _stored(picture: Picture, wanted: bool) -> Picture:
    """As WebP, which takes about half the bytes of the trace's own JPEG."""
    if not wanted:
        return picture.model_copy(update={"data": BLANK})
    pixels = PIL.Image.open(io.BytesIO(base64.b64decode(picture.data.partition(",")[2])))
    if pixels.format != "JPEG" and max(pixels.size) <= PICTURE_SIZE:
        return picture
    pixels.thumbnail((PICTURE_SIZE, PICTURE_SIZE))
    pixels.save(buffer := io.BytesIO(), "webp", quality=_PICTURE_QUALITY, method=2)
    data = f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return picture.model_copy(update={"data": data})


def _suffix(item: Item, edited: Image) -> str:
    """An edited photo or frame is a JPEG, where a PNG would be many times its size."""
    photo = all(PurePath(path).suffix.lower() in (".jpg", ".jpeg", ".heic", ".heif") for path in item.images)
    return ".jpg" if (photo or item.time is not None) and edited.alpha is None else ".png"
