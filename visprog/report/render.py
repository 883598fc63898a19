"""A trace as HTML: one file to hand on, or the same parts, with controls, for the server's page."""

import base64
import hashlib
import re
import secrets
from collections.abc import Collection, Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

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
from ..values import Box, to_text
from . import graphs, layout, shapes
from .figures import Figures
from .layout import without_flags
from .privacy import concealed, is_edit, masked, results

_MADE_UP_NAME = re.compile(r"\b[A-Z]+\d+(\[[^\]]*\]\.\w+)*")  # of a step: OBJECTS0, LIST0[an id].1


def render_report(trace: Trace, originals: bool = False) -> str:
    """One page that holds everything it shows and fetches nothing.

    The report of an edit shows only edited pictures, unless `originals` is set.
    """
    shown = trace if originals else concealed(masked(trace))
    return render_page("report.html", **_fields(shown, False, originals))


def render_view(trace: Trace, reused: Collection[str] | None = None, running: bool = False) -> dict[str, str]:
    """The parts of a run, with controls, by the names of their macros in run.html."""
    fields = _fields(trace, live=True, originals=True)
    fields |= {"reused": reused, "controls": fields["controls"] and not running}
    run = _templates().get_template("run.html").make_module(fields)
    names = ("steps", "definitions") if running else ("answer", "evidence", "steps", "actions", "definitions")
    return {name: _encodable(getattr(run, name)()) for name in names}


def render_page(template: str, **fields: Any) -> str:
    """A template that extends page.html."""
    return _encodable("".join(stream_page(template, **fields)))


def stream_page(template: str, **fields: Any) -> Iterator[str]:
    return _templates().get_template(template).generate(fields)


def _fields(asked: Trace, live: bool, originals: bool) -> dict[str, Any]:
    """What run.html needs. `live` is for the server's page, where several runs' ids must differ."""
    trace, prefix = explained(asked), f"r{secrets.token_hex(4)}-" if live else ""
    explanation = explain(trace)
    figures = Figures(trace, explanation, prefix)
    numbers = {inner.name: n for n, step in enumerate(trace.steps, 1) for inner in step.walk()}

    def plainly(message: str) -> str:
        """With steps called by their numbers, and no flags."""
        message = _MADE_UP_NAME.sub(lambda m: f"step {numbers[m[0]]}" if m[0] in numbers else m[0], message)
        return without_flags(message)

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
        "panels": layout.panels(trace, explanation, figures, originals and not live),
        "narration": narrate(trace, inner=live),
        "numbers": numbers,
        "plainly": plainly,
        "lines": {line.step: line for line in filled_in(trace)},
        "weakest": weakest_link(trace),
        "is_table": bool(table_rows(trace)),
        "reused": None,
    }


def _encodable(html: str) -> str:
    """A file's name, or text that was read, can hold half a character."""
    return html.encode(errors="replace").decode()


@cache
def _assets(*names: str) -> Markup:
    """Style sheets or scripts as one text, in which a script no longer needs to import the others."""
    text = "".join((files(__package__) / "assets" / name).read_text("utf-8") for name in names)
    return Markup(re.sub(r"(?m)^import .*\n", "", text))


@cache
def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("visprog.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=jinja2.FileSystemBytecodeCache(),  # compiling would take each process 0.3 s
    )
    environment.filters |= {
        "percent": percent,
        "without_flags": without_flags,
        "clipped": clipped,
        "plain": to_text,
        "brief": value_text,
        "duration": _duration,
        "digest": _digest,
        "n": _number,
        "rect": lambda box: Markup('x="{}" y="{}" width="{}" height="{}"'.format(*_xywh(box))),
        "view_box": lambda box: " ".join(_xywh(box)),
    }
    environment.globals |= {"assets": _assets, "graphs": graphs, "layout": layout, "shapes": shapes}
    return environment


def _number(number: float) -> str:
    return f"{number:.2f}".rstrip("0").rstrip(".")


def _xywh(box: Box) -> Iterator[str]:
    x0, y0, x1, y1 = box
    return map(_number, (x0, y0, x1 - x0, y1 - y0))


def _duration(seconds: float) -> str:
    return "<1 ms" if seconds < 0.001 else f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
