"""What an item leaves in the folder: its result and its files."""

import base64
import contextlib
import io
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import PIL.Image

from ...engine import Engine, Result
from ...explanations import explain
from ...report import concealed
from ...trace import Trace
from ...trace.linked import BLANK
from ...trace.schema import Picture
from ...values import Image, Images, Video
from ..items import Item, Panel, Row
from ..store.folder import Files
from ..store.item import StoredItem, file_stem, trace_name
from .found import found_fields, is_edit
from .gallery import item_files

PICTURE_SIZE = 512  # thousands of traces should not outweigh their photos
_PICTURE_QUALITY = 50


class _Scratch:
    """Holds a clip, which is too large for memory, for as long as its record lives."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="visprog-"))
        weakref.finalize(self, shutil.rmtree, self.path, True)


@dataclass(frozen=True)
class Record:
    """Plain data, so that it can be made on one machine and written on another."""

    item: StoredItem
    files: Files
    suspect: bool = False  # it failed, through its own fault or through one that every item will meet
    stuck: bool = False  # it ran out of time inside a model, which no other item can now use
    scratch: _Scratch | None = None


@contextlib.contextmanager
def small_pictures(engine: Engine) -> Iterator[None]:
    """Within the block, the engine's traces have pictures of the size that a folder stores."""
    size, engine.picture_size = engine.picture_size, PICTURE_SIZE
    try:
        yield
    finally:
        engine.picture_size = size


def make_record(
    item: Item, result: Result | Trace, fields: Row, panels: Sequence[Panel] = (), pictures: bool = True
) -> Record:
    whole = result if isinstance(result, Trace) else result.trace
    trace = concealed(whole)
    stored = {name: _stored(picture, pictures) for name, picture in trace.pictures.items()}
    trace = trace.model_copy(update={"pictures": stored})
    files: dict[str, bytes | Path] = dict(item_files(item.id, trace, panels, pictures))
    outputs, slots, scratch = [], list(trace.inputs), None
    for number, image in enumerate(edited_images(result), 1):
        suffix = _suffix(item, image)
        name = f"images/{file_stem(item.id)}{f'-{number}' if number > 1 else ''}{suffix}"
        if isinstance(image, Video):
            scratch = scratch or _Scratch()
            files[name] = clip = scratch.path / f"{number}{suffix}"
            image.save(clip)
        else:
            files[name] = image.encode(suffix)
        outputs.append({"image": slots.index(image.slot) if image.slot in slots else 0, "file": name})
    row: Row = {
        "id": item.id,
        "status": trace.status,
        "answer": trace.answer,
        "confidence": trace.confidence,
        "seconds": round(trace.seconds.get("total", 0.0) - trace.seconds.get("load", 0.0), 4),
        "error": trace.error,
        "question": item.question or trace.question,
        "images": item.paths,
        "trace": trace_name(item.id),
        "notes": trace.notes if isinstance(result, Trace) else result.notes,
        "explanation": explain(trace).text if trace.answer is not None else "",
        "fallback": bool(trace.plan and trace.plan.fallback),
        "misfits": trace.plan.misfits if trace.plan and not trace.program_edited else [],
        "time": item.time,
        "pictures": pictures,
        "output": outputs[0]["file"] if outputs else None,
        "outputs": outputs if len(slots) > 1 else [],
    }
    return Record(StoredItem.model_validate(row | found_fields(whole) | fields), files, scratch=scratch)


def edited_images(result: Result | Trace) -> list[Image]:
    if isinstance(result, Trace):
        return []
    if isinstance(result.value, Images) and is_edit(result.trace):
        return list(result.value)
    return [result.image] if result.image else []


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
    if isinstance(edited, Video):
        return edited.suffix.lower()
    photo = all(PurePath(path).suffix.lower().startswith((".jpg", ".jpeg", ".hei")) for path in item.images)
    return ".jpg" if (photo or item.time is not None) and edited.alpha is None else ".png"
