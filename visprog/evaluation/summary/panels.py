"""What an evaluation adds to the results browser: its figures, their plots, and each item's truth."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

from ...batch import Panel
from ...trace import Trace
from ...values import Scene
from ..blame import Verdict
from ..datasets.items import Item
from ..mode import Mode
from .figures import Summary
from .statistics import Share
from .text import facts, footnote, percent, with_interval

_HEADLINES = 5
_MOST_BARS = 30

# The plots take their other colours from the page, so they suit light and dark.
_ACCENT = "#3f7fd9"
_WIDTH, _HEIGHT = 360, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 18, 10, 40
_ROW, _NAMES, _FIGURES, _LONGEST_NAME = 24, 124, 54, 19
_TICKS = (0, 0.25, 0.5, 0.75, 1)

Point = tuple[float, float, str]  # x and y from 0 to 1, and what pointing at it says


def summary_panels(summary: Summary) -> Iterator[Panel]:
    pairs = facts(summary)
    rest = f"{_table(pairs[_HEADLINES:])}<p><small>{escape(footnote(summary))}</small></p>"
    yield Panel("Summary", f"{_table(pairs[:_HEADLINES])}<details><summary>More</summary>{rest}</details>")
    oracle = " (oracle)" if summary["mode"]["oracle"] else ""
    commonest = sorted(summary["by_type"].items(), key=lambda entry: -entry[1]["items"])[:_MOST_BARS]
    groups = {"overall": summary, **(dict(commonest) if len(commonest) > 1 else {})}
    if "accuracy" in summary:
        shares = {name: figures["accuracy"] for name, figures in groups.items() if "accuracy" in figures}
        yield Panel(f"Accuracy{oracle}", _bars(shares, "Accuracy by type"))
    elif "programs" in summary:
        for kind, name in (("valid", "Valid programs"), ("one_step", "One-step ask programs")):
            yield Panel(name, _bars({key: f["programs"][kind] for key, f in groups.items()}, name))
    if confidence := summary.get("confidence"):
        points = [
            (p["coverage"], p["accuracy"], f"The surest {p['coverage']:.0%}: {percent(p['accuracy'])} right")
            for p in confidence["coverage"]
        ]
        plot = _curve(points, "Share answered, most confident first", "Accuracy")
        yield Panel(f"Accuracy against coverage{oracle}", plot)
        points = [
            (b["confidence"], b["accuracy"], f"{b['total']:,} items: {percent(b['accuracy'])} right")
            for b in confidence["calibration"]
        ]
        yield Panel(f"Calibration{oracle}", _curve(points, "Confidence", "Accuracy", diagonal=True))
    if "blame" in summary:
        yield Panel(f"Errors by stage{oracle}", _bars(summary["blame"], "Errors by stage"))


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


def _bars(shares: Mapping[str, Share], label: str) -> str:
    """A bar for each share, with its interval as a whisker."""
    span, parts = _WIDTH - _NAMES - _FIGURES, []
    for row, (name, share) in enumerate(shares.items()):
        y = row * _ROW + _ROW / 2
        shown = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
        parts += [
            f"<g><title>{escape(name)}: {with_interval(share)}</title>",
            _text(_NAMES - 8, y + 4, shown, "end"),
            f'<rect x="{_NAMES}" y="{y - 7}" width="{span}" height="14" opacity=".08"/>',
            f'<rect x="{_NAMES}" y="{y - 7}" width="{span * (share["value"] or 0):.1f}" height="14" '
            f'fill="{_ACCENT}" opacity=".75"/>',
            _line(_NAMES + span * share["low"], y, _NAMES + span * share["high"], y, 1),
            _text(_WIDTH - 2, y + 4, percent(share["value"]), "end"),
            "</g>",
        ]
    return _svg(len(shares) * _ROW, label, parts)


def _curve(points: Sequence[Point], across: str, up: str, diagonal: bool = False) -> str:
    right, bottom = _WIDTH - _RIGHT, _HEIGHT - _BOTTOM

    def at(x: float, y: float) -> tuple[float, float]:
        return round(_LEFT + x * (right - _LEFT), 1), round(bottom - y * (bottom - _TOP), 1)

    parts = [_line(*at(0, 0), *at(1, 1), 0.4)] if diagonal else []
    for tick in _TICKS:
        x, y = at(tick, tick)
        parts += [_line(_LEFT, y, right, y, 0.12), _text(_LEFT - 6, y + 4, f"{tick:.0%}", "end")]
        parts.append(_text(x, bottom + 16, f"{tick:.0%}", "middle"))
    parts.append(_text((_LEFT + right) / 2, _HEIGHT - 6, across, "middle"))
    parts.append(f'<g transform="rotate(-90)">{_text(-(_TOP + bottom) / 2, 11, up, "middle")}</g>')
    placed = [(*at(x, y), tip) for x, y, tip in points]
    path = " ".join(f"{x},{y}" for x, y, _ in placed)
    parts.append(f'<polyline points="{path}" fill="none" stroke="{_ACCENT}" stroke-width="2"/>')
    parts += [
        f'<circle cx="{x}" cy="{y}" r="3" fill="{_ACCENT}"><title>{escape(tip)}</title></circle>'
        for x, y, tip in placed
    ]
    return _svg(_HEIGHT, f"{up} against {across.lower()}", parts)


def _svg(height: float, label: str, parts: Sequence[str]) -> str:
    return (
        f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(label)}" font-size="12" '
        f'fill="currentColor" style="width:100%;max-width:{_WIDTH * 1.25:.0f}px">{"".join(parts)}</svg>'
    )


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def _line(x0: float, y0: float, x1: float, y1: float, opacity: float) -> str:
    return f'<path d="M{x0:.1f} {y0:.1f}L{x1:.1f} {y1:.1f}" stroke="currentColor" opacity="{opacity}"/>'
