"""A trace as one HTML file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2

from ..explanations import Explanation, explain, filled_in, narrate, value_text, weakest_link
from ..explanations.english.spans import clipped, percent
from ..trace import ImageValue, ObjectRecord, ObjectsValue, Trace
from ..values import to_text
from . import graphs
from .figures import Figure, Figures
from .heat import heat
from .page import asset, base_css, content_policy

_NEAR_MISSES = 12
_SIZES = {1: (840, 520), 2: (412, 420)}  # of the pictures at the top, by how many share a row


@dataclass(frozen=True)
class Notice:
    text: str
    tone: str = ""


def render_report(trace: Trace) -> str:
    """One page that holds everything it shows and fetches nothing."""
    explanation, lines = explain(trace), filled_in(trace)
    figures, style, script = Figures(trace, explanation), base_css() + asset("report.css"), asset("report.js")
    html = (
        _templates()
        .get_template("report.html")
        .render(
            trace=trace,
            explanation=explanation,
            figures=figures,
            evidence=_evidence(trace, explanation, figures),
            notices=_notices(trace, explanation),
            narration=narrate(trace),
            numbers={step.name: n for n, step in enumerate(trace.steps, 1)},
            lines=lines,
            weakest=weakest_link(trace),
            flow=graphs.data_flow(trace, {line.step: line.value for line in lines}),
            scene=graphs.scene(trace, {item.id for item in explanation.cited}),
            heats=[heat(source) for source in trace.heat_maps],
            style=style,
            script=script,
            policy=content_policy(style, script),
        )
    )
    return html.encode(errors="replace").decode()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("visprog.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "clipped": clipped,
        "plain": to_text,
        "brief": value_text,
        "duration": _duration,
        "n": lambda number: f"{number:.2f}".rstrip("0").rstrip("."),
        "columns": lambda rows: list(dict.fromkeys(name for row in rows for name in row)),
    }
    environment.globals["graphs"] = graphs
    return environment


def _duration(seconds: float) -> str:
    return "<1 ms" if seconds < 0.001 else f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _evidence(trace: Trace, explanation: Explanation, figures: Figures) -> list[tuple[str, Figure]]:
    """The pictures at the top, with their captions: the inputs, marked, and an image result."""
    shown = [(name.capitalize(), image) for name, image in trace.inputs.items()]
    for item in explanation.cited:
        if all(image.picture != item.picture for _, image in shown):
            shown.append(("Evidence", ImageValue(picture=item.picture, box=trace.pictures[item.picture].box)))
    result = trace.value_of(trace.result) if trace.answer is not None else None
    made = [result] if isinstance(result, ImageValue) and trace.result not in trace.inputs else []
    size, misses = _SIZES[min(max(len(shown + made), 1), 2)], _near_misses(trace, explanation.cited)

    def on(image: ImageValue, items: Sequence[ObjectRecord]) -> list[ObjectRecord]:
        return [item for item in items if item.picture == image.picture]

    return [
        *(
            (caption, figures.evidence(image, size, on(image, explanation.cited), on(image, misses)))
            for caption, image in shown
        ),
        *(("Result", figures.image(image, size, "Result")) for image in made),
    ]


def _near_misses(trace: Trace, cited: Sequence[ObjectRecord]) -> list[ObjectRecord]:
    """Each with its score in the last step that rejected it."""
    sets = [step.output for step in trace.steps if isinstance(step.output, ObjectsValue)]
    misses = {item.id: item for value in sets for item in value.rejected}
    for item in cited:
        misses.pop(item.id, None)
    return sorted(misses.values(), key=lambda item: -item.score)[:_NEAR_MISSES]


def _notices(trace: Trace, explanation: Explanation) -> list[Notice]:
    notices = []
    # The sentence gives an error's first line, and a failed step shows all of it.
    told = any(step.error for step in trace.steps)
    if trace.error and not told and trace.error.lower() not in explanation.text.lower():
        notices.append(Notice(trace.error, trace.status))
    if trace.oracle:
        notices.append(Notice("Oracle mode: a known scene graph stood in for perception.", "unsure"))
    notices += [Notice(note, "unsure") for note in trace.notes]
    if trace.program_edited:
        notices.append(Notice("A person edited the program."))
    for number, step in enumerate(trace.steps, 1):
        notes = step.notes or ["A person corrected it."] * step.corrected
        notices += [Notice(f"Step {number}: {note}" if step.corrected else note) for note in notes]
    notices += [
        Notice(f"{picture.name}: {note}") for picture in trace.pictures.values() for note in picture.notes
    ]
    return list(dict.fromkeys(notices))
