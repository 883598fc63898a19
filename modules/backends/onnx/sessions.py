"""The options that every model in ONNX Runtime shares."""

import os

import onnxruntime


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised, so they need not be printed too
    options.enable_mem_pattern = False  # shapes change from call to call
    options.intra_op_num_threads = _threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the next model needs the cores
    return options


def _threads() -> int:
    """0 leaves it to ONNX Runtime, which counts physical cores but heeds neither of these limits."""
    share = os.environ.get("OMP_NUM_THREADS", "")  # how torch, and batch workers, are told theirs
    if share.isdecimal():
        return int(share)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return allowed if allowed < (os.cpu_count() or 0) else 0
