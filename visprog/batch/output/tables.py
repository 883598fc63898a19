"""The files that show a batch's record: the spreadsheet, COCO JSON, the summary and the gallery."""

import contextlib
import csv
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from typing import IO, Any

from ...storage import atomic_path
from ...values import to_text
from ..items import Panel, Row
from ..store.folder import RESULTS, Folder
from ..store.item import FoundObject, StoredItem, frame_name
from .export import ALTERED, DELETED, FAILED, HELD, export
from .flat import LEADING, OPTIONAL, TRAILING, answer_columns, cell_text, fixed_columns
from .gallery import write_gallery
from .summary import listed

SUMMARY = "summary.json"
VIEWS_LOCK = ".views.lock"
_SIDEWAYS, _MIRRORED_X, _MIRRORED_Y = (5, 6, 7, 8), (2, 3, 7, 8), (3, 4, 6, 7)  # EXIF orientations
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")  # with the full-width signs
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")
_LEFT_OUT = {
    HELD: "{count} held back from the export until a person accepts {them} in review: {ids}.",
    FAILED: "Left out of the export: {ids}.",
    DELETED: "{count} deleted from the export, and kept out unless accepted in review: {ids}.",
    ALTERED: "{count} changed by hand in the export, so not brought up to date: {ids}.",
}


def write_outputs(folder: Folder) -> None:
    """The export comes first, since a stale image there may show what a person has had hidden."""
    folder.upgrade()
    with folder.lock(VIEWS_LOCK):
        folder.show()
        exported, spec = export(folder), folder.spec
        write_rows(folder)
        _write_csv(folder)
        _write_coco(folder)
        summary: Row = folder.summary() | {"finished": folder.finished, "export": exported}
        summary["warnings"] = _warnings(summary)
        folder.write({SUMMARY: f"{json.dumps(summary, indent=1)}\n".encode()}, synced=False)
        panels = [Panel("Program", f"<pre>{escape(folder.program)}</pre>")] if folder.program else []
        title = spec.question or ("A program, image by image" if panels else "Questions and answers")
        above = {"answer": summary["text"], "warnings": summary["warnings"]}
        write_gallery(folder, title, panels, os.path.basename(spec.root), **above)


def write_rows(folder: Folder) -> None:
    with _writing(folder, RESULTS) as lines:
        lines.writelines(json.dumps(row) + "\n" for row in folder.rows())


def _warnings(summary: Row) -> list[str]:
    warnings, exported = list(summary["misfits"]), summary["export"]
    if not summary["finished"]:
        warnings.append("The batch has not finished, so this leaves out the inputs that it has not reached.")
    if (looks := summary["second_look"]) and not exported:
        need = "needs" if len(looks) == 1 else "need"
        warnings.append(f"{len(looks):,} {need} a second look: {listed([look['id'] for look in looks])}.")
    causes = defaultdict(list)
    for each in exported["left_out"] if exported else ():
        causes[each["cause"]].append(each["id"])
    for cause, ids in causes.items():
        them = "it" if len(ids) == 1 else "them"
        warnings.append(_LEFT_OUT[cause].format(count=f"{len(ids):,}", them=them, ids=listed(ids)))
    if exported and exported.get("lost"):
        warnings.append(
            f"Nothing was exported, since {exported['folder']} is missing or is not this job's export. "
            "Resume with --export, and that folder's new place or an empty one."
        )
    if summary["hides"]:
        way = f"Share only {exported['folder']}" if exported else "To share the edits alone, add --export DIR"
        warnings.append(f"The run's folder may show what was to be hidden. {way}.")
    return warnings


