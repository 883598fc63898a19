"""Step results on disk, by content: pixels, arguments, the module's code, the models and their settings."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...registry import ROLES, Module
from ...values import Image, Objects
from ..context import StepContext
from ..models.models import Models
from ..records import Record
from .codec import Unstorable, fingerprint, pack, unpack

_FORMAT = 1
WORTH_STORING = 0.02  # seconds


class StepCache:
    """One step's entry."""

    def __init__(
        self, models: Models, module: Module, values: Mapping[str, Any], context: StepContext
    ) -> None:
        self.disk = models.disk
        self.images = [image for value in values.values() for image in _images(value)]
        self.key: str | None = None
        code = _code_version(module)
        if models.caching and module.cache and code and not models.given:
            setting = ([models.key(role) for role in ROLES], context.domain, context.scene, context.effort)
            with contextlib.suppress(Unstorable):
                self.key = "step " + fingerprint((_FORMAT, module.name, code, values, setting), placed=True)

    def get(self) -> tuple[Any, Record] | None:
        data = self.disk.get(self.key) if self.key else None
        with contextlib.suppress(Unstorable):
            return unpack(data, self.images) if data else None
        return None

    def put(self, value: Any, record: Record) -> None:
        if self.key:
            with contextlib.suppress(Unstorable):
                self.disk.put(self.key, pack((value, record), self.images))


def _images(value: Any) -> list[Image]:
    if isinstance(value, Objects):
        return [value.image, *(item.image for item in value.candidates)]
    return [value] if isinstance(value, Image) else []


def _code_version(module: Module) -> str | None:
    """None for a function with no file, or that closes over variables: its source does not tell all."""
    if getattr(module.function, "__closure__", None):
        return None
    return _package_version(module.function.__module__.partition(".")[0])


@functools.cache
def _package_version(name: str) -> str | None:
    """A hash of the source of a plug-in's whole package, since a module calls its neighbours."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file:
        return None
    path = Path(file)
    whole = path.name == "__init__.py"
    files = sorted([*path.parent.rglob("*.py"), *path.parent.rglob("*.toml")]) if whole else [path]
    try:
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    except OSError:
        return None
