"""The export: a folder of edits alone, under their inputs' names, that is safe to pass on.

The job keeps an entry for each file that it wrote there, and replaces or deletes the file only while it holds
just that. A file that a person deleted keeps its entry, and so stays out.
"""

import contextlib
import errno
import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path, PurePath

import PIL.Image

from ...errors import InputError
from ...storage.files import write_error
from ...values import kept_exif
from ..items import Row
from ..stamps import digest_of
from ..store.folder import Folder, delete_file, write_file
from ..store.item import Exported, Output, StoredItem

HELD, FAILED, DELETED, ALTERED = "held", "failed", "deleted", "altered"  # why an item is left out
_KEPT_SUFFIXES = {".jpg": (".jpg", ".jpeg"), ".png": (".png", ".webp", ".tif", ".tiff")}  # by the edit's own
_BAD_NAME = (errno.EINVAL, errno.EILSEQ, errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR)
_PROOFS = 50  # files that show whether a folder is this job's export


def check_export(folder: Folder, target: Path) -> None:
    """For `--export`, which takes a new or empty folder, or the job's own export, wherever that is now."""
    own = folder.path.resolve()
    if target.is_relative_to(own) or own.is_relative_to(target):
        raise InputError(f"--export {target} overlaps --out {folder.path}. Give two separate folders.")
    if _holds_files(target) and not (folder.exists and _is_the_export(folder, target)):
        raise InputError(f"{target} already holds other files. Give --export a new or empty folder.")


def choose_export(folder: Folder, target: Path, asked: bool = True) -> None:
    """A folder that is not the export already is filled anew, but for what a person has deleted."""
    with folder.transaction():
        if not _is_the_export(folder, target):
            places = (export_folder(folder), folder.database.fact("export", {}).get("folder"))
            if earlier := next((Path(p) for p in places if p and _is_the_export(folder, Path(p))), None):
                _note_deletions(folder, earlier)
                _note_retouches(folder, earlier, _published(folder))
            # Whoever emptied the export and then deleted its folder was not picking photos.
            start_over = asked and not earlier and not any(_published(folder))
            for entry in _entries(folder):
                if start_over or not entry.deleted:
                    folder.database.exported.delete(entry.name)
        folder.keep("export", {"folder": str(target), "job": str(folder.path.resolve())})
        folder.keep("exports", sorted({*folder.database.fact("exports", []), str(target)}))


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


def kept_out(folder: Folder, items: Iterable[StoredItem]) -> dict[str, str]:
    """Why some of these items wait to be accepted although their own result is in no doubt, by id."""
    rules = _Rules(folder)
    cleared = (item for item in items if item.edits and not item.held) if folder.spec.export else ()
    return {item.id: objection[1] for item in cleared if (objection := rules.objection(item))}


def allow_again(folder: Folder, item_id: str) -> None:
    """Forget that a person deleted the item from the export."""
    for entry in folder.database.exported.having("deleted"):
        if entry.item == item_id:
            folder.database.exported.delete(entry.name)


def prune_export(folder: Folder) -> None:
    """Call it while the edits are still there, from which the digests that format 2 lacks are worked out."""
    current = {(item.id, item.photo) for item in folder.items()}
    for entry in (each for each in _entries(folder) if (each.item, each.photo) not in current):
        _record(folder, entry, pruned=True, digests=list(_own_digests(folder, entry)))


def export(folder: Folder) -> Row | None:
    """Bring the export up to date, and say what it holds and what was left out."""
    if not folder.spec.export:
        return None
    target, place = export_folder(folder), folder.database.fact("export", {})
    if target:
        folder.may_export_to(target)
        if place.get("job") != str(folder.path.resolve()):
            choose_export(folder, target, asked=False)
    if not target or (not target.is_dir() and any(_published(folder))):
        return {"folder": place.get("folder", folder.spec.export), "lost": True, "images": 0, "left_out": []}
    _note_deletions(folder, target)
    done = {(entry.item, entry.photo) for entry in _entries(folder)}
    new = {
        key for each in folder.items() if (each.id, each.photo) not in done for key in (each.id, each.photo)
    }
    _note_retouches(folder, target, (each for each in _published(folder) if {each.item, each.photo} & new))
    left_out = _Update(folder, target).run()
    return {"folder": str(target), "images": sum(1 for _ in _published(folder)), "left_out": left_out}


