"""The export: a folder of edits alone, under their inputs' names, that is safe to pass on.

A file there is replaced or deleted only if it holds what this job wrote. One that a person deleted stays out.
"""

import contextlib
import io
import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath

import PIL.Image

from ...errors import InputError
from ...storage.files import write_error
from ...values import kept_exif
from ..items import Row
from ..stamps import digest_of
from ..store.folder import Folder, write_file
from ..store.item import Exported, Output, StoredItem

HELD, FAILED, DELETED, ALTERED = "held", "failed", "deleted", "altered"  # why an item is left out
_KEPT_SUFFIXES = {".jpg": (".jpg", ".jpeg"), ".png": (".png", ".webp", ".tif", ".tiff")}  # by the edit's own
_UNCORRECTED = "A person once corrected this photo, or one of its name. This edit lacks that correction."
_PROOFS = 50  # files that show whether a folder is this job's export


def check_export(folder: Folder, target: Path) -> None:
    """For `--export`, which takes a new or empty folder, or the job's own export, wherever that is now."""
    own = folder.path.resolve()
    if target.is_relative_to(own) or own.is_relative_to(target):
        raise InputError(f"--export {target} overlaps --out {folder.path}. Give two separate folders.")
    known = folder.exists and (target == export_folder(folder) or _holds_own_files(folder, target))
    if not known and _holds_files(target):
        raise InputError(f"{target} already holds other files. Give --export a new or empty folder.")


def choose_export(folder: Folder, target: Path, asked: bool = True) -> None:
    with folder.transaction():
        if not _holds_own_files(folder, target) and (target != export_folder(folder) or not target.exists()):
            if (earlier := _last_export(folder)) and earlier != target:
                _note_deletions(folder, earlier)
            elif asked and not folder.database.exported:  # whoever deleted it whole was not picking photos
                folder.keep("deleted", {})
            folder.database.change("DELETE FROM exported")
        folder.keep("export", {"folder": str(target), "job": str(folder.path.resolve())})


def export_folder(folder: Folder) -> Path | None:
    """A job that was moved or copied finds its export by what it holds: beside it, or where it was."""
    here, spec = folder.path.resolve(), folder.spec
    if not spec.export:
        return None
    last = folder.database.fact("export") or {"folder": os.path.normpath(here / spec.export), "job": None}
    beside = target = Path(last["folder"])
    if last["job"] == str(here):
        return target
    with contextlib.suppress(ValueError):  # it is on another drive
        beside = Path(os.path.normpath(here / os.path.relpath(target, last["job"] or here)))
    is_copy = last["job"] and Folder(last["job"]).exists  # then the old place is still the original's
    own = (each for each in ([beside] if is_copy else [beside, target]) if _holds_own_files(folder, each))
    return next(own, None) or (None if _holds_files(beside) else beside)


def _last_export(folder: Folder) -> Path | None:
    """The folder that was last written, if it is still there. For a copied job it may be the original's."""
    if (own := export_folder(folder)) and own.is_dir():
        return own
    last = folder.database.fact("export")
    return Path(last["folder"]) if last and _holds_own_files(folder, Path(last["folder"])) else None


def deleted_items(folder: Folder) -> dict[str, str]:
    """The items that a person deleted from the export, each with its `photo`."""
    return dict(folder.database.fact("deleted", {}))


def kept_out(folder: Folder, items: Iterable[StoredItem]) -> dict[str, str]:
    """Why some of these items wait to be accepted although their own result is in no doubt, by id."""
    waiting = [item for item in items if item.output and not item.is_reviewed]
    corrected = folder.corrected() if waiting and folder.spec.export else ()
    reasons = {item.id: _UNCORRECTED for item in waiting if item.lacks_correction(corrected)}
    deleted = "It was deleted from the export. Accepting it puts it back."
    return reasons | dict.fromkeys(deleted_items(folder), deleted)


def allow_again(folder: Folder, item_id: str) -> None:
    if (deleted := deleted_items(folder)).pop(item_id, None):
        folder.keep("deleted", deleted)


def release(folder: Folder, item_ids: Container[str]) -> None:
    """Other files have taken the names of these. Their exports stay until a prune."""
    for each in (each for each in _known(folder) if each.item in item_ids):
        _record(folder, each, item="", digests=list(_own_digests(folder, each)))


def prune_export(folder: Folder) -> None:
    """Call it while the edits are still there, from which the digests that format 2 lacks are worked out."""
    for each in (each for each in _known(folder) if not each.item or each.digests is None):
        _record(folder, each, item=each.item or each.name, digests=list(_own_digests(folder, each)))


