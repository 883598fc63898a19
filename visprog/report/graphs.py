"""Layouts for the data flow and the scene graph."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Generic, TypeVar

from ..explanations import clipped
from ..trace import ObjectRecord, ObjectsValue, Trace, scene_graph

N = TypeVar("N")

NODE_WIDTH, NODE_HEIGHT = 140, 46
_COLUMN, _ROW = NODE_WIDTH + 16, NODE_HEIGHT + 30
ENTRY_WIDTH, ENTRY_HEIGHT = 196, 52
_ENTRY_ROW = ENTRY_HEIGHT + 10
_MOST_ENTRIES = 30
_HALF_CHARACTER, _LINE = 3.3, 14  # of a relation's label


@dataclass(frozen=True)
class Edge:
    path: str
    label: str = ""
    x: float = 0
    y: float = 0
    objects: tuple[str, ...] = ()


@dataclass(frozen=True)
class Graph(Generic[N]):
    nodes: list[N]
    edges: list[Edge]
    width: float
    height: float
    left_out: int = 0


@dataclass(frozen=True)
class FlowNode:
    name: str
    title: str
    value: str
    x: float
    y: float


@dataclass(frozen=True)
class SceneNode:
    item: ObjectRecord
    label: str
    attributes: str
    step: str  # the first that gave it
    y: float


def data_flow(trace: Trace, values: Mapping[str, str]) -> Graph[FlowNode]:
    """Each step lies one row below the last of its arguments, and as near their middle as there is room."""
    needs: dict[str, list[str]] = {name: [] for name in trace.inputs}
    for own in trace.steps:
        given = (*own.refs, *(trace.inputs if "images" in own.refs else ()))
        needs[own.name] = [name for name in dict.fromkeys(given) if name in needs]
    depth: dict[str, int] = {}
    rows = defaultdict(list)
    for name, refs in needs.items():
        depth[name] = max((depth[ref] + 1 for ref in refs), default=0)
        rows[depth[name]].append(name)
    column: dict[str, float] = {}
    for _, row in sorted(rows.items()):
        wanted = {name: fmean([column[ref] for ref in needs[name]] or [0]) for name in row}
        free = float("-inf")
        for name in sorted(row, key=wanted.__getitem__):
            column[name] = max(wanted[name], free)
            free = column[name] + 1
        drift = fmean(column[name] - wanted[name] for name in row)
        column |= {name: column[name] - drift for name in row}
    first = min(column.values(), default=0)
    at = {name: ((column[name] - first) * _COLUMN + 2, depth[name] * _ROW + 2) for name in needs}
    nodes = []
    for name in needs:
        step = trace.by_name.get(name)
        title, value = (
            (step.module, values[name]) if step else (name, trace.pictures[trace.inputs[name].picture].name)
        )
        nodes.append(FlowNode(name, clipped(title, 16), clipped(value, 19), *at[name]))
    edges = [_flow_edge(at[ref], at[name]) for name, refs in needs.items() for ref in refs]
    width, height = (max((place[axis] for place in at.values()), default=0) for axis in (0, 1))
    return Graph(nodes, edges, width + NODE_WIDTH + 2, height + NODE_HEIGHT + 2)


def _flow_edge(source: tuple[float, float], target: tuple[float, float]) -> Edge:
    x0, y0, x1, y1 = (
        source[0] + NODE_WIDTH / 2,
        source[1] + NODE_HEIGHT,
        target[0] + NODE_WIDTH / 2,
        target[1],
    )
    x1 += max(min((x0 - x1) / 4, 40), -40)  # arrows from both sides do not meet in one point
    bend = y1 - (_ROW - NODE_HEIGHT)
    return Edge(f"M{x0:.0f},{y0}V{bend}C{x0:.0f},{bend + 18} {x1:.0f},{y1 - 22} {x1:.0f},{y1 - 6}V{y1 - 1}")


def scene(trace: Trace, cited: set[str]) -> Graph[SceneNode]:
    """Objects in a column, cited ones first, with their relations as arcs beside it."""
    graph = scene_graph(trace)
    sets = [step.output for step in trace.by_name.values() if isinstance(step.output, ObjectsValue)]
    records = {item.id: item for value in reversed(sets) for item in value.items}
    shown = sorted(graph, key=lambda item: item not in cited)[:_MOST_ENTRIES]
    row = {item: n for n, item in enumerate(shown)}
    nodes = []
    for item in shown:
        data = graph.nodes[item]
        known = dict.fromkeys(trace.attributes, "") | data["attributes"]  # in the domain's order
        attributes = clipped(" ".join(value for value in known.values() if value != data["label"]), 22)
        y = row[item] * _ENTRY_ROW + 2
        nodes.append(SceneNode(records[item], clipped(data["label"], 16), attributes, data["steps"][0], y))
    relations = defaultdict(list)
    for subject, other, relation in graph.edges(data="relation"):
        if subject in row and other in row and subject != other:
            relations[subject, other].append(relation)
    edges: list[Edge] = []
    for pair, names in relations.items():
        edges.append(_clear_of(edges, _arc(pair, row, clipped(", ".join(names), 24))))
    width = max((edge.x + _HALF_CHARACTER * len(edge.label) + 4 for edge in edges), default=0)
    return Graph(nodes, edges, max(width, ENTRY_WIDTH + 4), len(shown) * _ENTRY_ROW, len(graph) - len(shown))


def _arc(pair: tuple[str, str], row: Mapping[str, int], label: str) -> Edge:
    rows = row[pair[1]] - row[pair[0]]
    # An arrow leaves below its entry's middle and arrives above it, so that two directions differ.
    y0, y1 = (
        row[item] * _ENTRY_ROW + 2 + ENTRY_HEIGHT / 2 + shift
        for item, shift in zip(pair, (8, -8), strict=True)
    )
    x, reach = ENTRY_WIDTH + 3, 30 + 26 * abs(rows) + 20 * (rows < 0)
    path = f"M{x},{y0}C{x + reach},{y0} {x + reach},{y1} {x + 1},{y1}"
    return Edge(path, label, x + reach * 0.75, (y0 + y1) / 2 + (7 if rows < 0 else -3), pair)


def _clear_of(placed: list[Edge], edge: Edge) -> Edge:
    """With its label moved off the others, if there is room within a line or two."""

    def free(y: float) -> bool:
        level = (other for other in placed if abs(other.y - y) < _LINE)
        return all(abs(o.x - edge.x) > _HALF_CHARACTER * len(o.label + edge.label) + 4 for o in level)

    choices = (edge.y + lines * _LINE for lines in (0, 1, -1, 2))
    return replace(edge, y=next(filter(free, choices), edge.y))
