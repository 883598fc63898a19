"""Graphs in the cache folder: written once, checked, and opened in ONNX Runtime."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime as ort

from visprog import BackendError

from ..loading.conversions import kept
from ..loading.devices import thread_count
from .builder import Graph
from .checkpoint import Checkpoint

_FORMAT = 2  # raise it when any graph changes
_GRAPH, _WEIGHTS = "graph.onnx", "weights.bin"

Build = Callable[[Graph, Checkpoint], None]


def session_options() -> ort.SessionOptions:
    """The options that every model in ONNX Runtime shares."""
    options = ort.SessionOptions()
    options.log_severity_level = 4  # errors are raised, so they need not be printed too
    options.enable_mem_pattern = False  # shapes change from call to call
    options.intra_op_num_threads = thread_count()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the next model needs the cores
    options.add_session_config_entry("session.prepack.enable_parallel", "1")  # most of the time to load
    return options


class Session:
    def __init__(self, folder: Path) -> None:
        _share_memory()
        options = session_options()
        options.add_session_config_entry("session.use_env_allocators", "1")
        self._session = ort.InferenceSession(folder / _GRAPH, options, ["CPUExecutionProvider"])

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, inputs)


def open_graph(checkpoint: Checkpoint, build: Build) -> Session:
    """The graph that `build` makes of `checkpoint`. A missing or damaged one is written anew."""
    model = re.sub(r"[^\w.-]", "-", Path(checkpoint.config.model).name)
    name = f"{model}-{build.__name__}-{_FORMAT}-{checkpoint.fingerprint}"
    folder = checkpoint.config.cache_dir / "graphs" / name
    title = f"{checkpoint.config.model} ({build.__name__.replace('_', ' ')})"
    with kept(folder, title, lambda draft: _write(draft, checkpoint, build)) as ready:
        return Session(ready)


def _write(draft: Path, checkpoint: Checkpoint, build: Build) -> None:
    with (draft / _WEIGHTS).open("wb") as weights:
        graph = Graph(weights)
        try:
            build(graph, checkpoint)
        except (KeyError, ValueError) as error:
            raise BackendError(
                f"Cannot convert {checkpoint.config.model} ({error}). Run it with --precision fp32."
            ) from error
    (draft / _GRAPH).write_bytes(graph.serialize())


@functools.cache
def _share_memory() -> None:
    """One arena for every graph: they run in turn, so each can use the memory of the one before."""
    memory = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg({}))
