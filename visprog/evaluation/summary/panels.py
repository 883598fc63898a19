"""What an evaluation adds to the results browser."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from ...batch import Panel
from ...trace import Trace
from ...values import Scene
from ..blame import Verdict
from ..datasets.items import Item
from ..mode import Mode
from . import plots
from .figures import Summary
from .text import facts, footnote, percent

_HEADLINES = 5
_MOST_BARS = 30


def summary_panels(summary: Summary) -> Iterator[Panel]:
    pairs = facts(summary)
    rest = f"{_table(pairs[_HEADLINES:])}<p><small>{escape(footnote(summary))}</small></p>"
    yield Panel("Summary", f"{_table(pairs[:_HEADLINES])}<details><summary>More</summary>{rest}</details>")
    oracle = " (oracle)" if summary["mode"]["oracle"] else ""
    commonest = sorted(summary["by_type"].items(), key=lambda entry: -entry[1]["items"])[:_MOST_BARS]
    groups = {"overall": summary, **(dict(commonest) if len(commonest) > 1 else {})}
    if "accuracy" in summary:
        shares = {name: figures["accuracy"] for name, figures in groups.items() if "accuracy" in figures}
        yield Panel(f"Accuracy{oracle}", plots.bars(shares, "Accuracy by type"))
    elif "programs" in summary:
        for kind, name in (("valid", "Valid programs"), ("one_step", "One-step ask programs")):
            yield Panel(name, plots.bars({key: f["programs"][kind] for key, f in groups.items()}, name))
    if confidence := summary.get("confidence"):
        points = [
            (p["coverage"], p["accuracy"], f"The surest {p['coverage']:.0%}: {percent(p['accuracy'])} right")
            for p in confidence["coverage"]
        ]
        plot = plots.curve(points, "Share answered, most confident first", "Accuracy")
        yield Panel(f"Accuracy against coverage{oracle}", plot)
        points = [
            (b["confidence"], b["accuracy"], f"{b['total']:,} items: {percent(b['accuracy'])} right")
            for b in confidence["calibration"]
        ]
        yield Panel(f"Calibration{oracle}", plots.curve(points, "Confidence", "Accuracy", diagonal=True))
    if "blame" in summary:
        yield Panel(f"Errors by stage{oracle}", plots.bars(summary["blame"], "Errors by stage"))


def item_panels(item: Item, mode: Mode, trace: Trace, blamed: Verdict | None) -> Iterator[Panel]:
    if mode.oracle:
        yield Panel("Oracle", f"<p>{escape(mode.label)}. This is not what a user would get.</p>")
    if mode.plan_only:
        yield Panel("Planned program", _code(trace.program))
    if blamed:
        stage, step = blamed
        yield Panel("At fault", f"<p>{stage.capitalize()}</p>{_code(step) if step else ''}", spoiler=True)
    if program := item.gold_program():
        yield Panel("Gold program", _code(program), spoiler=True)
    if "image" in trace.inputs and (scene := item.true_scene()):
        yield Panel("True scene", _numbered(scene, trace), spoiler=True)
    if item.references:
        yield Panel("Reference explanations", _list(item.references), spoiler=True)


def _numbered(scene: Scene, trace: Trace) -> str:
    """The picture with a number on each object, and what each is."""
    picture = trace.pictures[trace.inputs["image"].picture]
    _, _, width, height = picture.box
    radius = max(width, height) / 48
    markers = "".join(
        f'<g transform="translate({x:.1f} {y:.1f})"><circle r="{radius:.1f}" fill="#fff" stroke="#000"/>'
        f'<text dy=".35em">{number}</text></g>'
        for number, (x, y) in enumerate((known.box.center for known in scene.objects), 1)
    )
    names = (" ".join(dict.fromkeys([*o.attributes.values(), o.label])) for o in scene.objects)
    return (
        f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="The picture, with its objects numbered" '
        f'font-size="{radius * 1.3:.1f}" fill="#000" text-anchor="middle" style="width:100%;max-width:480px">'
        f'<image href="{picture.data}" width="{width}" height="{height}"/>{markers}</svg>{_list(names)}'
    )


def _code(text: str) -> str:
    return f'<pre style="white-space:pre-wrap">{escape(text)}</pre>'


def _list(texts: Iterable[str]) -> str:
    return f"<ol>{''.join(f'<li>{escape(text)}</li>' for text in texts)}</ol>"


def _table(pairs: Sequence[tuple[str, str]]) -> str:
    rows = (f'<tr><td class="muted">{escape(name)}</td><td>{escape(text)}</td></tr>' for name, text in pairs)
    return f"<table>{''.join(rows)}</table>"
