"""From folders, files, globs and manifests to items with stable ids."""

import contextlib
import hashlib
import logging
import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...errors import InputError, describe_os_error
from ...values.loading.raw import RAW_SUFFIXES, can_develop
from ...values.loading.video import Clip
from ..items import Item
from ..store.folder import is_output_folder
from .manifests import MANIFEST_SUFFIXES, Entry, is_piped, manifest_name, read_manifest
from .selection import RAW_UNREAD, Selection, exclusions, real_path, suffix_of

log = logging.getLogger("visprog")

FPS = 1.0
_LIVE_PHOTO_SECONDS = 4
_CAMERA_SUFFIXES = (".jpg", ".jpeg", ".heic", ".heif", ".hif")  # written beside a raw file or a short clip
_WILDCARD = re.compile(r"[*?\[]")
NO_INPUTS = "Give the images: a folder, files, a glob in quotes, or a manifest that lists them."


class Sources:
    """The `items` that some inputs name, once each and with videos whole.

    Hidden files are no inputs, and nor is anything inside the `outputs` or inside another run's folder.
    """

    def __init__(self, inputs: Sequence[str], selection: Selection, outputs: Sequence[str | Path]) -> None:
        self.selection, self.root = selection, selection.root  # ids are relative to it
        own = [Path(each).expanduser().resolve() for each in outputs]
        self._is_inside_out = cache(lambda folder: any(map(Path(real_path(folder)).is_relative_to, own)))
        self._is_output, self._real = cache(is_output_folder), cache(real_path)
        self._by_id: dict[str, Item] = {}
        self._files: dict[str, bool] = {}  # whether each was named outright; a manifest's rows are not here
        for source in inputs:
            self._add(source)
        self._drop_twins()
        self.items = list(self._by_id.values())
        del self._by_id, self._files  # a long run has no use for their memory

    def require_items(self, inputs: Sequence[str]) -> None:
        if not self.items and any(self._is_inside_out(_base(each)) for each in inputs):
            raise InputError("The input is inside the output folder. Give --out a folder of its own.")
        if not self.items:
            raise InputError(f"Found no images in {', '.join(inputs[:5])}. Check the path.")

    def _add(self, source: str) -> None:
        is_file = not _is_pattern(source) and not os.path.isdir(source)
        if is_piped(source) or (is_file and suffix_of(source) in MANIFEST_SUFFIXES):
            excluded = not is_piped(source) and self.selection.excludes(os.path.abspath(source))
            for number, entry in enumerate(() if excluded else read_manifest(source), 1):
                if entry.listed:
                    self._add_named(entry.images[0])
                elif not any(map(self.selection.excludes, entry.images)):
                    self._add_row(entry, f"Line {entry.line} of {manifest_name(source)}", number)
        elif is_file and os.path.lexists(source):
            self._add_named(os.path.abspath(source))
        else:
            self._add_matches(source)

    def _add_named(self, path: str) -> None:
        """It is tried whatever its suffix."""
        if self._takes(path):
            self._add_file(path, named=True)

    def _add_file(self, path: str, named: bool) -> None:
        if (name := self._name(path)) not in self._by_id:
            self._by_id[name], self._files[path] = Item(name, (path,)), named

    def _add_row(self, entry: Entry, where: str, number: int) -> None:
        if any(self._is_inside_out(os.path.dirname(path)) for path in entry.images):
            raise InputError(f"{where} names an image inside the output folder. Choose another --out.")
        name = " + ".join(map(self._name, entry.images)) or f"row {number}"
        if entry.question:  # one image may be asked several questions, in any order
            name += f" #{hashlib.sha256(entry.question.encode(errors='replace')).hexdigest()[:8]}"
        item = Item((entry.id or name).encode(errors="replace").decode(), entry.images, entry.question)
        earlier = self._by_id.setdefault(item.id, item)
        if earlier != item:
            raise InputError(f"{where} repeats the id {item.id}. Give each row an id of its own.")
        if earlier is not item:
            log.warning("%s repeats an earlier row, so it runs once.", where)

    def _add_matches(self, source: str) -> None:
        matches, base = [source] if os.path.isdir(source) else _matches(source), _base(source)
        if not matches:
            kind = "Nothing matches" if _is_pattern(source) else "There is no file or folder"
            raise InputError(f"{kind} {source}. Check the path, and put the question in quotes.")
        for match in map(os.path.abspath, matches):
            above = [folder for folder in Path(match).parents if len(str(folder)) >= len(base)]
            if not any(map(self._is_output, above[:-1])):
                self._visit(match, frozenset(map(self._real, above)))

    def _visit(self, path: str, above: frozenset[str]) -> None:
        """A link to a folder `above` is not followed."""
        if not self._takes(path):
            return
        if not os.path.isdir(path):
            if self.selection.is_readable(path):
                self._add_file(path, named=False)
        elif not ((real := real_path(path)) in above or self._is_inside_out(path) or self._is_output(path)):
            try:
                names = sorted(name for name in os.listdir(path) if not name.startswith("."))
            except OSError as error:
                log.warning("Passed over the folder %s: %s.", path, describe_os_error(error))
                self.selection.pass_over("folders that cannot be read", path)
                return
            for name in names:
                self._visit(os.path.join(path, name), above | {real})

    def _takes(self, path: str) -> bool:
        return not self.selection.leaves_out(path) and not self._is_inside_out(os.path.dirname(path))

    def _drop_twins(self) -> None:
        """A photo counts once, although a camera wrote a raw file or a short clip beside it."""
        photos = {_stem(path) for path in self._files if suffix_of(path) in _CAMERA_SUFFIXES}
        for path, named in self._files.items():
            suffix, twin, item = suffix_of(path), _stem(path) in photos, self._by_id[self._name(path)]
            if suffix in RAW_SUFFIXES and twin:
                reason = "the raw file of a photo that is also there as a JPEG or HEIC"
            elif suffix in RAW_SUFFIXES and not (named or can_develop()):
                reason = RAW_UNREAD
            elif twin and item.is_video and 0 < len(_times(item, 1)) <= _LIVE_PHOTO_SECONDS:
                reason = "the short clip of a Live Photo"
            else:
                continue
            self.selection.pass_over(reason, path)
            del self._by_id[item.id]

    def _name(self, path: str) -> str:
        """A name in a legacy encoding is spelled with escapes, which keep it apart from its neighbours."""
        relative = path.removeprefix(os.path.join(self.root, "")).replace(os.sep, "/")
        return relative.encode(errors="backslashreplace").decode()


