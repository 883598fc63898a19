"""A trace as HTML: one file to hand on, or the same parts, with controls, for the server's page."""

import base64
import hashlib
import re
import secrets
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from ..explanations import (
    WHY,
    clipped,
    explain,
    explained,
    filled_in,
    narrate,
    percent,
    reasons,
    value_text,
    weakest_link,
)
from ..trace import Trace
from ..trace.typed import table_rows
from ..values import to_text
from . import graphs, rounds, top, tracks
from .figures import Figures
from .heat import heat
from .privacy import concealed, is_edit, results

_ABOUT_A_FLAG = re.compile(
    r"(?<=\.) (?:(?!\. ).)* --[a-z].*?(?:\.(?= )|$)"
)  # a sentence, but never the first
_MADE_UP_NAME = re.compile(r"\b[A-Z]+\d+(\[[^\]]*\]\.\w+)*")  # of a step: OBJECTS0, LIST0[an id].1


def render_report(trace: Trace, originals: bool = False) -> str:
    """One page that holds everything it shows and fetches nothing.

    The report of an edit shows only edited pictures, unless `originals` is set.
    """
    parts = _parts(trace if originals else concealed(trace), live=False, originals=originals)
    trace, script = parts["trace"], asset("viewer.js")
    style = "".join(map(asset, ("base.css", "run.css", "tracks.css", "report.css")))
    return _render(
        "report.html",
        parts,
        flow=graphs.data_flow(trace, {line.step: line.value for line in parts["lines"].values()}),
        scene=graphs.scene(trace, {item.id for item in parts["explanation"].cited}),
        heats=[heat(source) for source in trace.heat_maps],
        style=style,
        script=script,
        policy=content_policy(style, script),
    )


def render_view(trace: Trace, reused: Collection[str] = (), running: bool = False) -> dict[str, str]:
    """The `answer`, `evidence` and `steps`, with controls, and the `definitions` of their pictures."""
    parts = _parts(trace, live=True, originals=True, prefix=f"r{secrets.token_hex(4)}-")
    parts["controls"] &= not running
    names = ("steps", "definitions") if running else ("answer", "evidence", "steps", "definitions")
    return {name: _render(f"{name}.html", parts, reused=reused) for name in names}


def _parts(asked: Trace, live: bool, originals: bool, prefix: str = "") -> dict[str, Any]:
    trace = explained(asked)
    explanation = explain(trace)
    figures = Figures(trace, explanation, prefix)
    numbers = {inner.name: n for n, step in enumerate(trace.steps, 1) for inner in step.walk()}

    def plainly(message: str) -> str:
        """With steps called by their numbers. A page has no use for advice about the command line."""
        message = _MADE_UP_NAME.sub(lambda m: f"step {numbers[m[0]]}" if m[0] in numbers else m[0], message)
        return _ABOUT_A_FLAG.sub("", message) if live else message

    return {
        "asked": asked,
        "trace": trace,
        "asked_why": asked.method == WHY,
        "live": live,
        "controls": live and asked.method != WHY,
        "concealed": is_edit(trace) and not originals,
        "prefix": prefix,
        "explanation": explanation,
        "reasons": reasons(trace),
        "figures": figures,
        "edits": [image for image in results(trace) if is_edit(trace) or image not in trace.inputs.values()],
        "panels": top.panels(trace, explanation, figures, originals and not live),
        "notices": top.notices(trace, explanation),
        "behind": top.behind(trace),
        "narration": narrate(trace, inner=live),
        "numbers": numbers,
        "plainly": plainly,
        "lines": {line.step: line for line in filled_in(trace)},
        "weakest": weakest_link(trace),
        "is_table": bool(table_rows(trace)),
        "reused": (),
    }


def _render(template: str, parts: dict[str, Any], **more: Any) -> str:
    return _templates().get_template(template).render(parts | more).encode(errors="replace").decode()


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
    environment.globals |= {
        "graphs": graphs,
        "tracks": tracks,
        "rows_of": rounds.rows,
        "own_notes": top.own_notes,
    }
    return environment


def _duration(seconds: float) -> str:
    return "<1 ms" if seconds < 0.001 else f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
