"""What visprog keeps on this machine, this version or any earlier, and clearing it."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..engine import Engine
from ..errors import InputError, choices_hint, describe_os_error
from ..index import Index
from ..storage import DiskCache

KINDS = RESULTS, CONVERTED, INDEXES, DOWNLOADS = "results", "converted", "indexes", "downloads"
INDEX = "index"


@dataclass(frozen=True)
class Stored:
    kind: str
    name: str
    size: int
    delete: Callable[[], object]


def find_stored(engine: Engine) -> list[Stored]:
    return [*_index(engine.models.index), *_in_cache(engine.settings.cache_dir), *_downloads(engine)]


def clear(engine: Engine, names: Iterable[str]) -> int:
    """Delete what the names or kinds stand for, and give the bytes freed."""
    stored = find_stored(engine)
    groups = {kind: [each for each in stored if each.kind == kind] for kind in KINDS}
    # Other programs share the downloads, and the index can take hours to make, so each must be named.
    cache = [each for each in stored if each.kind != DOWNLOADS and each.name != INDEX]
    groups = {each.name: [each] for each in stored} | groups | {"cache": cache}
    chosen: dict[str, Stored] = {}
    for name in names:
        if name not in groups:
            raise InputError(f"Nothing is stored as '{name}'. {choices_hint(name, groups)}")
        chosen |= {each.name: each for each in groups[name]}
    for each in chosen.values():
        try:
            each.delete()
        except OSError as error:
            raise InputError(f"Cannot delete {each.name}: {describe_os_error(error)}.") from error
    return sum(each.size for each in chosen.values())


def size_of(path: Path) -> int | None:
    """The bytes of a file or folder; None when there is none."""
    if not os.path.exists(path):
        return None
    total = 0
    for file in (path, *path.rglob("*")):
        with contextlib.suppress(OSError):  # another process may be evicting it
            total += file.stat().st_size if file.is_file() else 0
    return total


def _index(index: Index) -> Iterator[Stored]:
    if size := size_of(index.database.path):
        yield Stored(INDEXES, INDEX, size, index.database.delete)


def _in_cache(folder: Path) -> Iterator[Stored]:
    """Told by their shape, since the cache folder may also hold the user's own files."""
    for part in sorted(folder.glob("*/")):
        cache = DiskCache(part, 0)
        if size := sum(size_of(file) or 0 for file in cache.files()):
            yield Stored(RESULTS, f"{part.name}/", size, cache.clear)
        for index in sorted(file.parent for file in part.glob("*/index.sqlite") if part.name == "search"):
            yield Stored(INDEXES, f"search/{index.name}", size_of(index) or 0, partial(shutil.rmtree, index))
        for lock in sorted(part.glob("*.lock")):
            for model in (lock.with_suffix(""), lock.with_suffix(".unfinished")):
                ours = model.suffix == ".unfinished" or os.path.isfile(model / "manifest.json")
                if ours and (size := size_of(model) or 0):
                    yield Stored(CONVERTED, f"{part.name}/{model.name}", size, partial(shutil.rmtree, model))


def _downloads(engine: Engine) -> Iterator[Stored]:
    """The chosen models, and those of every other back end and profile. A user's own folder is not one."""
    backends = engine.registry.backends.values()
    stores = {model: each.store for each in backends for model in (each.model, *each.profiles.values())}
    stores |= {choice.config.model: choice.backend.store for choice in engine.models.choices.values()}
    for model, store in stores.items():
        own = not model or os.path.isdir(os.path.expanduser(model))
        if store and store.remove and not own and (size := store.size(model)):
            yield Stored(DOWNLOADS, model, size, partial(store.remove, model))
