"""Traces on disk."""

import json
from pathlib import Path

from pydantic import ValidationError

from ..errors import InputError
from ..storage import read_text, write_atomic
from .linked import with_pictures
from .schema import TRACE_FORMAT, ImageValue, ObjectsValue, Trace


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
    known = set(trace.inputs)
    images: list[ImageValue] = [*trace.inputs.values(), *(heat.image for heat in trace.heat_maps)]
    pictures = [trace.weakest.object.picture] if trace.weakest and trace.weakest.object else []
    for step in trace.steps:
        if step.name in known or not known.issuperset(step.refs):
            return f"the step {step.name} is repeated, or uses a value that no earlier step gives"
        if (step.status == "done") != (step.output is not None):
            return f"the status of the step {step.name} does not fit its output"
        known.add(step.name)
        if isinstance(step.output, ImageValue):
            images.append(step.output)
        elif isinstance(step.output, ObjectsValue):
            images.append(step.output.image)
            pictures += [item.picture for item in step.output.items + step.output.rejected]
    named = [trace.result, trace.weakest and trace.weakest.step, *(heat.step for heat in trace.heat_maps)]
    if any(name is not None and name not in known for name in named):
        return "it names a step that it does not hold"
    if not trace.pictures.keys() >= {*pictures, *(image.picture for image in images)}:
        return "a picture is missing"
    boxes = [image.box for image in images] + [picture.box for picture in trace.pictures.values()]
    if any(x1 - x0 < 1 or y1 - y0 < 1 for x0, y0, x1, y1 in boxes):
        return "an image has no area"
    return None