def export(folder: Folder) -> Row | None:
    """Bring the export up to date, and say what it holds and what was left out."""
    if not folder.spec.export:
        return None
    target, place = export_folder(folder), folder.database.fact("export", {})
    if target:
        folder.may_export_to(target)
        if place.get("job") != str(folder.path.resolve()):
            choose_export(folder, target, asked=False)
    if not target or (not target.is_dir() and any(each.made_from for each in _known(folder))):
        return {"folder": place.get("folder", folder.spec.export), "lost": True, "images": 0, "left_out": []}
    _note_deletions(folder, target)
    left_out = _Export(folder, target).update()
    return {"folder": str(target), "images": len(folder.database.exported), "left_out": left_out}


def _note_deletions(folder: Folder, target: Path) -> None:
    if missing := [
        each for each in _known(folder) if each.made_from and not os.path.lexists(target / each.name)
    ]:
        with folder.transaction():
            folder.keep("deleted", deleted_items(folder) | {e.item or e.photo: e.photo for e in missing})
            for each in missing:
                folder.database.exported.delete(each.name)


class _Export:
    """One pass over an export."""

    def __init__(self, folder: Folder, target: Path) -> None:
        self.folder, self.target, self.spec = folder, target, folder.spec
        self.known = {(each.edit, each.photo): each for each in _known(folder)}
        self.deleted = deleted_items(folder)
        self.deleted_photos = set(self.deleted.values())
        self.corrected = folder.corrected()
        self.released: dict[str, list[Exported]] = defaultdict(list)  # by edit
        for each in (each for each in self.known.values() if not each.item):
            self.released[each.edit].append(each)
        self.left_out: list[Row] = []

    def update(self) -> list[Row]:
        """What is no longer wanted goes first, which frees its name."""
        unwanted = {key for key, each in self.known.items() if each.item}
        for item in self.folder.items(gone=True):
            if objection := self._objection(item):
                self._leave_out(item.id, *objection)
            for edit in () if objection else item.edits:
                unwanted.discard((edit.file, item.photo))
        for key in unwanted:
            self._withdraw(self.known.pop(key))
        for item in self.folder.items(gone=True):
            for edit in () if self._objection(item) else item.edits:
                try:
                    self._publish(self._entry(item, edit), item, edit)
                except OSError:  # a failure to write is no OSError, and stops the export
                    reason = f"Its edit, {item.kept_at(edit.file)}, was changed by hand or cannot be read."
                    self._leave_out(item.id, FAILED, reason)
        return self.left_out

    def _objection(self, item: StoredItem) -> tuple[str, str] | None:
        """What a person decided about a photo holds for its copies too, unless they were reviewed."""
        if not item.edits:
            return FAILED, item.error or "Its result is not an image."
        if item.held:
            return HELD, item.held
        photo = item.photo if item.content and not item.is_reviewed else ""
        if item.id in self.deleted or (
            photo in self.deleted_photos and (item.output, photo) not in self.known
        ):
            return DELETED, "A person deleted it from the export."
        if item.lacks_correction(self.corrected):
            return HELD, _UNCORRECTED
        return None

    @cached_property
    def _names(self) -> tuple[str, set[str], set[str]]:
        """The inputs' common folder, their names and the export's. Many disks ignore letter case."""
        root = self.spec.root
        inputs = {
            path for item in self.folder.items(gone=True) for path in item.images if os.path.isabs(path)
        }
        with contextlib.suppress(ValueError):  # on several drives, there is no common folder
            root = os.path.commonpath([root, *map(os.path.dirname, inputs)])
        return (
            root,
            {_relative(p, root).lower() for p in inputs},
            {e.name.lower() for e in _known(self.folder)},
        )

    def _entry(self, item: StoredItem, edit: Output) -> Exported:
        """An input that changed but gives the same edit, as when it is tagged, keeps its exported file."""
        if known := self.known.get((edit.file, item.photo)):
            return known
        for each in self.released.get(edit.file, ()):
            if digest_of(self._content(each, item, edit)) in (each.digests or ()):
                return each.model_copy(update={"photo": item.photo})
        return self._named(item, edit)

    def _named(self, item: StoredItem, edit: Output) -> Exported:
        """A name that is another input's, or a file of someone else's, gives way to one with a number."""
        root, others, taken = self._names
        plain, own = _relative(item.images[edit.image], root), os.path.splitext(edit.file)[1]
        stem, suffix = os.path.splitext(plain)
        stem += "" if item.time is None else f"-{item.time:08.3f}s"
        suffix = suffix if suffix.lower() in _KEPT_SUFFIXES.get(own, [own]) else own
        name, number = stem + suffix, 1
        while (
            name.lower() in taken
            or (name != plain and name.lower() in others)
            or os.path.lexists(self.target / name)
        ):
            number += 1
            name = f"{stem}-{number}{suffix}"
        taken.add(name.lower())
        return Exported(name=name, item=item.id, edit=edit.file, photo=item.photo, digests=[])

    def _publish(self, entry: Exported, item: StoredItem, edit: Output) -> None:
        status = self.folder.file(item.kept_at(edit.file)).stat()
        made_from = f"{item.place} {status.st_size}:{status.st_mtime_ns} {self.spec.keep_metadata}"
        if (entry.item, entry.made_from) == (item.id, made_from):
            return
        digest = digest_of(content := self._content(entry, item, edit))
        if not entry.made_from or entry.digests != [digest]:
            if not self._begin_change(entry, digest):
                return
            write_file(self.target / entry.name, content)
        _record(self.folder, entry, item=item.id, made_from=made_from, digests=[digest])

    def _content(self, entry: Exported, item: StoredItem, edit: Output) -> bytes | Path:
        source, exif = self.folder.file(item.kept_at(edit.file)), b""
        if edit.file in item.digests and item.digests[edit.file] != digest_of(source):
            raise OSError("another program has changed it")
        if self.spec.keep_metadata:  # once the input is gone, only the exported file has its date and place
            original = item.images[edit.image]
            exif = kept_exif(original if os.path.exists(original) else self.target / entry.name)
        return _converted(source, entry.name, exif)

    def _withdraw(self, entry: Exported) -> None:
        if not self._begin_change(entry):
            return
        try:
            (self.target / entry.name).unlink(missing_ok=True)
        except OSError as error:
            raise write_error(self.target / entry.name, error) from error
        with contextlib.suppress(OSError):  # a folder that this leaves empty goes too
            for parent in PurePath(entry.name).parents[:-1]:
                (self.target / parent).rmdir()
        self.folder.database.exported.delete(entry.name)

    def _begin_change(self, entry: Exported, *new: str) -> bool:
        """If the file is the job's own, record both contents, so that an interrupted export knows it."""
        now = [digest_of(self.target / entry.name)] if os.path.lexists(self.target / entry.name) else []
        if now and now[0] not in (*new, *_own_digests(self.folder, entry)):
            self._leave_out(entry.item, ALTERED, f"{entry.name} was changed by hand, so it stays.")
            return False
        _record(self.folder, entry, made_from="", digests=[*now, *new])
        return True

    def _leave_out(self, item_id: str, cause: str, reason: str) -> None:
        self.left_out.append({"id": item_id, "cause": cause, "reason": reason})


