"""From folders, files, globs and manifests to items with stable ids."""

import contextlib
import hashlib
import logging
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ...errors import InputError, describe_os_error
from ...values.loading.video import VIDEO_SUFFIXES, Clip
from ..items import Item
from ..output.folder import is_output_folder
from .manifests import MANIFEST_SUFFIXES, Entry, is_piped, manifest_name, read_manifest
from .selection import LIVE_PHOTO, Selection, Stem, photo_stems, stem_of, suffix_of

log = logging.getLogger("visprog")

FPS = 1.0
_LIVE_PHOTO_SECONDS = 4
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Sources:
    root: str  # the folder that ids are relative to
    items: list[Item]


def find_items(
    inputs: Sequence[str | Path], out: str | Path | None, *, exclude: Sequence[str] = (), fps: float = FPS
) -> Sources:
    """Every item that `inputs` name, once each. Nothing inside `out` is an input.

    A video gives an item for each sampled frame, `fps` of them a second.
    """
    if not inputs:
        raise InputError("Give the images: a folder, files, a glob in quotes, or a manifest that lists them.")
    if not 0 < fps < math.inf:
        raise InputError(f"--fps must be above 0, not {fps:g}. 0.1 takes a frame every ten seconds.")
    given = [os.path.expanduser(each) if not os.path.lexists(each) else str(each) for each in inputs]
    root = os.path.commonpath([os.getcwd() if is_piped(each) else _base(each) for each in given])
    selection = Selection(root, [exclude] if isinstance(exclude, str) else exclude)
    search = _Search(out, selection)
    items: dict[str, Item] = {}
    files: dict[str, bool] = {}  # those with no row of their own, and whether each was named outright
    for source in given:
        for number, entry in enumerate(search.entries(source), 1):
            if entry.listed:
                path = entry.images[0]
                item = Item(_name(path, root), (path,))
                if items.setdefault(item.id, item) is item:
                    files[path] = bool(entry.line) or path == os.path.abspath(source)
            elif not any(map(selection.excludes, entry.images)):
                _add_entry(items, entry, source, root, number, search)
    photos = cache(lambda: photo_stems(files))  # most folders hold no raw file and no video
    for path in selection.unwanted_raw(files, photos):
        del items[_name(path, root)]
    found = [each for item in items.values() for each in _frames(item, fps, photos, selection)]
    selection.report()
    if not found:
        if any(search.is_inside_out(_base(each)) for each in given):
            raise InputError(f"The input is inside the output folder {out}. Give --out a folder of its own.")
        raise InputError(f"Found no images in {', '.join(given[:5])}. Check the path.")
    return Sources(root, found)


def _frames(item: Item, fps: float, photos: Callable[[], set[Stem]], selection: Selection) -> list[Item]:
    """The item itself, unless it is a video."""
    if len(item.images) != 1 or suffix_of(path := str(item.images[0])) not in VIDEO_SUFFIXES:
        return [item]
    try:
        with contextlib.closing(Clip(path)) as clip:
            if stem_of(path) in photos() and len(clip.times(1)) <= _LIVE_PHOTO_SECONDS:
                selection.pass_over(LIVE_PHOTO, path)
                return []
            times = clip.times(fps)
    except InputError:
        times = [0.0]  # reading this frame meets the fault again, and fails only its own item
    return [replace(item, id=f"{item.id} @ {time:.10g}s", time=time) for time in times]


def _add_entry(
    items: dict[str, Item], entry: Entry, manifest: str, root: str, number: int, search: "_Search"
) -> None:
    where = f"Line {entry.line} of {manifest_name(manifest)}"
    if any(search.is_inside_out(os.path.dirname(path)) for path in entry.images):
        raise InputError(f"{where} names an image inside the output folder. Choose another --out.")
    name = " + ".join(_name(path, root) for path in entry.images) or f"row {number}"
    if entry.question:  # one image may be asked several questions, in any order
        name += f" #{hashlib.sha256(entry.question.encode(errors='replace')).hexdigest()[:8]}"
    item = Item((entry.id or name).encode(errors="replace").decode(), entry.images, entry.question)
    earlier = items.setdefault(item.id, item)
    if earlier != item:
        raise InputError(f"{where} repeats the id {item.id}. Give each row an id of its own.")
    if earlier is not item:
        log.warning("%s repeats an earlier row, so it runs once.", where)


