"""The export: a folder of edits alone, under their inputs' names, that is safe to pass on.

A file there is replaced or deleted only if it holds what this job wrote. One that a person deleted stays out.
"""

import contextlib
import hashlib
import io
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

import PIL.Image
from pydantic import BaseModel

from ...errors import InputError
from ...storage.files import write_error
from ...values.loading.metadata import kept_exif
from ..items import Row
from ..store.database import key
from ..store.folder import Folder, write_file
from ..store.item import StoredItem

_KEPT_SUFFIXES = {".jpg": (".jpg", ".jpeg"), ".png": (".png", ".webp", ".tif", ".tiff")}  # by the edit's own
HELD, FAILED, DELETED, ALTERED = "held", "failed", "deleted", "altered"  # why an item is left out
_PROOFS = 50  # files that show whether a folder is this job's export


class Exported(BaseModel):
    """A file of the export. It is recorded before it is touched, so that an interrupted export knows it."""

    name: str
    edit: str = ""  # its file in images/; empty once that belongs to another photo
    item: str = ""
    photo: str = ""  # the input's content, and a frame's time
    made_from: str = ""
    digests: list[str] = []  # what this job wrote there; two while one replaces the other
    state: Literal["unchecked", "changing", "written", "deleted"] = "changing"  # format 2 kept no digest


class _Wanted(NamedTuple):
    item: str
    photo: str
    source: str
    time: float | None
    file: Path  # the edit


def choose_export(folder: Folder, target: Path) -> None:
    """For `--export`: a new or empty folder, or the job's own export, wherever that is now."""
    if not _holds_own_files(folder, target) and (target != export_folder(folder) or not target.exists()):
        _start_afresh(folder)
    folder.keep("export", {"folder": str(target), "job": str(folder.path.resolve())})


def check_export(folder: Folder, target: Path) -> None:
    own = folder.path.resolve()
    if target.is_relative_to(own) or own.is_relative_to(target):
        raise InputError(f"--export {target} overlaps --out {folder.path}. Give two separate folders.")
    known = folder.exists and (target == export_folder(folder) or _holds_own_files(folder, target))
    if not known and _holds_files(target):
        raise InputError(f"{target} already holds other files. Give --export a new or empty folder.")


def export_folder(folder: Folder) -> Path | None:
    """A job that was moved or copied finds its export by what it holds: beside it, or where it was."""
    here, spec = folder.path.resolve(), folder.spec
    if not spec.export:
        return None
    last = folder.database.fact("export") or {"folder": os.path.normpath(here / spec.export), "job": None}
    target = Path(last["folder"])
    if last["job"] == str(here):
        return target
    beside = target
    with contextlib.suppress(ValueError):  # it is on another drive
        beside = Path(os.path.normpath(here / os.path.relpath(target, last["job"] or here)))
    if _holds_own_files(folder, beside):
        return beside
    is_copy = last["job"] and Folder(last["job"]).exists
    if not is_copy and _holds_own_files(folder, target):
        return target
    return None if _holds_files(beside) else beside


def export(folder: Folder) -> Row | None:
    """Bring the export up to date, and say what it holds and what was left out."""
    if not folder.spec.export:
        return None
    target, place = export_folder(folder), folder.database.fact("export", {})
    if target:
        folder.may_export_to(target)
    if target and place.get("job") != str(folder.path.resolve()):
        choose_export(folder, target)
    known = _known(folder)
    if not target or not (
        target.is_dir() or all(each.state in ("deleted", "changing") for each in known.values())
    ):
        return {"folder": place.get("folder", folder.spec.export), "lost": True, "images": 0, "left_out": []}
    for each in known.values():
        if each.state == "written" and not os.path.lexists(target / each.name):
            _record(folder, each, state="deleted")
        elif each.state == "unchecked":
            _check(folder, target, each)
    wanted, left_out = _wanted(folder, known.values())
    names = {each.edit: each.name for each in known.values() if each.edit in wanted}
    for each in list(known.values()):
        if each.state != "deleted" and each.edit and each.edit not in wanted:
            if _withdraw(folder, target, each):
                del known[each.name]
            else:
                left_out.append(
                    _left_out(each.item, ALTERED, f"{each.name} was changed by hand, so it stays.")
                )
    names |= _new_names(folder, target, {e: w for e, w in wanted.items() if e not in names}, known)
    for edit, name in names.items():
        entry = known.setdefault(name, Exported(name=name, edit=edit))
        if problem := _publish(folder, target, entry, wanted[edit]):
            left_out.append(problem)
    images = sum(each.state == "written" for each in known.values())
    return {"folder": str(target), "images": images, "left_out": left_out}


