"""An LLM writes the program, from in-context examples and under a grammar."""

from .cues import DECLINE
from .domains import load_domain
from .examples import Example, append_example, format_examples, read_examples
from .library import Library
from .planner import Earlier, Plan, Planner, checked_question

__all__ = [
    "DECLINE",
    "Earlier",
    "Example",
    "Library",
    "Plan",
    "Planner",
    "append_example",
    "checked_question",
    "format_examples",
    "load_domain",
    "read_examples",
]
