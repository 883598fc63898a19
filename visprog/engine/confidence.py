"""The confidence that is shown: from the probabilities of a run and its plan, and from its steps."""

import functools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..registry.registry import BUILT_IN
from ..runtime import Execution, Models
from ..trace.schema import ObjectsValue, StepRecord
from ..values import Box, Type, canonical

FILE = Path(__file__).with_name("confidence.json")  # written by training/confidence.py
_SUREST = 0.999
_LEAST_SLOPE = 0.1
_SMALL = 0.004  # of the picture


@dataclass(frozen=True)
class Curve:
    """The defaults multiply the two probabilities. The result never falls as the run's rises."""

    bias: float = 0.0
    slope: float = 1.0  # for the run's log odds
    doubt: float = 1.0  # the power of the plan's probability
    luck: float = 0.0  # how often a wrong program or object still gives the right answer

    def __call__(self, run: float, plan: float) -> float:
        if 0 < run < 1:  # an exact or corrected result stays certain
            run = 1 / (1 + math.exp(-self.bias - self.slope * log_odds(max(run, self.luck))))
        understood = plan**self.doubt
        return understood * run + (1 - understood) * min(run, self.luck)


def log_odds(run: float) -> float:
    run = min(max(run, 1 - _SUREST), _SUREST)
    return math.log(run / (1 - run))


def evidence_in(steps: Sequence[StepRecord]) -> dict[str, float]:
    """What makes a run more or less reliable than its own probability says."""
    looked = [inner for step in steps for inner in step.walk() if inner.roles]
    sets = [step.output for step in looked if isinstance(step.output, ObjectsValue)]
    small = [Box(*item.box).area < _SMALL * Box(*own.image.box).area for own in sets for item in own.items]
    return {
        "asked": float(not sets),  # a model answered in words, with no object to check
        "steps": math.log(max(len(looked), 1)),
        "small": sum(small) / max(len(small), 1),
        "crowd": math.log(max([1, *(len(own.items) for own in sets)])),
        # One model left a search in doubt, so that another was asked.
        "doubted": float(any(step.tables and isinstance(step.output, ObjectsValue) for step in looked)),
    }


def kind_of(result: Type, answer: str | None) -> str:
    """A "yes" is as likely to be right whether its type is text or truth."""
    return Type.TRUTH if result is Type.TEXT and canonical(answer or "") in ("yes", "no") else result


def curve_of(kind: str, weights: Mapping[str, float], evidence: Mapping[str, float]) -> Curve:
    """A coin toss between yes and no stays one, so there the evidence only scales the run's log odds."""
    shift = sum(weights[name] * value for name, value in evidence.items())
    if kind == Type.TRUTH:
        return Curve(0.0, max(weights["slope"] + shift, _LEAST_SLOPE), weights["doubt"], 0.5)
    return Curve(weights["bias"] + shift, max(weights["slope"], _LEAST_SLOPE), weights["doubt"])


def curve_for(execution: Execution, models: Models, steps: Sequence[StepRecord]) -> Curve:
    """The fitted curve, if the run is like those that it was fitted on."""
    fitted, kind = _fitted(), kind_of(execution.program.type, execution.answer)
    built_in = all(models.registry.origins[name] == BUILT_IN for name in execution.program.modules)
    usual = built_in and not (execution.scene or models.domain or models.settings.concepts)
    usual = usual and all(models.name(role) == name for role, name in fitted["models"].items())
    if not usual or kind not in fitted["weights"]:
        return Curve()
    return curve_of(kind, fitted["weights"][kind], evidence_in(steps))


@functools.cache
def _fitted() -> dict[str, Any]:
    return json.loads(FILE.read_text(encoding="utf-8"))
