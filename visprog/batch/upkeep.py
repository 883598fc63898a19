"""Keeps a batch's rows true to input files that have changed, gone or moved since the last run."""

import base64
import hashlib
import io
import logging
import os
import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import PIL.Image

from ..errors import InputError
from ..values import Image
from .inputs.manifests import is_piped
from .inputs.selection import Selection
from .inputs.sources import Sources
from .items import Item, Row, file_stem, is_reviewed
from .output.folder import ORIGINALS, Folder, item_names, original_row_name, parse_row, row_line, trace_name
from .output.records import image_paths
from .output.sentences import listed
from .stamps import restamp, same_content

log = logging.getLogger("visprog")

SET_ASIDE, _ROW = "set-aside", "row.json"
_COMPARED = 20  # files that show whether a folder is the one that was run before
_GLANCE, _SAME_LEVELS = (32, 32), 16  # compression leaves pictures of this size within so many grey levels


def moved_from(out: str | Path, sources: Sources) -> str | None:
    """The job's input folder, if it is another than this one and most of its files are here."""
    folder, by_id = Folder(out), {item.id: item for item in sources.items}
    try:
        before = folder.job["description"].get("input folder")
    except InputError:  # a new job, or one whose opening will say what is wrong
        return None
    if not before or before == sources.root:
        return None
    rows = (_moved(row, before, sources.root) for row in folder.rows() if row["status"] != "error")
    same = [
        row["images"] == image_paths(by_id[row["id"]])
        and all(map(os.path.isfile, row["images"]))
        and _stamps_if_unchanged(folder, row, moved=True) is not None
        for row in islice((row for row in rows if row["id"] in by_id), _COMPARED)
    ]
    return before if sum(same) > len(same) / 2 else None


def move_inputs(folder: Folder, before: str, root: str) -> None:
    log.info("The input folder has moved from %s to %s.", before, root)
    folder.rewrite(lambda row: _moved(row, before, root))
    folder.update_job(description=folder.job["description"] | {"input folder": root})


def refresh(
    folder: Folder, sources: Sources, inputs: Sequence[str | Path], exclude: Sequence[str], retry: bool
) -> None:
    """Drop the rows of files that have changed or gone, and with `retry` the failed ones."""
    by_id, scope = {item.id: item for item in sources.items}, _Scope(folder, sources, inputs, exclude)
    dropped: dict[str, list[Row]] = {"changed": [], "removed": [], "failed": []}
    stamps: dict[str, list[str | None]] = {}
    for row in folder.rows():
        if not (item := by_id.pop(row["id"], None)):
            if scope.has_lost(row):
                dropped["removed"].append(row)
        elif row["images"] != image_paths(item):
            continue  # the runner refuses that
        elif (now := _stamps_if_unchanged(folder, row)) is None:
            dropped["changed"].append(row)
        elif retry and row["status"] == "error":
            dropped["failed"].append(row)
        elif now != row.get("stamps"):
            stamps[row["id"]] = now
    gone = {row["id"]: row for rows in dropped.values() for row in rows}
    reviewed = list(filter(is_reviewed, gone.values()))
    for row in reviewed:
        _set_aside(folder, row)

    def kept(row: Row) -> Row | None:
        return (
            None if row["id"] in gone else row | {"stamps": stamps[row["id"]]} if row["id"] in stamps else row
        )

    if gone or stamps:
        folder.rewrite(kept)
    for row in gone.values():
        folder.delete(_all_names(folder, row))
    for kind, said in (("changed", "Changed, so run again"), ("removed", "No longer among the inputs")):
        if dropped[kind]:
            log.info("%s: %s.", said, listed([row["id"] for row in dropped[kind]]))
    if reviewed:
        log.warning(
            "A person's review of %s no longer applies. It is kept in %s, and returns if the same file does.",
            listed([row["id"] for row in reviewed]),
            folder.path / SET_ASIDE,
        )
    _bring_back(folder, by_id | {item.id: item for item in sources.items if item.id in gone})
    folder.keep(inputs=scope.ever)


