"""The gallery: a page that opens from disk and browses a folder's items.

A page on disk may not fetch, so the rows stand in index.html and each item's report loads as a script.
"""

import base64
import hashlib
import json
import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from ...report import render_report, stream_page, without_flags
from ...report.marks import thumbnail
from ...storage import atomic_path
from ...trace import Trace
from ...trace.linked import linked_json
from ...values import clock
from ..items import Panel, Row
from ..store.folder import SHARED, Folder
from ..store.item import StoredItem, file_stem, trace_name
from .flat import cell_text, record_columns
from .found import found_objects

_SHOWN_CHARS = 300
_REPEATED = re.compile(r'(<style>.*?</style>|<script.*</script>|data:image/[^"]+)', re.DOTALL)
_DOWNLOADS = ("results.csv", "results.jsonl", "coco.json", "summary.json")
_SHOWN = (
    *("status", "answer", "confidence", "error", "question", "type", "gold", "correct", "fallback"),
    *("corrected", "accepted", "original_answer", "second_look", "edited", "time", "reused"),
)


def item_files(item_id: str, trace: Trace, panels: Sequence[Panel], thumbnails: bool) -> dict[str, bytes]:
    """An item's trace, report and thumbnail. Each picture, and what every report repeats, is stored once."""
    stem, pictures = file_stem(item_id), [picture.data for picture in trace.pictures.values()]
    made: dict[str, bytes] = {}
    parts: list[Any] = []  # text, a picture's position, or a shared block's name in a list
    for piece in _REPEATED.split(render_report(trace)):
        if piece.startswith(("<style", "<script")):
            name, script = _shared(piece)
            made[f"{SHARED}/{name}.js"] = script
            parts.append([name])
        else:
            parts.append(pictures.index(piece) if piece in pictures else piece)
    inputs = [trace.pictures[image.picture].data for image in trace.inputs.values()]
    item = {
        "pictures": pictures,
        "deflated": base64.b64encode(zlib.compress(json.dumps(parts).encode())).decode(),
        "inputs": [pictures.index(data) for data in inputs],
        "panels": [asdict(panel) for panel in panels],
    }
    report = f"gallery/items/{stem}.js"
    made[report] = _script(stem, item)
    linked = linked_json(trace, f"../{report}", made[report] if thumbnails else b"")
    if trace.inputs and thumbnails:
        made[f"gallery/thumbnails/{stem}.jpg"] = thumbnail(trace, found_objects(trace))
    return {trace_name(item_id): linked} | made


def write_gallery(
    folder: Folder,
    title: str,
    summary: Sequence[Panel] = (),
    subtitle: str = "",
    *,
    answer: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> Path:
    """Write index.html for the rows so far, and return its path. The other arguments go above the items."""
    root, path = os.path.join(folder.spec.root, ""), folder.path / "index.html"
    page = stream_page(
        "gallery.html",
        kind=folder.kind,
        title=title,
        subtitle=subtitle,
        summary=summary,
        answer=answer,
        warnings=warnings,
        entries=(_entry(item, title, root) for item in folder.items(gone=True)),
        downloads=[name for name in _DOWNLOADS if path.with_name(name).exists()],
    )
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(page)
    return path


def _entry(item: StoredItem, title: str, root: str) -> Row:
    row = item.row() | {"error": item.error and without_flags(item.error)}
    entry = {name: row[name] for name in _SHOWN if row.get(name) is not None}
    entry = {name: value[:_SHOWN_CHARS] if isinstance(value, str) else value for name, value in entry.items()}
    if item.question == title:
        del entry["question"]
    if columns := record_columns(item):
        entry["columns"] = {name: cell_text(value)[:_SHOWN_CHARS] for name, value in columns.items()}
    if item.time is not None:
        entry |= {"clip": item.images[0].removeprefix(root), "clock": clock(item.time)}
    if item.output:  # an edit's "answer" is its size in pixels, which is no use in a filter or a chart
        entry.pop("answer", None)
    if not item.pictures:
        entry["thumbnail"] = False
    if item.held:
        entry["held"] = True
    return entry | {"id": item.id, "stem": file_stem(item.id), "output": item.output}


@cache
def _shared(block: str) -> tuple[str, bytes]:
    name = hashlib.sha256(block.encode()).hexdigest()[:16]
    return name, _script(name, block)


def _script(name: str, value: Any) -> bytes:
    return f"loaded({json.dumps(name)}, {json.dumps(value)});\n".encode()
