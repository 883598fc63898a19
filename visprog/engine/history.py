"""Corrections as a history: what a person did, turn by turn, kept so that it can be done again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from ..errors import InputError
from ..runtime import Correction, Execution
from ..runtime.calls import tidy
from ..trace import ObjectsValue, PlainValue, StepRecord, Trace
from ..trace.schema import CorrectionRecord
from ..values import SCALARS, Objects, Type, plain, type_of


@dataclass(frozen=True)
class Turn:
    """What was changed in one go."""

    changes: Mapping[str, Any] = field(default_factory=dict)  # by step name: a Correction, or a value
    program: str | None = None

    def records(self, number: int) -> list[CorrectionRecord]:
        edits = [] if self.program is None else [{"action": "program", "program": self.program}]
        entries = edits + [{"step": step, **_described(change)} for step, change in self.changes.items()]
        return [CorrectionRecord.model_validate({**entry, "turn": number}) for entry in entries]

    def fitted(self, execution: Execution) -> tuple["Turn", list[str]]:
        """Without the objects that this run did not find, and a note for each step that lost some."""
        changes, notes = dict(self.changes), []
        for step, change in self.changes.items():
            outcome = execution.outcomes.get(step)
            if isinstance(change, Correction) and outcome and self.program is None:
                sets = [each for each in (outcome.value, outcome.own.value) if isinstance(each, Objects)]
                known = {item.id for each in sets for item in each.candidates}
                remove, keep = ([id_ for id_ in ids if id_ in known] for ids in (change.remove, change.keep))
                merge = [ids for ids in change.merge if known.issuperset(ids)]
                changes[step] = replace(change, remove=remove, keep=keep, merge=merge)
                if lost := len({*change.remove, *change.keep}.union(*change.merge) - known):
                    notes.append(
                        f"Of the boxes that a person corrected in {step}, {lost} were not found again."
                    )
        return Turn(changes, self.program), notes


def stored_turns(stored: Iterable[CorrectionRecord]) -> list[Turn]:
    turns = []
    for _, group in groupby(stored, lambda record: record.turn):
        records = list(group)
        changes = {record.step: _change(record) for record in records if record.action != "program"}
        turns.append(Turn(changes, next((r.program for r in records if r.action == "program"), None)))
    return turns


def inherited_turn(execution: Execution | None) -> Turn:
    """The corrections that a follow-up found in place, under the names of its own steps."""
    changes: dict[str, Any] = {}
    for name, outcome in execution.outcomes.items() if execution else ():
        if (made := outcome.override) and made.value is not None:
            changes[name] = made.value
        elif made:
            drawn = [item for item in made.added if item.drawn]
            changes[name] = Correction(
                remove=[item.id for item in made.removed],
                keep=[item.id for item in made.added if not item.drawn],
                add=[item.box for item in drawn],
                label=drawn[0].label if drawn else None,
                image=drawn[0].image.slot if drawn else None,
            )
    return Turn(changes)


def implied_turn(step: StepRecord, execution: Execution, trace: Trace) -> Turn:
    """The correction that gives a step its recorded output, for a trace that kept only the outcome."""
    output = step.output
    if isinstance(output, PlainValue):
        return Turn({step.name: output.value})
    if not isinstance(output, ObjectsValue):
        raise _not_stored(step.name)
    outcome = execution.outcomes.get(step.name)
    found = outcome.value.candidates if outcome and outcome.value is not None else ()
    known, wanted = {item.id for item in found}, {item.id for item in output.items}
    drawn = [item for item in output.items if item.id not in known]
    correction = Correction(
        remove=[item.id for item in found if item.kept and item.id not in wanted],
        keep=[item.id for item in found if not item.kept and item.id in wanted],
        add=[item.box for item in drawn],
        label=drawn[0].label if drawn else None,
        image=trace.pictures[drawn[0].picture].slot if drawn else None,
    )
    return Turn({step.name: correction})


def _described(change: Any) -> dict[str, Any]:
    if isinstance(change, Correction):
        boxes = {"remove": list(change.remove), "keep": list(change.keep), "add": [*map(tuple, change.add)]}
        boxes["merge"] = [*map(list, change.merge)]
        return {"action": "boxes", **boxes, "label": change.label, "picture": change.image}
    value = tidy(plain(change))
    return {"action": "value", "value": value if type_of(value) in {*SCALARS, Type.LIST} else None}


def _change(record: CorrectionRecord) -> Any:
    if record.action == "boxes":
        return Correction(record.remove, record.keep, record.add, record.label, record.picture, record.merge)
    if record.value is None:
        raise _not_stored(record.step)
    return record.value


def _not_stored(step: str) -> InputError:
    return InputError(f"A person gave {step} a value that a trace cannot hold. Correct that step again.")
