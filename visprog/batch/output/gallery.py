"""The gallery: a page that opens from disk and browses a folder's items.

A page on disk may not fetch, so the rows stand in index.html and each item's report loads as a script.
"""

import base64
import hashlib
import io
import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import PIL.Image

from ...report import base_css, render_report
from ...report.marks import thumbnail
from ...storage import atomic_path
from ...trace import Trace
from ...trace.linked import linked_json
from ..items import Panel, Row
from ..store.folder import SHARED, Folder
from ..store.item import StoredItem, file_stem, trace_name
from .flat import cell_text, record_columns
from .found import found_objects

_SHOWN_CHARS = 300
_SCRIPTS = ("gallery.js", "charts.js", "viewer.js")
_DOWNLOADS = ("results.csv", "results.jsonl", "coco.json", "summary.json")
_SHOWN = (
    *("status", "answer", "confidence", "error", "question", "type", "gold", "correct", "fallback"),
    *("corrected", "accepted", "original_answer", "second_look", "edited", "time", "reused"),
    *("result", "gone", "taken_back"),
)


def item_files(item_id: str, trace: Trace, panels: Sequence[Panel], thumbnails: bool) -> dict[str, bytes]:
    """An item's trace, report and thumbnail. Each picture, and what every report repeats, is stored once."""
    stem, pictures = file_stem(item_id), [picture.data for picture in trace.pictures.values()]
    made: dict[str, bytes] = {}
    parts: list[Any] = []  # text, a picture's position, or a shared block's name in a list
    for position, piece in enumerate(_split_blocks(render_report(trace))):
        if position % 2:
            name = hashlib.sha256(piece.encode(errors="replace")).hexdigest()[:16]
            made[f"{SHARED}/{name}.js"] = _script(name, piece)
            parts.append([name])
        else:
            parts += _split_pictures(piece, pictures)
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
        made[f"gallery/thumbnails/{stem}.jpg"] = _lighter(thumbnail(trace, found_objects(trace)))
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
    root = os.path.join(folder.spec.root, "")
    assets, path = files("visprog.batch.output") / "assets", folder.path / "index.html"
    read = {name: (assets / name).read_text(encoding="utf-8") for name in ("gallery.html", "gallery.css")}
    page = jinja2.Template(read["gallery.html"], autoescape=True).generate(
        kind=folder.kind,
        title=title,
        subtitle=subtitle,
        summary=summary,
        answer=answer,
        warnings=warnings,
        style=base_css() + read["gallery.css"],
        script="\n".join((assets / name).read_text(encoding="utf-8") for name in _SCRIPTS),
        entries=(_entry(item, title, root) for item in folder.items(gone=True)),
        downloads=[name for name in _DOWNLOADS if path.with_name(name).exists()],
    )
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(page)
    return path


def _entry(item: StoredItem, title: str, root: str) -> Row:
    row = item.row()
    entry = {name: row[name] for name in _SHOWN if row.get(name) is not None}
    entry = {name: value[:_SHOWN_CHARS] if isinstance(value, str) else value for name, value in entry.items()}
    if item.question == title:
        del entry["question"]
    if columns := record_columns(item):
        entry["columns"] = {name: cell_text(value)[:_SHOWN_CHARS] for name, value in columns.items()}
    if item.time is not None:
        entry["clip"] = item.images[0].removeprefix(root)
    if not item.pictures:
        entry["thumbnail"] = False
    if item.held:
        entry["held"] = True
    return entry | {"id": item.id, "stem": file_stem(item.id), "output": item.output}


def _lighter(jpeg: bytes) -> bytes:
    PIL.Image.open(io.BytesIO(jpeg)).save(buffer := io.BytesIO(), "jpeg", quality=50, optimize=True)
    return buffer.getvalue()


def _split_blocks(html: str) -> list[str]:
    """Text and style sheets or scripts, in turn."""
    return re.split(r"(<style[ >].*?</style>|<script[ >].*?</script>)", html, flags=re.DOTALL)


def _split_pictures(text: str, pictures: list[str], start: int = 0) -> Iterator[str | int]:
    if start == len(pictures):
        yield text
        return
    for n, piece in enumerate(text.split(pictures[start])):
        if n:
            yield start
        yield from _split_pictures(piece, pictures, start + 1)


def _script(name: str, value: Any) -> bytes:
    return f"loaded({json.dumps(name)}, {json.dumps(value)});\n".encode()
