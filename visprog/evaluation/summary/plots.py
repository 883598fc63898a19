"""Small SVG plots of shares. They take their ink from the page, so they suit light and dark."""

from collections.abc import Mapping, Sequence
from html import escape

from .statistics import Share
from .text import percent, with_interval

_ACCENT = "#3f7fd9"
_WIDTH, _HEIGHT = 360, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 18, 10, 40
_ROW, _NAMES, _FIGURES, _LONGEST_NAME = 24, 124, 54, 19
_TICKS = (0, 0.25, 0.5, 0.75, 1)

Point = tuple[float, float, str]  # x and y from 0 to 1, and what pointing at it says


def bars(shares: Mapping[str, Share], label: str) -> str:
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


def curve(points: Sequence[Point], across: str, up: str, diagonal: bool = False) -> str:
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