def _note_deletions(folder: Folder, target: Path) -> None:
    """A file that comes back, as from the bin or with its drive, is the job's again."""
    changed = []
    for entry in (each for each in _entries(folder) if each.made_from):
        there = os.path.lexists(target / entry.name)
        if (there and _is_own(folder, entry, target)) if entry.deleted else not there:
            changed.append(entry)
    with folder.transaction():
        for entry in changed:
            _record(folder, entry, deleted=not entry.deleted)


def _note_retouches(folder: Folder, target: Path, entries: Iterable[Exported]) -> None:
    """A file that was changed by hand is a correction, which another edit of its photo would lack."""
    changed = (each for each in entries if not _is_own(folder, each, target))
    if keys := {key for entry in changed for key in (entry.item, entry.photo)}:
        folder.keep("corrected", sorted(keys.union(folder.database.fact("corrected", []))))


class _Rules:
    """What may be exported. A person's decision about a photo holds for its copies and its successors too."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.deleted = folder.database.exported.having("deleted")
        self.deleted_ids = {entry.item for entry in self.deleted}
        self.deleted_photos = {entry.photo for entry in self.deleted}

    @cached_property
    def published(self) -> set[tuple[str, str]]:
        deleted = {(entry.item, entry.photo) for entry in self.deleted}
        return {(entry.item, entry.photo) for entry in _published(self.folder)} - deleted

    @cached_property
    def corrected(self) -> set[str]:
        return self.folder.corrected()

    def objection(self, item: StoredItem) -> tuple[str, str] | None:
        """The cause, and the same in words."""
        if not item.edits:
            return FAILED, item.error or "Its result is not an image."
        if item.held:
            return HELD, item.held
        photo = item.photo if item.content and not item.is_reviewed else None
        was_deleted = item.id in self.deleted_ids or photo in self.deleted_photos
        if was_deleted and (item.id, item.photo) not in self.published:
            return DELETED, "It was deleted from the export. Accepting it puts it back."
        if not item.is_reviewed and {item.id, photo} & self.corrected:
            return HELD, "A person corrected this photo, or one of its name. This edit lacks that correction."
        return None


class _Update:
    """One pass over an export. What may no longer be there goes first, which frees its name."""

    def __init__(self, folder: Folder, target: Path) -> None:
        self.folder, self.target, self.spec, self.rules = folder, target, folder.spec, _Rules(folder)
        self.reusable: dict[str, list[Exported]] = defaultdict(list)  # the entries that stay, by edit
        self.left_out: list[Row] = []

    def run(self) -> list[Row]:
        by_result, corrected = defaultdict(list), set()
        for entry in (each for each in _entries(self.folder) if not each.deleted):
            by_result[entry.item, entry.photo].append(entry)
        for item in self.folder.items(gone=True):
            if objection := self.rules.objection(item):
                self._leave_out(item.id, *objection)
            corrected |= {item.photo} if item.corrected and item.hides else set()
            wanted = [] if objection else [edit.file for edit in item.edits]
            for entry in by_result.pop((item.id, item.photo), ()):
                self._keep_if(entry.edit in wanted, entry)
        # The rest are of inputs that have since changed. One whose photo is corrected under a new name goes.
        for entry in (each for entries in by_result.values() for each in entries):
            self._keep_if(not entry.pruned and entry.photo not in corrected, entry)
        for item in self.folder.items(gone=True):
            for edit in () if self.rules.objection(item) else item.edits:
                try:
                    self._publish(item, edit)
                except OSError as error:  # a drive that takes no file at all raises another kind
                    self._leave_out(item.id, FAILED, f"Its edit cannot be exported: {error}")
        return self.left_out

    def _keep_if(self, wanted: bool, entry: Exported) -> None:
        if wanted:
            self.reusable[entry.edit].append(entry)
        elif self._begin_change(entry):
            delete_file(self.target / entry.name)
            with contextlib.suppress(OSError):  # a folder that this leaves empty goes too
                for parent in PurePath(entry.name).parents[:-1]:
                    (self.target / parent).rmdir()
            self.folder.database.exported.delete(entry.name)

    def _publish(self, item: StoredItem, edit: Output) -> None:
        made_from = f"{item.digests.get(edit.file, item.place)} {self.spec.keep_metadata}"
        # An input that changed but gives the same edit, as when it is tagged, keeps its exported file.
        earlier = sorted(self.reusable.pop(edit.file, ()), key=lambda each: each.photo != item.photo)
        entry = next((e for e in earlier if e.photo == item.photo or e.made_from == made_from), None)
        entry = entry or Exported(name=self._free_name(item, edit), item=item.id, edit=edit.file, digests=[])
        if (entry.photo, entry.made_from, entry.pruned) == (item.photo, made_from, False):
            return
        entry.photo, digest = item.photo, digest_of(content := self._content(entry, item, edit))
        if not entry.made_from or entry.digests != [digest]:
            if not self._begin_change(entry, digest):
                return
            try:
                write_file(self.target / entry.name, content)
            except InputError as error:
                if isinstance(cause := error.__cause__, OSError) and cause.errno in _BAD_NAME:
                    raise OSError(f"the export's drive does not take the name {entry.name}.") from None
                raise
        _record(self.folder, entry, made_from=made_from, digests=[digest], pruned=False)

    def _free_name(self, item: StoredItem, edit: Output) -> str:
        """The input's own. One that is another input's, or a file's of someone else, gets a number."""
        root, inputs, taken = self._names
        plain, own = _relative(item.images[edit.image], root), os.path.splitext(edit.file)[1]
        stem, suffix = os.path.splitext(plain)
        stem += "" if item.time is None else f"-{item.time:08.3f}s"
        suffix = suffix if suffix.lower() in _KEPT_SUFFIXES.get(own, [own]) else own
        names = chain([stem + suffix], (f"{stem}-{number}{suffix}" for number in count(2)))
        free = (n for n in names if n.lower() not in taken and (n == plain or n.lower() not in inputs))
        name = next(each for each in free if not os.path.lexists(self.target / each))
        taken.add(name.lower())
        return name

    @cached_property
    def _names(self) -> tuple[str, set[str], set[str]]:
        """The inputs' common folder, their names and the export's. Many disks ignore letter case."""
        root = self.spec.root
        paths = {path for item in self.folder.items(gone=True) for path in item.images if os.path.isabs(path)}
        with contextlib.suppress(ValueError):  # on several drives, there is no common folder
            root = os.path.commonpath([root, *map(os.path.dirname, paths)])
        taken = {entry.name.lower() for entry in _entries(self.folder)}
        return root, {_relative(path, root).lower() for path in paths}, taken

    def _content(self, entry: Exported, item: StoredItem, edit: Output) -> bytes | Path:
        source, exif = self.folder.file(item.kept_at(edit.file)), b""
        if not source.is_file() or item.digests.get(edit.file) not in (None, digest_of(source)):
            raise OSError(f"{source} is missing, or was changed by hand.")
        if self.spec.keep_metadata:  # once the input is gone, only the exported file has its date and place
            original = item.images[edit.image]
            exif = kept_exif(original if os.path.exists(original) else self.target / entry.name)
        return _converted(source, entry.name, exif)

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


def _entries(folder: Folder) -> Iterator[Exported]:
    """A job may come from anyone, so a name that leads out of the export is ignored."""
    return (each for each in folder.database.exported if each.name and each.name == _relative(each.name, ""))


def _published(folder: Folder) -> Iterator[Exported]:
    return (entry for entry in _entries(folder) if entry.made_from and not entry.deleted)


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


def _is_own(folder: Folder, entry: Exported, target: Path) -> bool:
    return digest_of(target / entry.name) in _own_digests(folder, entry)


def _is_the_export(folder: Folder, target: Path) -> bool:
    return target.is_dir() and (target == export_folder(folder) or _holds_own_files(folder, target))


def _holds_own_files(folder: Folder, target: Path) -> bool:
    there = islice((each for each in _entries(folder) if os.path.isfile(target / each.name)), _PROOFS)
    return any(_is_own(folder, entry, target) for entry in there)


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
