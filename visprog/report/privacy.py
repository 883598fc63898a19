"""What a report of an edit may show. A person who blurs a photo means to hand on only the blurred one."""

import re
from collections.abc import Iterator
from typing import Any

from ..explanations import WHY
from ..trace import ImagesValue, ImageValue, PlainValue, Trace
from ..trace.linked import BLANK

# The fields of a trace that hold wording. The others hold names, which must go on matching each other.
_WORDING = {
    *("question", "answer", "error", "notes", "caveats", "absent", "reason", "problem", "misfits"),
    *("program", "text", "reply", "content", "source", "value", "distribution", "description", "label"),
}


def is_edit(trace: Trace) -> bool:
    """Any edit counts, since a plug-in's or an older trace's does not say whether it hides something."""
    return any(step.meaning.kind == "edit" for step in trace.by_name.values())


def results(trace: Trace) -> list[ImageValue]:
    """The pictures that are the answer, or that go with it."""
    value = trace.value_of(trace.picture or trace.result) if trace.answer is not None else None
    return value.items if isinstance(value, ImagesValue) else [value] if isinstance(value, ImageValue) else []


def concealed(trace: Trace) -> Trace:
    """An edit's trace with nothing that the edit covered: no earlier picture, outline or word that was read.

    Each picture becomes the last edit of its input, or a blank where the edits did not all finish.
    """
    if not is_edit(trace):
        return trace
    edits = [step for step in trace.by_name.values() if step.meaning.kind == "edit"]
    made = [step.output for step in edits if isinstance(step.output, ImageValue)]
    shown = [*made, *results(trace)] if trace.answer is not None else []
    last = {trace.pictures[image.picture].slot: trace.pictures[image.picture] for image in shown}
    answers = {image.picture for image in results(trace)}
    # Not a plain copy, which would bring along the steps that `by_name` has cached.
    hidden = Trace.model_validate(trace.model_dump(exclude={"masks", "heat_maps"}))
    for name, picture in hidden.pictures.items():
        if name not in answers:
            edited = last.get(picture.slot)
            picture.data, picture.box = (edited.data, edited.box) if edited else (BLANK, picture.box)
    for step in hidden.by_name.values():
        step.words, step.tables = [], []
        was_read = step.meaning.kind == "reading" and isinstance(step.output, PlainValue)
        if was_read and step.name != trace.result:
            step.output = PlainValue(type="text", value="…")
    # An earlier answer in the thread may spell out what is now covered. "Why?" needs only its own run.
    hidden.earlier = hidden.earlier[-1:] if trace.method == WHY else []
    if trace.earlier and hidden.plan:
        hidden.plan.prompt = []
    for track in hidden.tracks.values():
        track.crops = []
    return hidden


def masked(trace: Trace) -> Trace:
    """A hiding edit's trace without the words that it looked for in the picture. It can no longer be run."""
    letters = sorted((re.findall(r"[^\W_]", each) for each in _sought(trace)), key=len, reverse=True)
    # As when they are looked for, case, spaces and marks do not count.
    spellings = "|".join(r"[\W_]*".join(each) for each in letters if each)
    if not (trace.hides and spellings):
        return trace
    words = re.compile(rf"(?<![a-z0-9])(?:{spellings})(?![a-z0-9])", re.IGNORECASE)

    def mask(value: Any, field: str = "") -> Any:
        if isinstance(value, dict):
            return {name: mask(each, name) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [mask(each, field) for each in value]
        return words.sub("…", value) if isinstance(value, str) and field in _WORDING else value

    return Trace.model_validate(mask(trace.model_dump()))


def _sought(trace: Trace) -> Iterator[str]:
    """What the program gives a module as `words`, or compares with what was read."""
    read = {name for name, step in trace.by_name.items() if step.meaning.kind == "reading"}
    for step in trace.by_name.values():
        compares = step.operator and not read.isdisjoint(step.refs)
        for node in (node for name, node in step.inputs.items() if compares or name == "words"):
            value = node.value or trace.value_of(node.ref)
            if isinstance(value, PlainValue):
                items = value.value if isinstance(value.value, list) else [value.value]
                yield from (each for each in items if isinstance(each, str))
