"""Deferred imports for adapters, which keeps torch out of commands that run no model."""

import importlib
from collections.abc import Callable
from typing import Any

from visprog import ModelStore


def lazy(adapter: str) -> Callable[[Any], Any]:
    """The class or function named as "file:name", relative to this package, imported when it is called."""
    file, name = adapter.split(":")
    return lambda given: getattr(importlib.import_module(f".{file}", __package__), name)(given)


HUB = ModelStore(
    *(lazy(f"loading.hub:{name}") for name in ("size_on_disk", "fetch", "revision", "remove", "to_download"))
)
