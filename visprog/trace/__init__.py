"""The typed, versioned record of a run."""

from .files import load_trace, parse_trace, save_trace
from .meaning import Meaning
from .scene_graph import scene_graph, scene_graph_json
from .schema import TRACE_FORMAT, ImageValue, Node, ObjectRecord, ObjectsValue, PlainValue, StepRecord, Trace

__all__ = [
    "TRACE_FORMAT",
    "ImageValue",
    "Meaning",
    "Node",
    "ObjectRecord",
    "ObjectsValue",
    "PlainValue",
    "StepRecord",
    "Trace",
    "load_trace",
    "parse_trace",
    "save_trace",
    "scene_graph",
    "scene_graph_json",
]
