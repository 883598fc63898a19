"""A measure's record for each item, kept in the run's folder so that nothing costly is done twice."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ...batch import Folder
from ...errors import InputError
from ...storage import read_text, write_atomic
from ...trace import Trace
from ..datasets.items import Item, seeded

Record = dict[str, Any]
Measure = Callable[[Item, Trace], Record | None]  # None: it does not apply to the item


@dataclass(frozen=True)
class Store:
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
