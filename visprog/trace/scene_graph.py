"""The scene graph: what a run learnt about the objects, and no more than its program needed."""

import json
from typing import TYPE_CHECKING

from ..values.scene import SCENE_FORMAT
from .schema import ObjectsValue, Trace

if TYPE_CHECKING:
    import networkx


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
