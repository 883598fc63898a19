"""Measures of explanations. They read a finished run's traces, so they can be added to it later."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..batch import Folder
from ..engine import Engine
from ..errors import InputError
from ..storage import read_text, write_atomic
from ..trace import Trace
from .annotations import Annotations, grounding_figures, reference_figures
from .datasets.items import Item, seeded
from .erasing import Record, delete_cells, erase_and_rerun, erasing_figures, heat_figures
from .mode import Mode

Measure = Callable[[Item, Trace], Record | None]  # None: it does not apply to the item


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
        store = _Store(folder, items, seed, progress)
        annotations = self._annotations
        records = store.replace("grounding", annotations.score) if annotations else store.read("grounding")
        if records is not None:
            yield "grounding", grounding_figures(records)
        for name, count, measure, figures in (
            ("faithfulness", self.faithfulness, erase_and_rerun, erasing_figures),
            ("heat_maps", self.heat_maps, delete_cells, heat_figures),
        ):
            records = store.extend(name, partial(measure, engine, seed), count) if count else store.read(name)
            if records is not None:
                yield name, figures(records)
        if referenced := [item for item in items if item.references]:
            yield "references", reference_figures(referenced, folder)


@dataclass(frozen=True)
class _Store:
    """Each measure's record for each item, kept in the run's folder so that nothing costly is done twice."""

    folder: Folder
    items: Sequence[Item]
    seed: int
    progress: bool

    def read(self, name: str) -> list[Record] | None:
        """None when the measure was never taken."""
        return list(filter(None, self._load(name).values())) if self._path(name).exists() else None

    def replace(self, name: str, measure: Measure) -> list[Record]:
        """Measure every item afresh."""
        records = {item.id: measure(item, self.folder.trace(item.id)) for item in self.items}
        self._save(name, records)
        return list(filter(None, records.values()))

    def extend(self, name: str, measure: Measure, count: int) -> list[Record]:
        """The first `count` items, in a seeded order, to which the measure applies."""
        records = self._load(name) if self._path(name).exists() else {}
        taken: list[Record] = []
        total = min(count, len(self.items))
        with tqdm(total=total, desc=name, unit="item", disable=not self.progress, mininterval=1) as bar:
            for item in sorted(self.items, key=lambda item: seeded(self.seed, f"{name} {item.id}")):
                if item.id not in records and (record := measure(item, self.folder.trace(item.id))):
                    records[item.id] = record
                    self._save(name, records)
                if record := records.get(item.id):
                    taken.append(record)
                    bar.update()
                if len(taken) == count:
                    break
        return taken

    def _path(self, name: str) -> Path:
        return self.folder.path / "measures" / f"{name}.json"

    def _load(self, name: str) -> dict[str, Record | None]:
        try:
            return dict(json.loads(read_text(self._path(name), "measure")))
        except (ValueError, TypeError):
            raise InputError(
                f"{self._path(name)} is damaged. Delete it, and take the measure again."
            ) from None

    def _save(self, name: str, records: Mapping[str, Record | None]) -> None:
        write_atomic(self._path(name), json.dumps(records, indent=1) + "\n")
