"""The gallery: a page that opens from disk and browses a folder's items.

A page on disk may not fetch, so the rows stand in index.html and each item's report loads as a script.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from ...report import base_css, render_report
from ...report.marks import thumbnail
from ...storage import atomic_path
from ...trace import Trace
from ..items import Panel, Row, file_stem
from .folder import SHARED, Folder
from .found import found_objects

_SHOWN_CHARS = 300


def item_files(item_id: str, trace: Trace, panels: Sequence[Panel]) -> dict[str, bytes]:
    """An item's thumbnail and report. What every report repeats is stored once, and each picture once."""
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
        "report": parts,
        "pictures": pictures,
        "inputs": [pictures.index(data) for data in inputs],
        "panels": [asdict(panel) for panel in panels],
    }
    made[f"gallery/items/{stem}.js"] = _script(stem, item)
    if trace.inputs:
        made[f"gallery/thumbnails/{stem}.jpg"] = thumbnail(trace, found_objects(trace))
    return made


def write_gallery(folder: Folder, title: str, summary: Sequence[Panel] = (), subtitle: str = "") -> Path:
    """Write index.html for the rows so far, and return its path. `summary` goes above the items."""
    assets, path = files("visprog.batch.output") / "assets", folder.path / "index.html"
    read = {name: (assets / f"gallery.{name}").read_text(encoding="utf-8") for name in ("html", "css", "js")}
    page = jinja2.Template(read["html"], autoescape=True).generate(
        kind=folder.job["kind"],
        title=title,
        subtitle=subtitle,
        summary=summary,
        style=base_css() + read["css"],
        script=read["js"],
        entries=(_entry(row, title) for row in folder.rows()),
        downloads=[
            name for name in ("results.csv", "results.jsonl", "coco.json") if path.with_name(name).exists()
        ],
    )
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(page)
    return path


def _entry(row: Row, title: str) -> Row:
    names = ("status", "answer", "confidence", "error", "question", "type", "gold", "correct", "corrected")
    entry = {name: row[name] for name in (*names, "fallback") if row.get(name) is not None}
    entry = {name: value[:_SHOWN_CHARS] if isinstance(value, str) else value for name, value in entry.items()}
    if row.get("question") == title:
        del entry["question"]
    return entry | {"id": row["id"], "stem": file_stem(row["id"]), "output": row.get("output")}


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
