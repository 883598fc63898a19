"""The typed, versioned record of a run."""

# ruff: noqa: F401

from .meaning import Meaning
from .on_disk import load_trace, parse_trace, save_trace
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
from .typed import json_value, scene_graph, scene_graph_json, typed_value