class _Scope:
    """Tells an item that has left the inputs from one that only this command does not name."""

    def __init__(
        self, folder: Folder, sources: Sources, inputs: Sequence[str | Path], exclude: Sequence[str]
    ) -> None:
        paths = [os.path.abspath(os.path.expanduser(each)) for each in inputs if not is_piped(str(each))]
        names = {path.removeprefix(sources.root) for path in paths}
        # "-" stands for inputs that cannot be named again: a pipe's, and those of a folder of format 1.
        unknown = ["-"] if next(folder.rows(), None) else []
        ever = {
            *folder.job["kept"].get("inputs", unknown),
            *names,
            *(["-"] if len(paths) < len(inputs) else []),
        }
        self.ever, self.whole = sorted(ever), ever == names
        self.excludes = Selection(sources.root, exclude).excludes
        self.folders = tuple(os.path.join(path, "") for path in paths if os.path.isdir(path))
        self.videos = {path for item in sources.items if item.time is not None for path in image_paths(item)}

    def has_lost(self, row: Row) -> bool:
        try:
            for path in row["images"]:
                os.stat(path)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return True
        except OSError:  # a drive or a folder that cannot be read just now
            return False
        return self.whole or any(
            path.startswith(self.folders) or path in self.videos or self.excludes(path)
            for path in row["images"]
        )


def _moved(row: Row, before: str, root: str) -> Row:
    old = os.path.join(before, "")
    paths = [os.path.join(root, path[len(old) :]) if path.startswith(old) else path for path in row["images"]]
    return row | {"images": paths}


def _stamps_if_unchanged(folder: Folder, row: Row, moved: bool = False) -> list[str | None] | None:
    """A file that cannot be read now counts as unchanged, so that an absent drive costs no row."""
    before = row.get("stamps") or [None] * len(row["images"])
    now = [restamp(path, earlier) for path, earlier in zip(row["images"], before, strict=True)]
    same = all(map(same_content, before, now)) if "stamps" in row else _looks_the_same(folder, row, moved)
    return now if same else None


def _looks_the_same(folder: Folder, row: Row, moved: bool) -> bool:
    """A row of format 1 has no stamps, so a file newer than its trace is compared with the picture there."""
    try:
        ran = os.path.getmtime(folder.path / trace_name(row["id"]))
        if not moved and all(os.path.getmtime(path) <= ran for path in row["images"]):
            return True
        trace, images = folder.trace(row["id"]), [Image.open(path) for path in row["images"]]
    except OSError:
        return not moved
    except InputError:
        return row["status"] == "error"
    if row.get("sizes") != [[image.width, image.height] for image in images]:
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


def _all_names(folder: Folder, row: Row) -> list[str]:
    """An item's files, and those that it had before it was corrected."""
    name = original_row_name(row["id"])
    first = next((parse_row(line, name) for line in folder.read([name]).values()), row)
    return [*item_names(row), *(f"{ORIGINALS}/{each}" for each in item_names(first)), name]


def _set_aside(folder: Folder, row: Row) -> None:
    line = row_line(row)
    place = f"{SET_ASIDE}/{file_stem(row['id'])}-{hashlib.sha256(line).hexdigest()[:6]}"
    files = folder.read(_all_names(folder, row)) | {_ROW: line}
    folder.write({f"{place}/{name}": content for name, content in files.items()})


def _bring_back(folder: Folder, waiting: dict[str, Item]) -> None:
    """Give the items that have no row their reviews back, if their files are again what was reviewed."""
    for file in sorted((folder.path / SET_ASIDE).glob(f"*/{_ROW}"), key=os.path.getmtime, reverse=True):
        aside = Folder(file.parent)
        row = parse_row(aside.read([_ROW])[_ROW], str(file))
        item = waiting.get(row["id"])
        if not item or row["status"] == "error" or item.question not in (None, row.get("question")):
            continue
        paths, before = image_paths(item), row.get("stamps", [])
        now = [restamp(path, None) for path in paths]
        if all(now) and len(now) == len(before) and all(map(same_content, before, now)):
            folder.write(aside.read(_all_names(aside, row)))
            folder.append(row | {"images": paths, "stamps": now})
            shutil.rmtree(aside.path, ignore_errors=True)
            log.info("%s is back, with its review.", waiting.pop(item.id).id)
