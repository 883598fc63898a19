"""The default vision models as ONNX Runtime graphs, written once from their weights.

On a CPU they are several times faster than torch, and they spare the seconds that importing torch and
transformers takes. Each is tested against its transformers original.
"""

from .checkpoint import Checkpoint
from .store import Session, open_graph

__all__ = ["Checkpoint", "Session", "open_graph"]
