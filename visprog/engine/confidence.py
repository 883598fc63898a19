"""From the probabilities of a run and of its plan to the confidence that is shown."""

import functools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..registry.registry import BUILT_IN
from ..runtime import Execution, Models
from ..values import Type, canonical

FILE = Path(__file__).with_name("confidence.json")  # written by training/confidence.py
_SUREST = 0.999


@dataclass(frozen=True)
class Curve:
    """The defaults multiply the two probabilities. The result never falls as either of them rises."""

    bias: float = 0.0
    slope: float = 1.0  # for the run's log odds
    doubt: float = 1.0  # the power of the plan's probability
    luck: float = 0.0  # how often a program that means something else still gives the right answer

    def __call__(self, run: float, plan: float) -> float:
        if 0 < run < 1:  # an exact or corrected result stays certain
            odds = min(run, _SUREST) / (1 - min(run, _SUREST))
            run = 1 / (1 + math.exp(-self.bias) * odds**-self.slope)
        understood = plan**self.doubt
        return understood * run + (1 - understood) * min(run, self.luck)


def kind_of(result: Type, answer: str | None) -> str:
    """A "yes" is as likely to be right whether its type is text or truth."""
    return Type.TRUTH if result is Type.TEXT and canonical(answer or "") in ("yes", "no") else result


def curve_for(execution: Execution, models: Models) -> Curve:
    """The fitted curve, if the run is like those that it was fitted on."""
    fitted = _fitted()
    built_in = all(models.registry.origins[name] == BUILT_IN for name in execution.program.modules)
    usual = built_in and not (execution.scene or models.domain or models.settings.concepts)
    if not usual or any(models.name(role) != name for role, name in fitted["models"].items()):
        return Curve()
    return Curve(**fitted["curves"].get(kind_of(execution.program.type, execution.answer), {}))


@functools.cache
def _fitted() -> dict[str, Any]:
    return json.loads(FILE.read_text(encoding="utf-8"))
