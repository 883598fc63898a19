"""Planning and running put together, and the record of a run."""

from .engine import Engine
from .result import Result

__all__ = ["Engine", "Result"]
