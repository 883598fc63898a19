"""From folders, files, globs and manifests to items with stable ids."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...errors import InputError, describe_os_error
from ...values import IMAGE_SUFFIXES
from ..items import Item
from ..output.folder import is_output_folder
from .manifests import MANIFEST_SUFFIXES, Entry, read_manifest

log = logging.getLogger("visprog")

_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Sources:
    root: str  # the folder that ids are relative to
    items: list[Item]


def find_items(inputs: Sequence[str | Path], out: str | Path) -> Sources:
    """Every item that `inputs` name, once each. Nothing inside `out` is an input."""
    if not inputs:
        raise InputError("Give the images: a folder, files, a glob in quotes, or a CSV or JSONL manifest.")
    given = [os.path.expanduser(each) if not os.path.lexists(each) else str(each) for each in inputs]
    search = _Search(out)
    root = os.path.commonpath([_base(each) for each in given])
    items: dict[str, Item] = {}
    for source in given:
        if _suffix(source) in MANIFEST_SUFFIXES and not _is_pattern(source) and not os.path.isdir(source):
            for number, entry in enumerate(read_manifest(source), 1):
                _add_entry(items, entry, source, root, number, search)
        else:
            for path in search.images(source):
                item = Item(_name(path, root), (path,))
                items.setdefault(item.id, item)
    if search.others:
        more = f" and {search.others - 1:,} more" if search.others > 1 else ""
        log.info("Passed over what is not an image: %s%s.", search.other, more)
    if not items:
        if any(search.is_inside_out(_base(each)) for each in given):
            raise InputError(f"The input is inside the output folder {out}. Give --out a folder of its own.")
        raise InputError(f"Found no images in {', '.join(given[:5])}. Check the path.")
    return Sources(root, list(items.values()))


def _add_entry(
    items: dict[str, Item], entry: Entry, manifest: str, root: str, number: int, search: "_Search"
) -> None:
    where = f"Line {entry.line} of the manifest {manifest}"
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

    def __init__(self, out: str | Path) -> None:
        self.others, self.other = 0, ""
        own = Path(out).expanduser().resolve()
        self.is_inside_out = cache(lambda folder: Path(_real(folder)).is_relative_to(own))
        self._is_output, self._real = cache(is_output_folder), cache(_real)

    def images(self, source: str) -> Iterator[str]:
        if os.path.lexists(source) and not os.path.isdir(source):
            path = os.path.abspath(source)  # named outright, so it is tried whatever its suffix
            if not self.is_inside_out(os.path.dirname(path)):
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
        elif _suffix(path) not in IMAGE_SUFFIXES:
            self.others, self.other = self.others + 1, self.other or os.path.basename(path)
        elif not self.is_inside_out(os.path.dirname(path)):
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


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _name(path: str, root: str) -> str:
    """A name in a legacy encoding is spelled with escapes, which keep it apart from its neighbours."""
    relative = path.removeprefix(os.path.join(root, "")).replace(os.sep, "/")
    return relative.encode(errors="backslashreplace").decode()
