"""What a report of an edit may show. A person who blurs a photo means to hand on only the blurred one."""

from ..explanations import WHY
from ..trace import ImagesValue, ImageValue, PlainValue, Trace
from ..trace.linked import BLANK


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
