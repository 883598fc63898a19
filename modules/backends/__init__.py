"""The built-in back ends. Declaring them imports nothing heavy: each adapter loads on first use."""

import os

from . import editing_models, language_models, vision_models

__all__ = ["editing_models", "language_models", "vision_models"]

# ONNX Runtime reports its use to its makers, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
