"""A labelled photo, as every reader gives it."""

from dataclasses import dataclass
from pathlib import Path

from ...values import Box


@dataclass(frozen=True)
class Mark:
    """A box round one object."""

    name: str
    box: Box
    crowd: bool = False  # round many objects that have no boxes of their own
    properties: tuple[tuple[str, bool], ...] = ()  # such as ("damaged", True)


@dataclass(frozen=True)
class Photo:
    path: Path
    marks: tuple[Mark, ...]
    size: tuple[float, float] | None = None  # the width and height that the boxes were drawn on, if known
    sought: frozenset[str] | None = None  # the names that were looked for in it; None for all of them
