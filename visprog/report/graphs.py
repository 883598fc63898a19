"""Layouts for the data flow and the scene graph."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ..explanations import clipped
from ..trace import ObjectRecord, ObjectsValue, Trace

NODE_WIDTH, NODE_HEIGHT = 140, 46
_COLUMN, _ROW = NODE_WIDTH + 16, NODE_HEIGHT + 30
ENTRY_WIDTH, ENTRY_HEIGHT = 196, 52
_ENTRY_ROW = ENTRY_HEIGHT + 10
_MOST_ENTRIES = 30
_HALF_CHARACTER, _LINE = 3.3, 14  # of a relation's label

Point = tuple[float, float]


@dataclass(frozen=True)
class Flow:
    nodes: dict[str, Point]  # by the name of a step or an input
    edges: list[str]
    width: float
    height: float


@dataclass(frozen=True)
class Entry:
    item: ObjectRecord
    attributes: str
    step: str  # the first that gave it
    y: float


@dataclass(frozen=True)
class Relation:
    path: str
    label: str
    x: float
    y: float
    objects: tuple[str, str]


@dataclass(frozen=True)
class Scene:
    entries: list[Entry]
    relations: list[Relation]
    width: float
    height: float
    left_out: int


def data_flow(trace: Trace) -> Flow:
    """Each step lies one row below the last of its arguments, and as near their middle as there is room."""
    needs: dict[str, list[str]] = {name: [] for name in trace.inputs}
    for step in trace.steps:
        given = (*step.refs, *(trace.inputs if "images" in step.refs else ()))
        needs[step.name] = [name for name in dict.fromkeys(given) if name in needs]
    depth: dict[str, int] = {}
    rows = defaultdict(list)
    for name, refs in needs.items():
        depth[name] = max((depth[ref] + 1 for ref in refs), default=0)
        rows[depth[name]].append(name)
    column: dict[str, float] = {}
    for _, row in sorted(rows.items()):
        wanted = {name: fmean([column[ref] for ref in needs[name]] or [0]) for name in row}
        start = fmean(wanted.values()) - (len(row) - 1) / 2
        column |= {name: start + n for n, name in enumerate(sorted(row, key=wanted.__getitem__))}
    first = min(column.values())
    at = {name: ((column[name] - first) * _COLUMN + 2, depth[name] * _ROW + 2.0) for name in needs}
    edges = [_arrow(at[ref], at[name]) for name, refs in needs.items() for ref in refs]
    right, bottom = map(max, zip(*at.values(), strict=True))
    return Flow(at, edges, right + NODE_WIDTH + 2, bottom + NODE_HEIGHT + 2)


def _arrow(source: Point, target: Point) -> str:
    x0, y0 = source[0] + NODE_WIDTH / 2, source[1] + NODE_HEIGHT
    x1, y1 = target[0] + NODE_WIDTH / 2, target[1]
    x1 += max(min((x0 - x1) / 4, 40), -40)  # arrows from both sides do not meet in one point
    bend = y1 - (_ROW - NODE_HEIGHT)
    return f"M{x0:.0f},{y0}V{bend}C{x0:.0f},{bend + 18} {x1:.0f},{y1 - 22} {x1:.0f},{y1 - 6}V{y1 - 1}"


def scene(trace: Trace, cited: Sequence[ObjectRecord]) -> Scene:
    """Objects in a column, cited ones first, with their relations as arcs beside it.

    It does not go through `scene_graph`, whose import of networkx would slow every batch.
    """
    steps = trace.by_name.values()
    found = [(item, s.name) for s in steps if isinstance(s.output, ObjectsValue) for item in s.output.items]
    latest, first_step = {item.id: item for item, _ in found}, {item.id: s for item, s in reversed(found)}
    named = {item.id for item in cited}
    row = {item: n for n, item in enumerate(sorted(latest, key=lambda i: i not in named)[:_MOST_ENTRIES])}
    known = {item: dict.fromkeys(trace.attributes, "") for item in row}  # in the domain's order
    related = defaultdict(list)
    for fact in (fact for step in steps for fact in step.facts if fact.subject in row):
        if fact.value is not None:
            known[fact.subject][fact.name] = fact.value
        elif fact.other in row and fact.other != fact.subject:
            related[fact.subject, fact.other].append(fact.name)
    entries = []
    for item, n in row.items():
        attributes = " ".join(value for value in known[item].values() if value != latest[item].label)
        entries.append(Entry(latest[item], attributes, first_step[item], n * _ENTRY_ROW + 2))
    arcs: list[Relation] = []
    for pair, names in related.items():
        arcs.append(_clear_of(arcs, _arc(pair, row, clipped(", ".join(dict.fromkeys(names)), 24))))
    width = max((arc.x + _HALF_CHARACTER * len(arc.label) for arc in arcs), default=0)
    return Scene(entries, arcs, max(width, ENTRY_WIDTH) + 4, len(row) * _ENTRY_ROW, len(latest) - len(row))


def _arc(pair: tuple[str, str], row: Mapping[str, int], label: str) -> Relation:
    rows = row[pair[1]] - row[pair[0]]
    y0, y1 = (row[item] * _ENTRY_ROW + 2 + ENTRY_HEIGHT / 2 for item in pair)
    y0, y1 = y0 + 8, y1 - 8  # so that the arrows of two directions do not meet
    x, reach = ENTRY_WIDTH + 3, 30 + 26 * abs(rows) + 20 * (rows < 0)
    path = f"M{x},{y0}C{x + reach},{y0} {x + reach},{y1} {x + 1},{y1}"
    return Relation(path, label, x + reach * 0.75, (y0 + y1) / 2 + (7 if rows < 0 else -3), pair)


def _clear_of(placed: list[Relation], arc: Relation) -> Relation:
    """With its label moved off the others, if there is room within a line or two."""

    def free(y: float) -> bool:
        level = (other for other in placed if abs(other.y - y) < _LINE)
        return all(abs(o.x - arc.x) > _HALF_CHARACTER * len(o.label + arc.label) + 4 for o in level)

    return replace(arc, y=next(filter(free, (arc.y + lines * _LINE for lines in (0, 1, -1, 2))), arc.y))
