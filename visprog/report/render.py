"""A trace as one HTML file."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

import jinja2

from ..explanations import explain, filled_in, narrate, value_text, weakest_link
from ..explanations.english.spans import clipped, percent
from ..trace import Trace
from ..values import to_text
from . import graphs, rounds, top
from .figures import Figures
from .heat import heat
from .privacy import concealed


def render_report(trace: Trace, originals: bool = False) -> str:
    """One page that holds everything it shows and fetches nothing.

    The report of an edit shows only edited pictures, unless `originals` is set.
    """
    trace = trace if originals else concealed(trace)
    explanation, lines = explain(trace), filled_in(trace)
    figures, style, script = Figures(trace, explanation), base_css() + asset("report.css"), asset("report.js")
    html = (
        _templates()
        .get_template("report.html")
        .render(
            trace=trace,
            explanation=explanation,
            figures=figures,
            panels=top.panels(trace, explanation, figures),
            notices=top.notices(trace, explanation),
            narration=narrate(trace),
            numbers={inner.name: n for n, step in enumerate(trace.steps, 1) for inner in step.walk()},
            cards={step.name: rounds.cards(step, figures) for step in trace.steps if step.loop},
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
def asset(name: str) -> str:
    return (files("visprog.report") / "assets" / name).read_text(encoding="utf-8")


def base_css() -> str:
    """The design tokens and base styles, for light and dark."""
    return asset("base.css")


def content_policy(style: str, script: str) -> str:
    """A Content-Security-Policy that allows this one style sheet, this one script and embedded pictures."""

    def digest(text: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    allowed = f"img-src data:; style-src {digest(style)}; script-src {digest(script)}"
    return f"default-src 'none'; {allowed}; base-uri 'none'; form-action 'none'"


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
    environment.globals |= {"graphs": graphs, "MOST_CARDS": rounds.MOST_CARDS}
    return environment


def _duration(seconds: float) -> str:
    return "<1 ms" if seconds < 0.001 else f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