class _Search:
    """Finds images, passing over hidden files and the output folders of this and other runs."""

    def __init__(self, out: str | Path | None, selection: Selection) -> None:
        own = Path(out).expanduser().resolve() if out is not None else None
        self.is_inside_out = cache(lambda folder: bool(own and Path(_real(folder)).is_relative_to(own)))
        self._is_output, self._real = cache(is_output_folder), cache(_real)
        self._selection = selection

    def entries(self, source: str) -> Iterator[Entry]:
        """A manifest's rows, or else an entry on line 0 for each image."""
        is_file = not _is_pattern(source) and not os.path.isdir(source)
        if not (is_piped(source) or (suffix_of(source) in MANIFEST_SUFFIXES and is_file)):
            yield from (Entry(0, None, (path,), None, listed=True) for path in self._images(source))
        elif is_piped(source) or not self._selection.excludes(os.path.abspath(source)):
            yield from (
                each for each in read_manifest(source) if not each.listed or self._takes(each.images[0])
            )

    def _takes(self, path: str) -> bool:
        return not self._selection.leaves_out(path) and not self.is_inside_out(os.path.dirname(path))

    def _images(self, source: str) -> Iterator[str]:
        if os.path.lexists(source) and not os.path.isdir(source):
            path = os.path.abspath(source)  # named outright, so it is tried whatever its suffix
            if self._takes(path):
                yield path
            return
        matches = [source] if os.path.isdir(source) else _matches(source)
        if not matches:
            kind = "Nothing matches" if _is_pattern(source) else "There is no file or folder"
            raise InputError(f"{kind} {source}. Check the path, and put the question in quotes.")
        base = _base(source)
        for match in map(os.path.abspath, matches):
            above = [folder for folder in Path(match).parents if len(str(folder)) >= len(base)]
            if not any(map(self._is_output, above[:-1])):
                yield from self._visit(match, frozenset(map(self._real, above)))

    def _visit(self, path: str, above: frozenset[str]) -> Iterator[str]:
        if not self._takes(path):
            return
        if os.path.isdir(path):
            real = os.path.realpath(path)
            if real in above or self.is_inside_out(path) or self._is_output(path):
                return
            try:
                names = sorted(name for name in os.listdir(path) if not name.startswith("."))
            except OSError as error:
                log.warning("Passed over the folder %s: %s.", path, describe_os_error(error))
                return
            for name in names:
                yield from self._visit(os.path.join(path, name), above | {real})
        elif self._selection.is_readable(path):
            yield path


def _real(path: str | Path) -> str:
    try:
        return os.path.realpath(path)
    except ValueError:  # no file can have that name, as the item's row will say
        return str(path)


def _is_pattern(source: str) -> bool:
    return bool(_WILDCARD.search(source)) and not os.path.lexists(source)


def _base(source: str) -> str:
    """The folder that an input starts from, which does not change as images are added."""
    path = Path(os.path.abspath(source))
    return str(next(filter(os.path.isdir, (path, *path.parents)), path.anchor))


def _matches(pattern: str) -> list[str]:
    """As a shell finds them. The glob module's `**` would follow a link round and round."""
    base = Path(_base(pattern))
    parts = Path(os.path.abspath(pattern)).relative_to(base).parts
    rest = "/".join(part if part == "**" else re.sub(r"\*+", "*", part) for part in parts)
    hidden = any(part.startswith(".") for part in parts)
    return sorted(
        str(path)
        for path in (base.glob(rest) if _is_pattern(pattern) else ())
        if hidden or not any(part.startswith(".") for part in path.parts[len(base.parts) :])
    )


def _name(path: str, root: str) -> str:
    """A name in a legacy encoding is spelled with escapes, which keep it apart from its neighbours."""
    relative = path.removeprefix(os.path.join(root, "")).replace(os.sep, "/")
    return relative.encode(errors="backslashreplace").decode()
