"""The modules and back ends that are loaded, and where they come from."""

import hashlib
import importlib.machinery
import importlib.metadata
import importlib.util
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from types import ModuleType

from ..errors import InputError, VisprogError
from ..language import Signature
from .backends import Backend
from .modules import Module

log = logging.getLogger("visprog")

ENTRY_POINT_GROUP = "visprog.modules"
BUILT_IN = "builtin"  # the name of visprog's own entry point


class Registry:
    def __init__(self) -> None:
        self.modules: dict[str, Module] = {}
        self.signatures: dict[str, Signature] = {}
        self.backends: dict[tuple[str, str], Backend] = {}  # by role and name
        self.origins: dict[str, str] = {}  # the plug-in that gave each module
        self.example_files: list[Path] = []
        self.problems: list[str] = []
        self._seen: set[Module] = set()

    @classmethod
    def load(cls, plugins: Iterable[str | Path] = ()) -> "Registry":
        """Every installed plug-in, then the given files. One that is broken is reported and skipped."""
        registry = cls()
        for entry in _installed(*sys.path):
            registry._load(entry.name, entry.load)
        for path in map(Path, plugins):
            if not os.path.isfile(path) or path.suffix != ".py":
                raise InputError(f"The plug-in {path} is not a Python file. Give the path of a .py file.")
            registry._load(str(path), partial(_import_file, path))
        return registry

    def add(self, item: Module | Backend, origin: str = "Python") -> None:
        """Add a declaration. The first to take a name keeps it, unless a module says that it replaces it."""
        if isinstance(item, Backend):
            if self.backends.setdefault((item.role, item.name), item) is not item:
                self._report(f"{origin}: the {item.role} back end '{item.name}' already exists. Rename it.")
        elif item in self._seen:  # a plug-in may import another's module, even one that it replaces
            return
        elif item.replaces or item.name not in self.modules:
            self.modules[item.name] = item
            self.signatures[item.name] = item.signature
            self.origins[item.name] = origin
            self._seen.add(item)
        else:
            self._report(
                f"{origin}: the module '{item.name}' clashes with the one from {self.origins[item.name]} "
                "and was skipped. Rename it, or declare it with @module(replaces=True)."
            )

    def plugin_sources(self) -> dict[str, str | None]:
        """A hash of the code of each module that is not visprog's own."""
        return {name: each.source for name, each in self.modules.items() if self.origins[name] != BUILT_IN}

    def _load(self, origin: str, load: Callable[[], object]) -> None:
        try:
            plugin = load()
            files = _example_files(plugin)
        except (Exception, SystemExit) as error:
            cause = describe_failure(error, origin)
            self._report(f"The plug-in {origin} did not load and was skipped: {cause}")
            return
        found = list(_declarations(plugin))
        for item in found:
            self.add(item, origin)
        self.example_files += files
        if not found and not files:
            self._report(f"The plug-in {origin} declares nothing. Put @module above a typed function.")

    def _report(self, problem: str) -> None:
        self.problems.append(problem)
        log.warning("%s", problem)


def describe_failure(error: BaseException, file: str | None = None) -> str:
    """An exception from someone else's code in one line, with the last line that ran in `file`, or at all."""
    if isinstance(error, VisprogError):
        return str(error)
    frames = [] if isinstance(error, SyntaxError) else traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in frames if frame.filename == file] or frames
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


@cache
def _installed(*search_path: str) -> list[importlib.metadata.EntryPoint]:
    """Finding them reads every package's metadata, so it is done once for each value of `sys.path`."""
    entries = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
    # visprog's own come first, so that they win a clash.
    return sorted(entries, key=lambda entry: (not entry.dist or entry.dist.name != "visprog", entry.name))


def _example_files(plugin: object) -> list[Path]:
    """The files that a plug-in's EXAMPLES names, relative to its own folder."""
    named = getattr(plugin, "EXAMPLES", ())
    folder = Path(getattr(plugin, "__file__", None) or ".").parent
    files = [folder / name for name in ([named] if isinstance(named, str | Path) else named)]
    for file in files:
        if not os.path.isfile(file):
            raise InputError(f"its EXAMPLES names {file}, which is not a file.")
    return files


def _declarations(plugin: object) -> Iterator[Module | Backend]:
    """What a plug-in declares, itself or in the submodules that it imports."""
    if isinstance(plugin, Module | Backend):
        yield plugin
    elif isinstance(plugin, ModuleType):
        for name, value in list(vars(plugin).items()):
            if isinstance(value, Module | Backend):
                yield value
            elif isinstance(value, ModuleType) and value.__name__ == f"{plugin.__name__}.{name}":
                yield from _declarations(value)


def _import_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    name = f"visprog_plugin_{hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path, loader=_Uncached(name, str(path)))
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


class _Uncached(importlib.machinery.SourceFileLoader):
    """Writes no bytecode: Python would reuse it after an edit of the same size in the same second."""

    def set_data(self, path: str, data: object, *, _mode: int = 0) -> None:
        pass