def deleted_items(folder: Folder) -> set[str]:
    return {each.item for each in _known(folder).values() if each.state == "deleted"}


def allow_again(folder: Folder, item: StoredItem) -> None:
    """A person has accepted an item that was deleted from the export."""
    for each in _known(folder, "WHERE file LIKE '%\"deleted\"%'").values():
        if each.state == "deleted" and each.item == item.id:
            _forget(folder, each)


def release(folder: Folder, item: StoredItem) -> None:
    """Another photo has taken the name of one that is gone. The earlier export stays until a prune."""
    for each in _known(folder).values():
        if each.item == item.id:
            _record(folder, each, edit="", item="")


def prune_export(folder: Folder) -> None:
    for each in _known(folder).values():
        if not each.edit and each.state != "deleted":
            _record(folder, each, edit="pruned")


def _wanted(folder: Folder, known: Iterable[Exported]) -> tuple[dict[str, _Wanted], list[Row]]:
    """By their files in images/, the edits that may be published; and each item that may not, with why."""
    states = Counter[tuple[str, bool]]()
    for each in known:
        states.update((name, each.state == "deleted") for name in (each.item, f"photo {each.photo}"))
    corrected = {_photo(item): item.id for item in folder.items(gone=True) if item.corrected and item.hides}
    wanted, left_out = {}, []
    for item in folder.items(gone=True):
        photo = _photo(item)
        same = photo if item.content and not item.is_reviewed else None  # a renamed or copied file
        if not item.edits:
            left_out.append(_left_out(item.id, FAILED, item.error or "Its result is not an image."))
        elif item.held:
            left_out.append(_left_out(item.id, HELD, item.held))
        elif states[item.id, True] or (states[f"photo {same}", True] and not states[item.id, False]):
            left_out.append(_left_out(item.id, DELETED, "A person deleted it from the export."))
        elif same in corrected:
            left_out.append(
                _left_out(item.id, HELD, f"A person corrected the same photo as {corrected[same]}.")
            )
        else:
            for edit in item.edits:
                file = folder.file(item.kept_at(edit.file))
                wanted[edit.file] = _Wanted(item.id, photo, item.images[edit.image], item.time, file)
    return wanted, left_out


def _new_names(folder: Folder, target: Path, new: dict[str, _Wanted], known: Iterable[str]) -> dict[str, str]:
    """A name that is another input's, or a file of someone else's, gives way to one with a number."""
    if not new:
        return {}
    root = folder.spec.root
    inputs = {path for item in folder.items(gone=True) for path in item.images if os.path.isabs(path)}
    with contextlib.suppress(ValueError):  # on several drives, there is no common folder
        root = os.path.commonpath([root, *map(os.path.dirname, inputs)])
    others = {_relative(path, root).lower() for path in inputs}  # in lower case, since many disks ignore it
    taken, names = {name.lower() for name in known}, {}
    for edit, wanted in new.items():
        plain, own = _relative(wanted.source, root), os.path.splitext(edit)[1]
        stem, suffix = os.path.splitext(plain)
        stem += "" if wanted.time is None else f"-{wanted.time:08.3f}s"
        suffix = suffix if suffix.lower() in _KEPT_SUFFIXES.get(own, [own]) else own
        name, number = stem + suffix, 1
        while (
            name.lower() in taken
            or (name != plain and name.lower() in others)
            or os.path.lexists(target / name)
        ):
            number += 1
            name = f"{stem}-{number}{suffix}"
        taken.add(name.lower())
        names[edit] = name
    return names


def _publish(folder: Folder, target: Path, entry: Exported, wanted: _Wanted) -> Row | None:
    """What kept it from being written, if anything did."""
    metadata, file = folder.spec.keep_metadata, target / entry.name
    try:
        status = wanted.file.stat()
        made_from = f"{wanted.file.parent.parent.name} {status.st_size}:{status.st_mtime_ns} {metadata}"
        if entry.state == "written" and entry.made_from == made_from:
            return None
        content = _converted(wanted.file, entry.name, kept_exif(wanted.source) if metadata else b"")
    except OSError:
        return _left_out(wanted.item, FAILED, f"Its edit, {wanted.file}, cannot be read.")
    digest, now = _digest(content), _digest(file)
    if digest not in (now, *entry.digests[-1:]) or entry.state != "written":
        if now and now not in (digest, *entry.digests):
            return _left_out(wanted.item, ALTERED, f"{entry.name} was changed by hand, so it stays.")
        _record(folder, entry, state="changing", digests=[*filter(None, [now]), digest], item=wanted.item)
        write_file(file, content, synced=True)
    _record(
        folder,
        entry,
        state="written",
        digests=[digest],
        made_from=made_from,
        item=wanted.item,
        photo=wanted.photo,
    )
    return None


