"""A person's corrections to the items of a batch."""

from dataclasses import replace
from typing import Any

from ..engine import Engine, Result
from ..engine.inputs import open_inputs
from ..errors import InputError
from ..planner import Plan
from ..runtime import Execution
from ..runtime.records import Override
from ..trace import ObjectsValue, PlainValue, StepRecord
from ..values import Box, Object, Objects, Uncertain
from .items import Item, Row
from .output.folder import Folder, trace_name
from .output.found import found_fields
from .output.records import make_record
from .output.tables import write_outputs


def reopen(folder: Folder, item_id: str, engine: Engine) -> Result:
    """An item as a live Result to `rerun`: its program run again, with its earlier corrections."""
    trace, inputs = folder.trace(item_id), open_inputs(folder.images(item_id))
    if not trace.program:
        raise InputError(f"The item {item_id} has no program to correct. Run it again with --retry-failed.")
    plan = Plan(engine.check(trace.program, len(inputs)), trace.question, trace.method)
    result = engine.execute(plan, inputs)
    for step in trace.steps:  # in order, since each correction changes what the later steps see
        if step.corrected and (execution := result.execution):
            kept = {step.name: Override(_value(step, execution), step.notes[-1])}
            result.execution = replace(execution, overrides={**execution.overrides, **kept})
            result = result.rerun()
    result.trace.plan, result.trace.notes = trace.plan, trace.notes
    result.trace.models = trace.models | result.trace.models
    result.trace.program_edited = trace.program_edited
    return result


def record_correction(folder: Folder, item_id: str, result: Result) -> Row:
    """Make `result` the item's own in every output, and return its new row.

    The row is marked `corrected` and keeps `original_answer`; the first trace stays under originals/.
    """
    if folder.job["kind"] != "batch":
        raise InputError(f"{folder.path} is an evaluation, whose answers must stay the models' own.")
    with folder.locked():
        before = folder.row(item_id)
        original = f"originals/{trace_name(item_id)}"
        if not (folder.path / original).exists():
            folder.write({original: folder.trace(item_id).model_dump_json().encode()})
        fields = {
            **found_fields(result.trace),
            "images": before["images"],
            "corrected": True,
            "original_answer": before.get("original_answer", before["answer"]),
        }
        record = make_record(Item(item_id, tuple(before["images"]), before.get("question")), result, fields)
        folder.write(record.files)
        folder.rewrite(lambda row: record.row if row["id"] == item_id else row)
        write_outputs(folder)
    return record.row


def _value(step: StepRecord, execution: Execution) -> Any:
    """A corrected step's value, from its record. Objects that the models found keep their masks."""
    output = step.output
    if isinstance(output, PlainValue):
        return Uncertain.of(tuple(output.value) if isinstance(output.value, list) else output.value)
    if not isinstance(output, ObjectsValue):
        raise InputError(f"A person replaced the image in {step.name}, and a trace cannot restore that.")
    outcome = execution.outcomes.get(step.name)
    found = outcome.value if outcome and outcome.value is not None else None
    if found is None:
        found = Objects(execution.images[output.image.picture.partition("-")[0]])
    known = {item.id: item for item in found.candidates}
    return found.with_candidates(
        [
            replace(
                known.get(item.id) or Object(found.image.original, Box(*item.box), item.label),
                kept=kept,
                score=item.score,
            )
            for kept, items in ((True, output.items), (False, output.rejected))
            for item in items
        ]
    )
