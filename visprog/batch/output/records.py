"""What an item leaves in the folder: its result and its files."""

import base64
import io
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import PIL.Image

from ...engine import Result
from ...explanations import explain
from ...report.privacy import concealed, is_edit
from ...storage import DiskCache
from ...trace import Trace
from ...trace.linked import BLANK
from ...trace.schema import Picture
from ...values import Image, Video
from ...values.loading.video import clock
from ..items import Item, Panel, Row
from ..stamps import digest_of
from ..store.item import StoredItem, file_stem, trace_name
from .found import found_fields
from .gallery import item_files

_PICTURE_SIZE = 512  # thousands of traces should not outweigh their photos
_PICTURE_QUALITY = 50


@dataclass
class Record:
    """Plain data, so that it can be made on one machine and written on another."""

    item: StoredItem
    files: dict[str, bytes | Path]
    suspect: bool = False  # it failed, through its own fault or through one that every item will meet
    stuck: bool = False  # it ran out of time inside a model, which no other item can now use


def make_record(
    item: Item, result: Result | Trace, fields: Row, panels: Sequence[Panel] = (), pictures: bool = True
) -> Record:
    whole, drafts = (result, []) if isinstance(result, Trace) else (result.trace, result.drafts)
    trace = concealed(whole.model_copy(update={"pictures": _pictures(result, pictures)}))
    edits = {
        f"images/{file_stem(item.id)}{f'-{n}' if n > 1 else ''}{_suffix(item, image)}": image
        for n, image in enumerate(drafts, 1)
    }
    slots = {slot: n for n, slot in enumerate(trace.inputs)}
    outputs = [{"image": slots.get(image.slot or "", 0), "file": name} for name, image in edits.items()]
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
    stored = StoredItem.model_validate(row | found_fields(whole) | fields)
    record = Record(stored, {**item_files(item.id, trace, panels, pictures)})
    for name, image in edits.items():
        if isinstance(image, Video):  # too large for memory, so it waits on disk while the record lives
            record.files[name] = clip = Path(tempfile.mkdtemp(prefix="visprog-"), Path(name).name)
            weakref.finalize(record, shutil.rmtree, clip.parent, True)
            image.save(clip)
        else:
            record.files[name] = image.encode(Path(name).suffix)
    record.item = stored.changed(digests={name: digest_of(record.files[name]) for name in edits})
    return record


def reused(result: Result, frame: Item) -> Result:
    """The result of `frame`, for a later one."""
    when = clock(frame.time or 0)
    note = f"This frame barely differs from the one at {when}, whose answer and picture are reused."
    changes = {"notes": [*result.trace.notes, note], "seconds": {}}
    return replace(result, trace=result.trace.model_copy(update=changes))


def _pictures(result: Result | Trace, wanted: bool) -> dict[str, Picture]:
    """Small, and as WebP, which takes about half the bytes of a JPEG."""
    trace = result if isinstance(result, Trace) else result.trace
    if not wanted:
        data = dict.fromkeys(trace.pictures, BLANK)
    elif isinstance(result, Trace):
        data = {}
    else:
        # Another batch then need not decode the photo. What an edit covers is kept nowhere.
        models = result.engine.models
        cache = models.disk if models.caching and not is_edit(trace) else None
        data = {name: _webp(image, cache) for name, image in result.shown.items()}
    return {name: p.model_copy(update={"data": data.get(name, p.data)}) for name, p in trace.pictures.items()}


def _webp(image: Image, cache: DiskCache | None) -> str:
    key = f"gallery {image.key}" if cache else ""
    if not (data := cache and cache.get(key)):
        picture, buffer = image.thumbnail(_PICTURE_SIZE), io.BytesIO()
        if image.alpha is not None:
            picture.putalpha(PIL.Image.fromarray(image.alpha).resize(picture.size))
        picture.save(buffer, "webp", quality=_PICTURE_QUALITY, method=2)
        data = buffer.getvalue()
        if cache:
            cache.put(key, data)
    return f"data:image/webp;base64,{base64.b64encode(data).decode()}"


def _suffix(item: Item, edited: Image) -> str:
    """An edited photo or frame is a JPEG, where a PNG would be many times its size."""
    if isinstance(edited, Video):
        return edited.suffix.lower()
    photo = all(Path(path).suffix.lower().startswith((".jpg", ".jpeg", ".hei")) for path in item.images)
    return ".jpg" if (photo or item.time is not None) and edited.alpha is None else ".png"
