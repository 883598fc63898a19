"""Measures of explanations. They read a finished run's traces, so they can be added to it later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ...batch import Folder
from ...engine import Engine
from ...errors import InputError
from ..datasets.items import Item
from ..mode import Mode
from . import erasing, heat, references
from .grounding import Annotations, grounding_figures
from .store import Store


@dataclass(frozen=True)
class Measures:
    grounding: Path | None = None  # a COCO annotations file
    faithfulness: int = 0  # on how many items
    heat_maps: int = 0

    @cached_property
    def _annotations(self) -> Annotations | None:
        return Annotations(self.grounding) if self.grounding else None

    def check(self, items: Sequence[Item], mode: Mode) -> None:
        """Refuses what cannot be measured before the run, not after it."""
        if min(self.faithfulness, self.heat_maps) < 0:
            raise InputError(
                "--faithfulness and --heat-maps take a number of items, which cannot be negative."
            )
        if mode.plan_only and (self.grounding or self.faithfulness or self.heat_maps):
            raise InputError("--plan-only runs no program, so it has no explanations to measure.")
        if mode.true_scenes and (self.faithfulness or self.heat_maps):
            raise InputError(
                f"--oracle {mode.oracle} ignores the pixels, so erasing them would show nothing."
            )
        if self._annotations:
            self._annotations.check(items)

    def take(
        self, engine: Engine, folder: Folder, items: Sequence[Item], seed: int, progress: bool
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """The figures of each measure that is asked for now, or that the folder holds from before."""
        store = Store(folder, items, seed, progress)
        annotations = self._annotations
        records = store.replace("grounding", annotations.score) if annotations else store.read("grounding")
        if records is not None:
            yield "grounding", grounding_figures(records)
        for name, count, measure, figures in (
            ("faithfulness", self.faithfulness, erasing.erase_and_rerun, erasing.figures),
            ("heat_maps", self.heat_maps, heat.delete_cells, heat.figures),
        ):
            records = store.extend(name, partial(measure, engine, seed), count) if count else store.read(name)
            if records is not None:
                yield name, figures(records)
        if referenced := [item for item in items if item.references]:
            yield "references", references.figures(referenced, folder)
