"""What the runner takes, and what it asks of its caller."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..engine import Engine, Result
from ..trace import Trace
from ..values import Image
from ..values.loading.video import VIDEO_SUFFIXES

Row = dict[str, Any]  # JSON, such as a line of results.jsonl
Inputs = Mapping[str, Image]


@dataclass(frozen=True, slots=True)
class Item:
    id: str  # unique, and the same when the run resumes
    images: tuple[Path | str, ...] = ()  # none for an item that is only planned
    question: str | None = None
    time: float | None = None  # in seconds, for a frame of the video that `images` names

    @property
    def paths(self) -> list[str]:
        return [str(path) if "://" in str(path) else os.path.abspath(path) for path in self.images]

    @property
    def is_video(self) -> bool:
        """A whole one, and not a frame."""
        suffixes = [os.path.splitext(path)[1].lower() for path in self.images]
        return self.time is None and len(suffixes) == 1 and suffixes[0] in VIDEO_SUFFIXES


@dataclass(frozen=True)
class Panel:
    """A titled block of the gallery. Its maker escapes any text in `html`, which runs no script."""

    title: str
    html: str
    spoiler: bool = False  # hidden along with the answers


class Task:
    """How items become results. Only `solve` must be written."""

    chunk = 1  # how many items `prepare` sees at once
    pictures = True  # whether traces and the gallery hold them
    engine: Engine

    def prepare(self, chunk: Sequence[tuple[Item, Inputs]]) -> AbstractContextManager[object]:
        """For work that is quicker on several items together. They are solved inside the block."""
        return nullcontext()

    def solve(self, item: Item, inputs: Inputs) -> Result | Trace:
        """`inputs` are the decoded images by name, as `Engine.execute` takes them.

        An InputError becomes the item's error row. A BackendError, raised or held in `Result.failure`,
        stops the run and leaves the item to the next one.
        """
        raise NotImplementedError

    def fields(self, item: Item, trace: Trace) -> Row:
        """More JSON values for the item's row, also when it failed.

        The gallery shows `gold`, and filters by `type` and by `correct` (True, False or None).
        """
        return {}

    def panels(self, item: Item, trace: Trace, inputs: Inputs) -> Sequence[Panel]:
        """Blocks to show beside the item's report. `inputs` is empty when its images could not be read."""
        return ()