def as_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which keeps it text."""
    if isinstance(value, list):
        value = cell_text(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE.fullmatch(value):
        return f"'{value}"
    return ("yes" if value else "") if isinstance(value, bool) else value


def _write_csv(folder: Folder) -> None:
    answers: Row = {}
    others: set[str] = set()
    for item in folder.items(gone=True):
        answers |= answer_columns(item)
        others.update(fixed_columns(item))
    columns = [*LEADING, *answers, *TRAILING, *(name for name in OPTIONAL if name in others)]
    # Without the byte order mark, Excel misreads every letter outside ASCII.
    with _writing(folder, "results.csv", "utf-8-sig") as file:
        # Quoted, so that a semicolon in a cell cannot start a new cell where that is the separator.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(as_cell, columns))
        for item in folder.items(gone=True):
            typed = {
                name: to_text(v) if isinstance(v, bool) else v for name, v in answer_columns(item).items()
            }
            writer.writerow(map(as_cell, map((typed | fixed_columns(item)).get, columns)))


def _write_coco(folder: Folder) -> None:
    """Annotations are written as they come, and images are held as text, to spare memory."""
    root, number = folder.spec.root, 0
    images: dict[str, int] = {}
    categories: dict[str, int] = {}
    with _writing(folder, "coco.json") as file:
        info = {"description": "Objects found by visprog batch", "image_root": root}
        file.write(f'{{"info": {json.dumps(info)}, "licenses": [],\n"annotations": [')
        for item in folder.items():
            own = list(_coco_images(folder, item, root))
            image_ids = [images.setdefault(json.dumps(each), len(images) + 1) for each in own]
            for each in item.objects if own else ():
                number, category = number + 1, categories.setdefault(each.label, len(categories) + 1)
                ids = {"id": number, "image_id": image_ids[each.image], "category_id": category}
                annotation = ids | {"item": item.id} | _annotation(each, own[each.image])
                file.write(f"{',' if number > 1 else ''}\n{json.dumps(annotation)}")
        file.write('],\n"images": [')
        for text, n in images.items():
            file.write(f"{',' if n > 1 else ''}\n{json.dumps({'id': n} | json.loads(text))}")
        named = [{"id": n, "name": name} for name, n in categories.items()]
        file.write(f'],\n"categories": {json.dumps(named)}}}\n')


def _coco_images(folder: Folder, item: StoredItem, root: str) -> Iterator[Row]:
    """None for an item that has no image file: a whole video, or a frame that was not stored."""
    paths, inside = item.images, os.path.join(root, "")
    if item.status == "error" or item.source.is_video:
        return
    if item.time is not None:
        frames = (
            os.path.abspath(folder.path / frame_name(name)) for name in (item.reused or item.id, item.id)
        )
        paths = list(filter(os.path.isfile, frames))[:1]
    for path, size, turn in zip(paths, item.sizes, item.orientations or [1] * len(paths), strict=False):
        width, height = size[::-1] if turn in _SIDEWAYS else size
        image: Row = {"file_name": path.removeprefix(inside), "width": width, "height": height}
        image |= {} if turn == 1 else {"orientation": turn}
        yield image | (
            {} if item.time is None else {"video": item.images[0].removeprefix(inside), "time": item.time}
        )


def _annotation(found: FoundObject, image: Row) -> Row:
    """On the file's pixels as they are stored, not upright, since that is what COCO's tools read."""
    turn = image.get("orientation")

    def stored(points: Sequence[float]) -> list[float]:
        xs, ys = (points[1::2], points[::2]) if turn in _SIDEWAYS else (points[::2], points[1::2])
        xs = [round(image["width"] - x, 1) for x in xs] if turn in _MIRRORED_X else xs
        ys = [round(image["height"] - y, 1) for y in ys] if turn in _MIRRORED_Y else ys
        return [each for point in zip(xs, ys, strict=True) for each in point]

    corners = stored(found.box)
    (x0, x1), (y0, y1) = sorted(corners[::2]), sorted(corners[1::2])
    # pycocotools fails on an empty list, and takes a ring of two points for a box.
    rings = [stored(ring) for ring in found.outline or () if len(ring) >= 6]
    return {
        "bbox": [x0, y0, round(x1 - x0, 1), round(y1 - y0, 1)],
        "area": round((x1 - x0) * (y1 - y0), 1) if found.area is None else found.area,
        "segmentation": rings or [[x0, y0, x1, y0, x1, y1, x0, y1]],
        "iscrowd": 0,
        **found.model_dump(include={"score", "name", "value", "drawn"}, exclude_defaults=True),
    }


@contextlib.contextmanager
def _writing(folder: Folder, name: str, encoding: str = "utf-8") -> Iterator[IO[str]]:
    with (
        atomic_path(folder.file(name)) as temporary,
        temporary.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        yield file
