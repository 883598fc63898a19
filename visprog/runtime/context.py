"""The runtime's side of a module's Context."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..registry import ROLES
from ..registry.roles import Reading
from ..trace.schema import FactRecord, TableRecord
from ..values import Box, Domain, Image, Object, Scalar, Scene, Zone
from .execution import Doubt, Record, Word
from .models import Models


class StepContext:
    def __init__(
        self,
        models: Models,
        domain: Domain | None,
        scene: Scene | None,
        frozen: bool = False,
        hiding: bool = False,
    ) -> None:
        self.domain, self.scene, self.hiding = domain, scene, hiding
        self.effort, self.concepts = models.settings.effort, models.concepts
        self.zones: Mapping[str, Zone] = {}
        self.record = Record()
        self._models, self._frozen = models, frozen

    def __getattr__(self, role: str) -> "_Role":
        if role not in ROLES:
            raise AttributeError(f"there is no role '{role}'; the roles are {', '.join(ROLES)}")
        return _Role(self, role)

    def has(self, role: str) -> bool:
        return self._models.has(role)

    def backend(self, role: str) -> str:
        return self._models.name(role)

    def note(self, message: str, caveat: bool = False) -> None:
        self.record.note(str(message), caveat)

    def words(
        self,
        image: Image,
        lines: Sequence[Reading],
        used: Sequence[Reading] = (),
        runner_up: Sequence[Reading] = (),
    ) -> None:
        for line in lines:
            box = Box(*map(float, line.box)).shifted(*image.offset)
            marks = line in used, line in runner_up
            self.record.words.append(Word(str(line.text), box, image, _probability(line.score), *marks))

    def doubt(self, item: Object, reason: str, hidden: bool = False) -> None:
        self.record.doubts.append(Doubt(item, str(reason), hidden))

    def observe(self, item: Object, attribute: str, value: str, probability: float) -> None:
        self._state(item, attribute, probability, value=str(value))

    def relate(self, subject: Object, relation: str, other: Object, probability: float) -> None:
        self._state(subject, relation, probability, other=other.id)

    def _state(self, item: Object, name: str, probability: float, **what: str) -> None:
        chance = round(_probability(probability), 4)
        self.record.facts.append(FactRecord(subject=item.id, name=str(name), probability=chance, **what))

    def tabulate(self, title: str, rows: Sequence[Mapping[str, Scalar]]) -> None:
        cells = [{str(name): _cell(value) for name, value in row.items()} for row in rows]
        self.record.tables.append(TableRecord(title=str(title), rows=cells))

    def call(self, role: str, method: str, *args: Any, **kwargs: Any) -> Any:
        self.record.used(role)
        return self._models.call(role, method, *args, frozen=self._frozen, **kwargs)


class _Role:
    """Has the methods of a role's protocol, and loads no model until one of them misses the caches."""

    def __init__(self, context: StepContext, role: str) -> None:
        self._context, self._role = context, role

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_") or not hasattr(ROLES[self._role], method):
            raise AttributeError(f"the {self._role} has no method '{method}'")
        return lambda *args, **kwargs: self._context.call(self._role, method, *args, **kwargs)


def _cell(value: object) -> Scalar:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float) and math.isfinite(value) else str(value)


def _probability(value: float) -> float:
    if not -1e-6 <= value <= 1 + 1e-3:
        raise ValueError(f"a probability must lie between 0 and 1, not {value}")
    return min(max(float(value), 0.0), 1.0)
