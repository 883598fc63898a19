"""What a trace holds, as plain JSON and as a scene graph, without pictures."""

import json
from typing import TYPE_CHECKING, Any

from ..values.scene import SCENE_FORMAT
from .schema import (
    AnyValue,
    ImagesValue,
    ImageValue,
    ItemRecord,
    ObjectRecord,
    ObjectsValue,
    RecordValue,
    Trace,
)

if TYPE_CHECKING:
    import networkx


def typed_value(trace: Trace) -> Any:
    """The result: a number, truth value, text, list or dict. None when the run gave no answer."""
    return None if trace.answer is None else json_value(trace.value_of(trace.result))


def table_rows(trace: Trace) -> list[dict[str, Any]]:
    """The rows of a result that is a record of lists, all about the same objects or images."""
    value = None if trace.answer is None else trace.value_of(trace.result)
    entries = value.entries if isinstance(value, RecordValue) else {}
    columns = {name: entry.value.items for name, entry in entries.items() if entry.value}
    subjects = [[subject(item, trace) for item in column] for column in columns.values()]
    if not subjects or not all(subjects[0]) or any(each != subjects[0] for each in subjects):
        return []
    return [
        about | {name: json_value(columns[name][n].value) if name in columns else None for name in entries}
        for n, about in enumerate(subjects[0])
    ]


def subject(item: ItemRecord, trace: Trace) -> dict[str, Any]:
    if item.object:
        return {"object": json_object(item.object)}
    return {"image": trace.pictures[item.image.picture].name} if item.image else {}


def json_value(value: AnyValue | None) -> Any:
    if isinstance(value, ImageValue):
        return {"image": value.picture, "box": list(value.box)}
    if isinstance(value, ImagesValue):
        return [json_value(image) for image in value.items]
    if isinstance(value, ObjectsValue):
        return [json_object(item) for item in value.items]
    if isinstance(value, RecordValue):
        return {name: json_value(entry.value) for name, entry in value.entries.items()}
    if value and value.items:
        return [json_value(item.value) for item in value.items if item.value]
    return value and (value.value if value.means is None else value.means)


def json_object(item: ObjectRecord) -> dict[str, Any]:
    return {
        "id": item.id,
        "label": item.label,
        "score": item.score,
        "box": list(item.box),
        "image": item.picture,
    } | ({"spans": [list(span) for span in item.spans]} if item.spans else {})


def scene_graph(trace: Trace) -> "networkx.MultiDiGraph":
    """A node for each object that a step kept, and an edge for each relation that was found to hold."""
    import networkx  # slow to import, and a run does not need it

    graph: networkx.MultiDiGraph = networkx.MultiDiGraph(format=SCENE_FORMAT)
    for step in trace.by_name.values():
        for item in step.output.items if isinstance(step.output, ObjectsValue) else ():
            if item.id not in graph:
                slot = trace.pictures[item.picture].slot
                graph.add_node(
                    item.id, image=slot, box=list(item.box), score=item.score, attributes={}, steps=[]
                )
            graph.nodes[item.id]["label"] = item.label
            graph.nodes[item.id]["steps"].append(step.name)
    for step in trace.by_name.values():
        for fact in step.facts:
            if fact.subject in graph and fact.value is not None:
                graph.nodes[fact.subject]["attributes"][fact.name] = fact.value
            elif fact.subject in graph and fact.other in graph:
                details = {"relation": fact.name, "probability": fact.probability, "step": step.name}
                graph.add_edge(fact.subject, fact.other, key=fact.name, **details)
    return graph


def scene_graph_json(trace: Trace) -> str:
    """The graph in networkx's node-link JSON, which `Scene.open` reads."""
    import networkx

    return json.dumps(networkx.node_link_data(scene_graph(trace), edges="edges"), indent=1) + "\n"
