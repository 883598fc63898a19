"""The typed, versioned record of a run."""

from .files import load_trace, parse_trace, save_trace
from .meaning import Meaning
from .scene_graph import scene_graph, scene_graph_json
from .schema import (
    TRACE_FORMAT,
    AnyValue,
    ImagesValue,
    ImageValue,
    ItemRecord,
    Node,
    ObjectRecord,
    ObjectsValue,
    PlainValue,
    RecordValue,
    Round,
    StepRecord,
    Trace,
)
from .typed import json_value, typed_value

__all__ = [
    "TRACE_FORMAT",
    "AnyValue",
    "ImageValue",
    "ImagesValue",
    "ItemRecord",
    "Meaning",
    "Node",
    "ObjectRecord",
    "ObjectsValue",
    "PlainValue",
    "RecordValue",
    "Round",
    "StepRecord",
    "Trace",
    "json_value",
    "load_trace",
    "parse_trace",
    "save_trace",
    "scene_graph",
    "scene_graph_json",
    "typed_value",
]
