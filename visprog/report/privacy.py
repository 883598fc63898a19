"""What a report of an edit may show. A person who blurs a photo means to hand on only the blurred one."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from ..explanations import WHY
from ..planner.prompts import prompts_folder
from ..trace import ImagesValue, ImageValue, PlainValue, Trace
from ..trace.linked import BLANK
from ..values import singular

# The fields of a trace that hold wording. The others hold names, which must go on matching each other.
_WORDING = {
    *("question", "answer", "error", "notes", "caveats", "absent", "reason", "problem", "misfits"),
    *("program", "text", "reply", "content", "source", "value", "distribution", "description", "label"),
}
_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")  # a capital in mid-sentence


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
    """A hiding edit's trace without the words that may spell what it hid. It can no longer be run."""
    secrets = [*_sought(trace), *_only_in_requests(trace)] if trace.hides else []
    letters = sorted((re.findall(r"[^\W_]", each) for each in secrets), key=len, reverse=True)
    # As when they are looked for, case, spaces and marks do not count.
    if not (spellings := "|".join(r"[\W_]*".join(each) for each in letters if each)):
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


def _only_in_requests(trace: Trace) -> Iterator[str]:
    """The names, numbers and rare words that a request has and its program does not."""
    written = {*map(singular, _WORD.findall(trace.program.lower()))}
    for request in (trace.question or "", *(each.question or "" for each in trace.earlier)):
        for word in (each for each in _WORD.findall(request) if singular(each.lower()) not in written):
            if word in _NAME.findall(request) or word.lower() not in _everyday_words():
                yield word


@cache
def _everyday_words() -> set[str]:
    """Those of the planner's examples, less names and numbers."""
    texts = (path.read_text(encoding="utf-8") for path in prompts_folder().glob("corpus/*/*.txt"))
    lowered = (re.sub(r"(?m)^\w+: \w+", lambda start: start[0].lower(), text) for text in texts)
    return {word for text in lowered for word in re.findall(r"\b[a-z]+\b", text)} | {"i"}