def find_items(
    inputs: Sequence[str | Path], out: str | Path | None, *, exclude: Sequence[str] = (), fps: float = FPS
) -> Sources:
    """With an item for each sampled frame of a video, `fps` of them a second."""
    if not (given := as_paths(inputs)):
        raise InputError(NO_INPUTS)
    sources = Sources(given, Selection(input_root(given), exclusions(exclude)), [out] if out else [])
    sources.selection.report(aloud=True)
    sources.require_items(given)
    sources.items = sampled(sources.items, checked_fps(fps))
    return sources


def as_paths(inputs: Sequence[str | Path] | Path) -> list[str]:
    several = [inputs] if isinstance(inputs, str | Path) else inputs
    return [str(each) if os.path.lexists(each) else os.path.expanduser(each) for each in several]


def input_root(inputs: Sequence[str]) -> str:
    return os.path.commonpath([os.getcwd() if is_piped(each) else _base(each) for each in inputs])


def checked_fps(fps: float) -> float:
    if not 0 < fps < math.inf:
        raise InputError(f"--fps must be above 0, not {fps:g}. 0.1 takes a frame every ten seconds.")
    return fps


def is_there(source: str) -> bool:
    """A manifest counts even when it is missing, since that says nothing about its photos."""
    return suffix_of(source) in MANIFEST_SUFFIXES or os.path.lexists(source) or bool(_matches(source))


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


def _stem(path: str) -> str:
    return os.path.splitext(path)[0].lower()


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
