"""The typed, versioned record of a run."""

# ruff: noqa: F401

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