def _withdraw(folder: Folder, target: Path, entry: Exported) -> bool:
    """A folder that this leaves empty goes too."""
    if (now := _digest(target / entry.name)) and now not in entry.digests:
        return False
    _record(folder, entry, state="changing")
    try:
        (target / entry.name).unlink(missing_ok=True)
    except OSError as error:
        raise write_error(target / entry.name, error) from error
    with contextlib.suppress(OSError):
        for parent in PurePath(entry.name).parents[:-1]:
            (target / parent).rmdir()
    _forget(folder, entry)
    return True


def _check(folder: Folder, target: Path, entry: Exported) -> None:
    state = "written" if os.path.lexists(target / entry.name) else "deleted"
    _record(folder, entry, state=state, digests=list(_own_digests(folder, entry)))


def _own_digests(folder: Folder, entry: Exported) -> Iterator[str | None]:
    """Where format 2 kept none, the file is made again from each of its item's edits."""
    if entry.state != "unchecked":
        yield from entry.digests
        return
    for item in (*folder.database.results_of(entry.item), *folder.database.results_of(entry.item, "history")):
        for edit in (each for each in item.edits if each.file == entry.edit):
            for exif in {b"", kept_exif(item.images[edit.image])}:
                with contextlib.suppress(OSError):
                    yield _digest(_converted(folder.file(item.kept_at(edit.file)), entry.name, exif))


def _holds_own_files(folder: Folder, target: Path) -> bool:
    there = [each for each in _known(folder).values() if os.path.isfile(target / each.name)]
    return any(_digest(target / each.name) in _own_digests(folder, each) for each in there[:_PROOFS])


def _start_afresh(folder: Folder) -> None:
    """Deleted photos stay out. If all were, the person was emptying the folder, and not choosing."""
    known = _known(folder).values()
    emptied = all(each.state == "deleted" for each in known)
    with folder.transaction():
        for each in known:
            if emptied or each.state != "deleted":
                _forget(folder, each)


def _holds_files(target: Path) -> bool:
    try:
        return os.path.lexists(target) and any(not name.startswith(".") for name in os.listdir(target))
    except OSError as error:
        raise write_error(target, error) from error


def _converted(edit: Path, name: str, exif: bytes) -> bytes | Path:
    if edit.suffix == ".jpg" and exif:  # as a segment of its own, so that the picture is not compressed again
        data, exif = edit.read_bytes(), b"Exif\0\0" + exif.removeprefix(b"Exif\0\0")
        return data[:2] + b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif + data[2:]
    kind = PIL.Image.registered_extensions().get(os.path.splitext(name)[1].lower())
    if edit.suffix != ".png" or (kind == "PNG" and not exif):
        return edit
    options = ({"exif": exif} if exif else {}) | ({"quality": 95} if kind == "WEBP" else {})
    with PIL.Image.open(edit) as picture:
        picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def _digest(content: bytes | Path) -> str | None:
    """None where there is nothing. What cannot be read matches no digest."""
    try:
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return "unreadable" if isinstance(content, Path) and os.path.lexists(content) else None


def _photo(item: StoredItem) -> str:
    return f"{item.content} {item.time}"


def _left_out(item_id: str, cause: str, reason: str) -> Row:
    return {"id": item_id, "cause": cause, "reason": reason}


def _relative(path: str, root: str) -> str:
    """A path that stays inside the folder that it is joined to."""
    inner = PurePath(path.removeprefix(os.path.join(root, "")))
    return "/".join(part for part in inner.parts if part not in ("..", inner.anchor))


def _known(folder: Folder, where: str = "") -> dict[str, Exported]:
    try:
        files = [
            Exported(**json.loads(text))
            for (text,) in folder.database.select(f"SELECT file FROM exported {where}")
        ]
    except (ValueError, TypeError):
        raise folder.database.damaged() from None
    return {each.name: each for each in files if each.name and each.name == _relative(each.name, "")}


def _record(folder: Folder, entry: Exported, **fields: object) -> None:
    vars(entry).update(fields)
    with folder.transaction() as database:
        database.execute(
            "INSERT OR REPLACE INTO exported VALUES (?, ?)", [key(entry.name), json.dumps(vars(entry))]
        )


def _forget(folder: Folder, entry: Exported) -> None:
    with folder.transaction() as database:
        database.execute("DELETE FROM exported WHERE name = ?", [key(entry.name)])
