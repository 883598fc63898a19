"""The top of the report: the pictures that bear the answer out, and the notices beside it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..explanations import Explanation
from ..explanations.english.spans import image_name, quoted
from ..trace import ImagesValue, ImageValue, ObjectRecord, ObjectsValue, Trace
from .figures import Figure, Figures

_NEAR_MISSES = 12
_SIZES = {1: (840, 520), 2: (388, 420), 3: (254, 280), 4: (187, 200)}  # by how many share a row


@dataclass(frozen=True)
class Panel:
    caption: str
    figure: Figure
    result: bool = False


@dataclass(frozen=True)
class Notice:
    text: str
    tone: str = ""


def panels(trace: Trace, explanation: Explanation, figures: Figures) -> list[Panel]:
    """The images that are the answer, and then the other inputs. Inputs have the cited objects marked."""
    value = trace.value_of(trace.result) if trace.answer is not None else None
    results = (
        value.items if isinstance(value, ImagesValue) else [value] if isinstance(value, ImageValue) else []
    )
    inputs = [*trace.inputs.values()]
    others = [image for image in inputs if image not in results]
    for item in explanation.cited:
        if all(image.picture != item.picture for image in (*inputs, *others)):
            others.append(ImageValue(picture=item.picture, box=trace.pictures[item.picture].box))
    misses, edited = _near_misses(trace, explanation.cited), any(image not in inputs for image in results)
    steps = trace.by_name.values()
    marked = [*explanation.cited, *(word for step in steps for word in figures.words(step))]
    removed = [item for step in steps for item in step.removed]

    def panel(image: ImageValue, result: bool, in_row: int) -> Panel:
        size = _SIZES[min(in_row, 3) if in_row < 7 else 4]
        if result and image not in inputs:
            return Panel("Result", figures.image(image, size), result)
        on_it = (
            [item for item in items if item.picture == image.picture] for items in (marked, misses, removed)
        )
        name = image_name(trace.pictures[image.picture].slot).capitalize()
        outcome = "unchanged" if edited else "chosen"
        caption = "Evidence" if image not in inputs else "Before" if edited and len(inputs) == 1 else name
        return Panel(
            f"{name}, {outcome}" if result else caption, figures.evidence(image, size, *on_it), result
        )

    return [
        *(panel(image, True, len(results)) for image in results),
        *(panel(image, False, max(len(others), 2 if results else 1)) for image in others),
    ]


def _near_misses(trace: Trace, cited: Sequence[ObjectRecord]) -> list[ObjectRecord]:
    sets = [step.output for step in trace.by_name.values() if isinstance(step.output, ObjectsValue)]
    misses = {item.id: item for value in sets for item in value.rejected}
    for item in (*cited, *(item for step in trace.by_name.values() for item in step.removed)):
        misses.pop(item.id, None)
    return sorted(misses.values(), key=lambda item: -item.score)[:_NEAR_MISSES]


def notices(trace: Trace, explanation: Explanation) -> list[Notice]:
    """What the reader must know that the sentence has not already said."""
    found = []
    # The sentence gives an error's first line, and a failed step shows all of it.
    if trace.error and not any(step.error for step in trace.steps):
        found.append(Notice(trace.error, trace.status))
    if trace.oracle:
        found.append(Notice("Oracle mode: a known scene graph stood in for perception.", "unsure"))
    found += [Notice(note, "unsure") for note in trace.notes]
    for number, outer in enumerate(trace.steps, 1):
        for step in outer.walk():
            notes = [*step.notes, *step.caveats] or ["A person corrected it."] * step.corrected
            found += [Notice(f"Step {number}: {note}" if step.corrected else note) for note in notes]
    if (before := trace.original) and before.answer != trace.answer:
        answer = "there was no answer" if before.answer is None else f"the answer was {quoted(before.answer)}"
        found.append(Notice(f"Before the corrections, {answer}."))
    found += [
        Notice(f"{picture.name}: {note}") for picture in trace.pictures.values() for note in picture.notes
    ]
    said = explanation.text.lower()
    return [notice for notice in dict.fromkeys(found) if _gist(notice.text) not in said]


def _gist(notice: str) -> str:
    return notice.removeprefix("Not understood: ").lower().rstrip(". ")
