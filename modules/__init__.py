"""The built-in modules and back ends. They load through the same entry point as any other plug-in."""

from . import (
    backends,
    captions,
    classic,
    clues,
    describe,
    edit,
    faces,
    find,
    knowledge,
    lists,
    naming,
    panoptic,
    reading,
    sets,
    space,
)

__all__ = [
    "backends",
    "captions",
    "classic",
    "clues",
    "describe",
    "edit",
    "faces",
    "find",
    "knowledge",
    "lists",
    "naming",
    "panoptic",
    "reading",
    "sets",
    "space",
]