def _known(folder: Folder) -> Iterator[Exported]:
    """A job may come from anyone, so a name that leads out of the export is ignored."""
    return (each for each in folder.database.exported if each.name and each.name == _relative(each.name, ""))


def _record(folder: Folder, entry: Exported, **fields: object) -> None:
    with folder.transaction():
        folder.database.exported.put(entry.model_copy(update=fields))


def _own_digests(folder: Folder, entry: Exported) -> Iterator[str]:
    """Where format 2 kept none, the file is made again from each of its item's edits."""
    if entry.digests is not None:
        yield from entry.digests
        return
    key = f"{entry.item} {entry.photo.rpartition(' ')[0]}"
    for item in (*folder.database.items.find(entry.item), *folder.database.history.find(key)):
        for edit in (each for each in item.edits if each.file == entry.edit):
            for exif in {b"", kept_exif(item.images[edit.image])}:
                with contextlib.suppress(OSError):
                    yield digest_of(_converted(folder.file(item.kept_at(edit.file)), entry.name, exif))


def _holds_own_files(folder: Folder, target: Path) -> bool:
    there = islice((each for each in _known(folder) if os.path.isfile(target / each.name)), _PROOFS)
    return any(digest_of(target / each.name) in _own_digests(folder, each) for each in there)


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


def _relative(path: str, root: str) -> str:
    """A path that stays inside the folder that it is joined to."""
    inner = PurePath(path.removeprefix(os.path.join(root, "")))
    return "/".join(part for part in inner.parts if part not in ("..", inner.anchor))
