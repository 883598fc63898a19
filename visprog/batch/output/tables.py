"""The files that show a batch's record: the spreadsheet, COCO JSON, the summary and the gallery."""

import csv
import json
import os
import re
from collections import defaultdict
from html import escape
from typing import Any

from ...storage import atomic_path, write_atomic
from ...values import to_text
from ..items import Panel, Row
from ..store.folder import RESULTS, Folder
from .coco import write_coco
from .export import ALTERED, DELETED, FAILED, HELD, export
from .flat import LEADING, OPTIONAL, TRAILING, answer_columns, cell_text, fixed_columns
from .gallery import write_gallery
from .sentences import listed

CSV, SUMMARY = "results.csv", "summary.json"
VIEWS_LOCK = ".views.lock"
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
    with folder.lock(VIEWS_LOCK):
        folder.show()
        exported, spec = export(folder), folder.spec
        write_rows(folder)
        _write_csv(folder)
        write_coco(folder)
        summary: Row = folder.summary() | {"finished": folder.finished, "export": exported}
        summary["warnings"] = _warnings(summary)
        write_atomic(folder.path / SUMMARY, json.dumps(summary, indent=1) + "\n")
        panels = [Panel("Program", f"<pre>{escape(folder.program)}</pre>")] if folder.program else []
        title = spec.question or ("A program, image by image" if panels else "Questions and answers")
        above = {"answer": summary["text"], "warnings": summary["warnings"]}
        write_gallery(folder, title, panels, os.path.basename(spec.root), **above)


def write_rows(folder: Folder) -> None:
    with atomic_path(folder.file(RESULTS)) as temporary, temporary.open("w") as lines:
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
    with (
        atomic_path(folder.file(CSV)) as temporary,
        # Without the byte order mark, Excel misreads every letter outside ASCII.
        temporary.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        # Quoted, so that a semicolon in a cell cannot start a new cell where that is the separator.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(as_cell, columns))
        for item in folder.items(gone=True):
            typed = answer_columns(item).items()
            cells = {name: to_text(v) if isinstance(v, bool) else v for name, v in typed} | fixed_columns(
                item
            )
            writer.writerow([as_cell(cells.get(name)) for name in columns])
