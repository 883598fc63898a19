"""The files that a batch derives from its rows: the spreadsheet, COCO JSON, the summary and the gallery."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain
from typing import IO, Any

from ...storage import atomic_path, write_atomic
from ..items import Panel, Row
from .export import export
from .flat import COLUMNS, cell_text, cells
from .folder import PROGRAM, Folder
from .gallery import write_gallery
from .sentences import listed

CSV, COCO, SUMMARY = "results.csv", "coco.json", "summary.json"
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")  # with the full-width signs
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


def write_outputs(folder: Folder) -> None:
    """The export comes first, since a stale image there may show what a person has had hidden."""
    exported = export(folder)
    _write_csv(folder)
    _write_coco(folder)
    description = folder.job["description"]
    summary: Row = folder.summary() | {"export": exported}
    summary["warnings"] = _warnings(summary)
    write_atomic(folder.path / SUMMARY, json.dumps(summary, indent=1) + "\n")
    # Format 1 has the program only in program.txt.
    program = folder.job["kept"].get("program") or b"".join(folder.read([PROGRAM]).values()).decode(
        errors="replace"
    )
    panels = [Panel("Program", f"<pre>{escape(program.strip())}</pre>")] if program else []
    title = description.get("question") or (
        "A program, image by image" if program else "Questions and answers"
    )
    subtitle = os.path.basename(description.get("input folder", ""))
    write_gallery(folder, title, panels, subtitle, answer=summary["text"], warnings=summary["warnings"])


def _warnings(summary: Row) -> list[str]:
    warnings, exported = list(summary["misfits"]), summary["export"]
    if looks := summary["second_look"]:
        need = "needs" if len(looks) == 1 else "need"
        warnings.append(f"{len(looks):,} {need} a second look: {listed([look['id'] for look in looks])}.")
    if exported and exported["left_out"]:
        warnings.append(f"Left out of the export: {listed([each['id'] for each in exported['left_out']])}.")
    if summary["holds_originals"]:
        way = f"Share only {exported['folder']}" if exported else "To share the edits alone, add --export DIR"
        warnings.append(f"The run's folder still holds the unedited originals. {way}.")
    return warnings


def as_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which keeps it text."""
    if isinstance(value, list):
        value = cell_text(value)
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
        columns = list(dict.fromkeys(chain(COLUMNS, (name for row in folder.rows() for name in cells(row)))))
        writer.writerow(map(as_cell, columns))
        writer.writerows([as_cell(row.get(name)) for name in columns] for row in map(cells, folder.rows()))


def _write_coco(folder: Folder) -> None:
    root = folder.job["description"].get("input folder", "")
    image_ids: dict[tuple[str, float | None], int] = {}
    categories: dict[str, int] = {}

    def rows() -> Iterator[Row]:
        return (row for row in folder.rows() if row["status"] != "error" and row.get("sizes"))

    def images() -> Iterator[Row]:
        for row in rows():
            for path, (width, height) in zip(row["images"], row["sizes"], strict=True):
                if (key := (path, row.get("time"))) not in image_ids:
                    image_ids[key] = len(image_ids) + 1
                    name = path.removeprefix(os.path.join(root, ""))
                    image = {"id": image_ids[key], "file_name": name, "width": width, "height": height}
                    yield image | _picked(row, "time")

    def annotations() -> Iterator[Row]:
        objects = ((row, item) for row in rows() for item in row["objects"])
        for number, (row, item) in enumerate(objects, 1):
            x0, y0, x1, y1 = item["box"]
            # pycocotools fails on an empty list, and takes a ring of two points for a box.
            rings = [ring for ring in item.get("outline", []) if len(ring) >= 6]
            yield {
                "id": number,
                "image_id": image_ids[row["images"][item["image"]], row.get("time")],
                "category_id": categories.setdefault(item["label"], len(categories) + 1),
                "bbox": [x0, y0, round(x1 - x0, 1), round(y1 - y0, 1)],
                "area": item.get("area", round((x1 - x0) * (y1 - y0), 1)),
                "segmentation": rings or [[x0, y0, x1, y0, x1, y1, x0, y1]],
                "iscrowd": 0,
                "score": item["score"],
                "item": row["id"],
                **_picked(item, "name", "value", "drawn"),
            }

    with atomic_path(folder.path / COCO) as temporary, temporary.open("w", encoding="utf-8") as file:
        info = {"description": "Objects found by visprog batch", "image_root": root}
        file.write(f'{{"info": {json.dumps(info)}, "licenses": []')
        _write_list(file, "images", images())
        _write_list(file, "annotations", annotations())
        _write_list(file, "categories", ({"id": n, "name": name} for name, n in categories.items()))
        file.write("}\n")


def _picked(fields: Row, *names: str) -> Row:
    return {name: fields[name] for name in names if name in fields}


def _write_list(file: IO[str], name: str, entries: Iterable[Row]) -> None:
    file.write(f',\n"{name}": [')
    file.writelines(f"{',' if n else ''}\n{json.dumps(entry)}" for n, entry in enumerate(entries))
    file.write("]")
