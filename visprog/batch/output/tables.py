"""The files that a batch derives from its rows: the spreadsheet, COCO JSON and the gallery."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator
from html import escape
from typing import IO, Any

from ...storage import atomic_path
from ..items import Panel, Row
from .folder import PROGRAM, Folder
from .gallery import write_gallery

CSV, COCO = "results.csv", "coco.json"
_COLUMNS = (
    *("id", "status", "answer", "confidence", "seconds", "error"),
    *("question", "images", "output", "corrected", "notes"),
)
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")  # with the full-width signs
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


def write_outputs(folder: Folder) -> None:
    _write_csv(folder)
    _write_coco(folder)
    description, program = folder.job["description"], folder.path / PROGRAM
    text = program.read_text("utf-8", "replace").strip() if program.exists() else None
    summary = [Panel("Program", f"<pre>{escape(text)}</pre>")] if text else []
    title = description.get("question") or ("A program, image by image" if text else "Questions and answers")
    write_gallery(folder, title, summary, os.path.basename(description.get("input folder", "")))


def as_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which keeps it text."""
    if isinstance(value, list):
        value = " | ".join(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE.fullmatch(value):
        return f"'{value}"
    return "yes" if value is True else value


def _write_csv(folder: Folder) -> None:
    with (
        atomic_path(folder.path / CSV) as temporary,
        # Without the byte order mark, Excel misreads every letter outside ASCII.
        temporary.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        # Quoted, so that a semicolon in a cell cannot start a new cell where that is the separator.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(_COLUMNS)
        writer.writerows([as_cell(row.get(column)) for column in _COLUMNS] for row in folder.rows())


def _write_coco(folder: Folder) -> None:
    root = folder.job["description"].get("input folder", "")
    image_ids: dict[str, int] = {}
    categories: dict[str, int] = {}

    def rows() -> Iterator[Row]:
        return (row for row in folder.rows() if row["status"] != "error" and row.get("sizes"))

    def images() -> Iterator[Row]:
        for row in rows():
            for path, (width, height) in zip(row["images"], row["sizes"], strict=True):
                if path not in image_ids:
                    image_ids[path] = len(image_ids) + 1
                    name = path.removeprefix(os.path.join(root, ""))
                    yield {"id": image_ids[path], "file_name": name, "width": width, "height": height}

    def annotations() -> Iterator[Row]:
        objects = ((row, item) for row in rows() for item in row["objects"])
        for number, (row, item) in enumerate(objects, 1):
            x0, y0, x1, y1 = item["box"]
            yield {
                "id": number,
                "image_id": image_ids[row["images"][item["image"]]],
                "category_id": categories.setdefault(item["label"], len(categories) + 1),
                "bbox": [x0, y0, round(x1 - x0, 1), round(y1 - y0, 1)],
                "area": item.get("area", round((x1 - x0) * (y1 - y0), 1)),
                "segmentation": item.get("outline", []),
                "iscrowd": 0,
                "score": item["score"],
                "item": row["id"],
            }

    with atomic_path(folder.path / COCO) as temporary, temporary.open("w", encoding="utf-8") as file:
        info = {"description": "Objects found by visprog batch", "image_root": root}
        file.write(f'{{"info": {json.dumps(info)}, "licenses": []')
        _write_list(file, "images", images())
        _write_list(file, "annotations", annotations())
        _write_list(file, "categories", ({"id": n, "name": name} for name, n in categories.items()))
        file.write("}\n")


def _write_list(file: IO[str], name: str, entries: Iterable[Row]) -> None:
    file.write(f',\n"{name}": [')
    file.writelines(f"{',' if n else ''}\n{json.dumps(entry)}" for n, entry in enumerate(entries))
    file.write("]")
