"""Traces on disk."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ..errors import InputError
from ..storage import read_text, write_atomic
from .linked import with_pictures
from .schema import TRACE_FORMAT, ImageValue, ObjectRecord, Picture, StepRecord, Trace, WordRecord

_ON_A_PICTURE = (ImageValue, ObjectRecord, WordRecord)


def save_trace(trace: Trace, path: str | Path) -> None:
    # Not pydantic's encoder, which fails on the half characters that an undecodable file name leaves.
    write_atomic(path, json.dumps(trace.model_dump(), indent=1, ensure_ascii=False) + "\n")


def load_trace(path: str | Path) -> Trace:
    return parse_trace(with_pictures(read_text(path, "trace"), path), str(path))


def parse_trace(text: str | bytes, name: str = "The file") -> Trace:
    """A trace whose references all hold, so that what reads it need not check them."""
    fix = "Write one with --trace FILE.json."
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a trace: it is not valid JSON ({error}). {fix}") from None
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{name} is not a trace: it has no format number. {fix}")
    if version > TRACE_FORMAT:
        raise InputError(
            f"{name} has trace format {version}; this visprog reads up to {TRACE_FORMAT}. Upgrade it."
        )
    try:
        trace = Trace.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))[:200]
        raise InputError(f"{name} is a damaged trace: {where}: {first['msg']}. {fix}") from None
    if problem := _broken_reference(trace):
        raise InputError(f"{name} is a damaged trace: {problem}. {fix}")
    return trace


def _broken_reference(trace: Trace) -> str | None:
    if problem := _broken_steps(trace.steps, {*trace.inputs, "images"}, {*trace.inputs}):
        return problem
    named = [trace.weakest and trace.weakest.step, *(heat.step for heat in trace.heat_maps)]
    results = {None, "images", *trace.inputs, *(step.name for step in trace.steps)}
    if trace.result not in results or not {None, *trace.by_name, *trace.inputs}.issuperset(named):
        return "it names a step that it does not hold"
    parts = list(_parts(trace))
    if not all(part.picture in trace.pictures for part in parts if isinstance(part, _ON_A_PICTURE)):
        return "a picture is missing"
    if not all(part.id in trace.tracks for part in parts if isinstance(part, ObjectRecord) and part.spans):
        return "a track is missing"
    boxes = [part.box for part in parts if isinstance(part, ImageValue | Picture)]
    if any(x1 - x0 < 1 or y1 - y0 < 1 for x0, y0, x1, y1 in boxes):
        return "an image has no area"
    return None


def _broken_steps(steps: list[StepRecord], visible: set[str], taken: set[str]) -> str | None:
    """`visible` has the names that these steps may use, and `taken` every name so far."""
    for step in steps:
        if step.name in taken or not visible.issuperset(step.refs):
            return f"the step {step.name} is repeated, or uses a value that no earlier step gives"
        if (step.status == "done") != (step.output is not None):
            return f"the status of the step {step.name} does not fit its output"
        taken.add(step.name)
        for each in step.rounds:
            inner, repeated = {*visible, each.name}, each.name in taken
            taken.add(each.name)
            if problem := _broken_steps(each.steps, inner, taken):
                return problem
            if repeated or not inner.issuperset(each.value.refs + (each.test.refs if each.test else [])):
                return f"the round {each.name} is repeated, or uses a value that no step gives"
        visible.add(step.name)
    return None


def _parts(node: object) -> Iterator[BaseModel]:
    """Every record within a record."""
    if isinstance(node, BaseModel):
        yield node
        node = [getattr(node, name) for name in type(node).model_fields]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _parts(child)
