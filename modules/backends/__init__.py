"""The built-in back ends, and the code that runs their models."""

import os

from . import declarations as declarations

# ONNX Runtime reports its use to its makers, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
