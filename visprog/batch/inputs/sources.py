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
from ...values.loading.video import Clip
from ..items import Item
from ..store.folder import is_output_folder
from .manifests import MANIFEST_SUFFIXES, Entry, is_piped, manifest_name, read_manifest
from .selection import LIVE_PHOTO, UNLISTED, Selection, Stem, photo_stems, spelled_path, stem_of, suffix_of

log = logging.getLogger("visprog")

FPS = 1.0
_LIVE_PHOTO_SECONDS = 4
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Sources:
    root: str  # the folder that ids are relative to
    items: list[Item]
    passed_over: list[dict[str, str | int]]


def find_items(
    inputs: Sequence[str | Path], out: str | Path | None, *, exclude: Sequence[str] = (), fps: float = FPS
) -> Sources:
    """Every item that `inputs` name, once each. Nothing inside `out` is an input.

    A video gives an item for each sampled frame, `fps` of them a second.
    """
    if not inputs:
        raise InputError("Give the images: a folder, files, a glob in quotes, or a manifest that lists them.")
    check_fps(fps)
    given = [as_path(each) for each in inputs]
    patterns = [exclude] if isinstance(exclude, str) else exclude
    selection = Selection(input_root(given), {pattern: spelled_path(pattern) for pattern in patterns})
    items = find_files(given, selection, [] if out is None else [out])
    selection.report(aloud=True)
    require_items(items, given, out)
    return Sources(selection.root, sampled(items, fps), selection.passed_over)


def as_path(source: str | Path) -> str:
    return str(source) if os.path.lexists(source) else os.path.expanduser(source)


def input_root(inputs: Sequence[str]) -> str:
    return os.path.commonpath([os.getcwd() if is_piped(each) else _base(each) for each in inputs])


def check_fps(fps: float) -> None:
    if not 0 < fps < math.inf:
        raise InputError(f"--fps must be above 0, not {fps:g}. 0.1 takes a frame every ten seconds.")


def is_there(source: str) -> bool:
    """A manifest counts even when it is missing, since that says nothing about its photos."""
    return suffix_of(source) in MANIFEST_SUFFIXES or os.path.lexists(source) or bool(_matches(source))


def find_files(inputs: Sequence[str], selection: Selection, outputs: Sequence[str | Path]) -> list[Item]:
    """The items, with each video whole. Nothing inside the `outputs` is one."""
    search, root = _Search(outputs, selection), selection.root
    items: dict[str, Item] = {}
    files: dict[str, bool] = {}  # those with no row of their own, and whether each was named outright
    for source in inputs:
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
    return [item for item in items.values() if not _is_live_photo(item, photos, selection)]


def require_items(items: Sequence[Item], inputs: Sequence[str], out: str | Path | None) -> None:
    if items:
        return
    if out and any(Path(_real(_base(each))).is_relative_to(_real(out)) for each in inputs):
        raise InputError(f"The input is inside the output folder {out}. Give --out a folder of its own.")
    raise InputError(f"Found no images in {', '.join(inputs[:5])}. Check the path.")


def sampled(items: Sequence[Item], fps: float, by_frame: Callable[[Item], bool] = bool) -> list[Item]:
    """With frames in place of each video that runs `by_frame`."""

    def frames(item: Item) -> list[Item]:
        times = _times(item, fps) or [0.0]  # reading this frame meets the fault again, and fails only itself
        return [replace(item, id=f"{item.id} @ {time:.10g}s", time=time) for time in times]

    return [each for item in items for each in (frames(item) if item.is_video and by_frame(item) else [item])]


def _times(video: Item, fps: float) -> list[float]:
    with contextlib.suppress(InputError), contextlib.closing(Clip(str(video.images[0]))) as clip:
        for note in clip.notes:
            log.warning("%s: %s", video.id, note)
        return clip.times(fps)
    return []


def _is_live_photo(item: Item, photos: Callable[[], set[Stem]], selection: Selection) -> bool:
    beside = item.is_video and stem_of(item.paths[0]) in photos()
    if short := beside and 0 < len(_times(item, 1)) <= _LIVE_PHOTO_SECONDS:
        selection.pass_over(LIVE_PHOTO, item.paths[0])
    return short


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

    def __init__(self, outputs: Sequence[str | Path], selection: Selection) -> None:
        own = [Path(each).expanduser().resolve() for each in outputs]
        self.is_inside_out = cache(lambda folder: any(map(Path(_real(folder)).is_relative_to, own)))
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
                self._selection.pass_over(UNLISTED, path)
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
