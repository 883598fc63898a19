"""Reads a folder of format 1 or 2 into a temporary database. No file of it is moved or changed."""

import base64
import io
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from ...errors import InputError
from ...trace import load_trace
from ...values import Image
from ..items import Row
from .database import Database
from .item import Exported, StoredItem, file_stem
from .spec import UNNAMED, Spec

Locate = Callable[[str], Path]  # a path within the folder
_GLANCE, _SAME_LEVELS = (32, 32), 16  # compression leaves pictures of this size within so many grey levels
_NO_DOUBT = "Nothing was found to edit."


def migrated(job: Row, file: Locate) -> Database:
    """`job` is what job.json holds."""
    database, description, kept = Database.temporary(), dict(job["description"]), dict(job["kept"])
    rounds = sorted(int(path.name) for path in file("taught").glob("*") if path.name.isdecimal())
    changed = {item.id: item for item in map(_item, _found(file, "changes", "[!.]*.json"))}
    exported = (
        json.loads(listing.read_bytes())["files"] if (listing := file("exported.json")).is_file() else {}
    )
    export_names = {made_from.partition(" ")[0]: name for name, made_from in exported.items()}
    times, pictures = set(), True
    with database.transaction():
        for path in sorted(_found(file, "set-aside", "*/row.json"), key=os.path.getmtime):
            aside = f"set-aside/{path.parent.name}"
            database.history.add(_with_original(_item(path, place=aside), f"{aside}/", file, database))
        for item in (changed.get(each.id, each) for each in _lines(file("results.jsonl"))):
            database.items.put(_with_original(_with_rounds(item, rounds, file, database), "", file, database))
            pictures &= item.pictures
            times.add(item.time)
            for edit in export_names.keys() & {each.file for each in item.edits}:
                entry = {"item": item.id, "edit": edit, "photo": item.photo, "made_from": "format 2"}
                database.exported.put(Exported(name=export_names[edit], **entry))
        records = {n: path for n in rounds if (path := file(f"taught/{n}/round.json")).is_file()}
        database.keep("rounds", list(records))
        for number, path in records.items():
            stored, names = json.loads(path.read_bytes()), ("summary", "rerun", "changes", "label_next")
            database.keep(f"round {number}", {name: stored[name] for name in names if name in stored})
        task = ("question", "program") if job["kind"] == "batch" else ()
        spec = Spec(
            **{name: description.pop(name, None) for name in task},
            kind=job["kind"],
            root=description.pop("input folder", ""),
            inputs=kept.get("inputs", [UNNAMED]),
            fps=_rate(frames := {time for time in times if time is not None}),
            per="frame" if frames else None,
            pictures=pictures,
            export=kept.get("export"),
            keep_metadata=bool(kept.get("keep metadata")),
            description=description,
        )
        database.keep("spec", spec.model_dump(exclude_unset=True))
        database.keep("unfinished", bool(kept.get("unfinished")))
        shown = file("program.txt").read_bytes() if file("program.txt").is_file() else b""
        database.keep("program", kept.get("program") or shown.decode(errors="replace").strip())
    return database


def looks_the_same(item: StoredItem, trace_file: Path, moved: bool) -> bool:
    """Format 1 has no stamps, so a file newer than its trace is compared with the picture there."""
    try:
        if not moved and all(os.path.getmtime(path) < os.path.getmtime(trace_file) for path in item.images):
            return True
        trace, images = load_trace(trace_file), [Image.open(path) for path in item.images]
    except OSError:
        return not moved
    except InputError:
        return item.status == "error"
    if item.sizes != [[image.width, image.height] for image in images]:
        return False
    for image, shown in zip(images, trace.inputs.values(), strict=True):
        data = base64.b64decode(trace.pictures[shown.picture].data.partition(",")[2])
        then = PIL.Image.open(io.BytesIO(data))
        first, second = (
            np.asarray(each.convert("L").resize(_GLANCE), int)
            for each in (then, image.thumbnail(max(then.size)))
        )
        if np.abs(first - second).max() > _SAME_LEVELS:
            return False
    return True


def _rate(times: set[float]) -> float | None:
    """The shortest --fps that gives these frames, whose times are rounded to milliseconds."""
    steps, last = len(times) - 1, max(times, default=0)
    rates = [float(f"{steps / last:.{digits}g}") for digits in range(1, 9)] if steps > 0 else []
    return next((rate for rate in rates if abs(steps / rate - last) < 0.001), None)


def _with_rounds(item: StoredItem, rounds: list[int], file: Locate, database: Database) -> StoredItem:
    """Each round of learning kept the item as it was before."""
    for number in rounds:
        place = f"taught/{number}/before/{file_stem(item.id)}"
        if file(f"{place}/row.json").is_file():
            database.history.add(_item(file(f"{place}/row.json"), place=place, round=item.round))
            item = item.changed(round=number)
    return item


def _with_original(item: StoredItem, under: str, file: Locate, database: Database) -> StoredItem:
    """Those formats dropped all of a photo's doubts at its first correction. It has them again."""
    place = f"{under}originals"
    row = file(f"{place}/rows/{file_stem(item.id)}.json")
    if not (item.corrected and row.is_file()):
        return item
    own = _item(row, place=place, round=item.round, images=item.images, stamps=item.stamps)
    database.history.add(own)
    doubts = {"doubts": own.doubts, "second_look": own.second_look} if own.doubts else {}
    return item.changed(original_confidence=own.confidence, **doubts)


def _lines(path: Path) -> Iterator[StoredItem]:
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []  # an unended line was cut off
    return (_parsed(line, f"Line {n} of {path}") for n, line in enumerate(lines, 1) if line.strip())


def _found(file: Locate, folder: str, pattern: str) -> list[Path]:
    return [file(f"{folder}/{path.relative_to(file(folder))}") for path in file(folder).glob(pattern)]


def _item(path: Path, **fields: Any) -> StoredItem:
    return _parsed(path.read_bytes(), str(path), **fields)


def _parsed(line: bytes, where: str, **fields: Any) -> StoredItem:
    """Those formats did not say which edits hide, so every one counts as such."""
    try:
        row = {"question": None, "trace": "", "notes": []} | json.loads(line)
        doubts = sum(reason != _NO_DOUBT for reason in row.get("second_look", ()))
        return StoredItem.model_validate(row | {"doubts": doubts, "hides": "output" in row} | fields)
    except (ValueError, TypeError, AttributeError, RecursionError):
        fix = "Delete it, and the same command runs its item again."
        raise InputError(f"{where} is damaged. {fix}") from None
